"""Kueue's admission fair sharing: within a ClusterQueue, the LocalQueue that has lately used least goes first."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping

from ..._inventory.durations import seconds_in
from ..._kube.objects import Obj, Objects, Ref, dig
from ..._kube.quantity import parse
from ..quota_tree import Key
from .workload import Workload

_MODE = "UsageBasedAdmissionFairSharing"


def takes_turns(queue_spec: Obj) -> bool:
    return bool(dig(queue_spec, "admissionScope", "admissionMode") == _MODE)


class Turns:
    def __init__(self, config: Obj, objects: Objects, live: Objects) -> None:
        """`config` is Kueue's admissionFairSharing. Recent use comes from the statuses in `live`."""
        self._weights: Mapping[str, float] = config.get("resourceWeights") or {}
        self._objects, self._used, self._sampled = objects, dict[Ref, float](), dict[Ref, str]()
        interval, half_life = (seconds_in(config.get(key)) for key in ("usageSamplingInterval", "usageHalfLifeTime"))
        self._half_life = half_life
        # An admission counts at once, as much as it will in the next sample.
        self._sample = 1 - 0.5 ** ((interval or 300) / half_life) if half_life else 0
        for queue in live.of("LocalQueue"):
            status = dig(queue, "status", "fairSharing", "admissionFairSharingStatus") or {}
            consumed, self._sampled[Ref.of(queue)] = (
                status.get("consumedResources") or {},
                status.get("lastUpdate") or "",
            )
            self._used[Ref.of(queue)] = sum(float(parse(n)) * self._weights.get(r, 1) for r, n in consumed.items())

    @staticmethod
    def user_of(workload: Workload) -> Ref:
        return Ref("LocalQueue", workload.ref.namespace, workload.local_queue)

    def usage(self, workload: Workload) -> float:
        user = self.user_of(workload)
        given = dig(self._objects.get(user), "spec", "fairSharing", "weight")
        weight = 1.0 if given is None else float(parse(given))
        return self._used.get(user, 0) / weight if weight else math.inf

    def runs(self, workload: Workload) -> None:
        """Count an admission that came after the last sample, which the queue's status does not show yet."""
        if workload.reserved.since >= self._sampled.get(self.user_of(workload), ""):
            self.admitted(workload, workload.held)

    def admitted(self, workload: Workload, held: Mapping[Key, int]) -> None:
        self._add(workload, held, self._sample)

    def elapse(self, seconds: float, running: Iterable[tuple[Workload, Mapping[Key, int]]]) -> None:
        """Have recent use fade towards what each user holds now."""
        kept = 0.5 ** (seconds / self._half_life) if self._half_life else 1
        self._used = {user: used * kept for user, used in self._used.items()}
        for workload, held in running:
            self._add(workload, held, 1 - kept)

    def _add(self, workload: Workload, held: Mapping[Key, int], part: float) -> None:
        units = sum(n / (1000 if r == "cpu" else 1) * self._weights.get(r, 1) for (_, r), n in held.items())
        user = self.user_of(workload)
        self._used[user] = self._used.get(user, 0) + units * part
