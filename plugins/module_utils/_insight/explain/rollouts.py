"""Recognises a Deployment's new pod that waits for the quota which its old pods hold."""

from __future__ import annotations

from collections import defaultdict
from functools import cached_property

from ..._inventory.wording import count
from ..._kube.kubectl import patch_spec
from ..._kube.objects import Obj, Ref, dig
from ..._model.job_kinds import STRATEGY_WITHIN_QUOTA
from ..report.live import Live
from ..report.records import Pod
from .finding import LACK_OF_ROOM, Finding
from .lookups import Lookups


class Rollouts:
    def __init__(self, live: Live, lookups: Lookups) -> None:
        self._live, self._lookups = live, lookups

    @cached_property
    def _running(self) -> dict[Ref, list[Pod]]:
        running = defaultdict(list)
        for pod in self._live.pods:
            if pod.node and not pod.is_terminating and (deployment := _deployment(pod)):
                running[deployment].append(pod)
        return running

    def stalled(self, pods: list[Pod], finding: Finding) -> Finding:
        if finding.cause not in LACK_OF_ROOM or not pods or not (deployment := _deployment(pods[0])):
            return finding
        new = pods[0]
        if not (
            old := [p for p in self._running[deployment] if p.owners[0] != new.owners[0] and p.created <= new.created]
        ):
            return finding
        spec, running = dig(self._lookups.read(deployment), "spec") or {}, len(self._running[deployment])
        # Replicas that the queue has no room for count as unavailable, and use up what the rollout may stop.
        replicas = spec.get("replicas", running)
        needed = max(1, replicas - running + 1)
        if _may_stop(spec, replicas) >= needed:
            return finding
        short = f" Only {running} of its {replicas} replicas run." if running < replicas else ""
        strategy = {"rollingUpdate": {**STRATEGY_WITHIN_QUOTA["rollingUpdate"], "maxUnavailable": needed}}
        return Finding(
            "rollout",
            f"It is a new pod of {deployment}, which still runs {count(len(old), 'old pod')}. Its queue has no room "
            f"for both, and the Deployment stops no old pod until a new one runs.{short}",
            "Let the Deployment stop one pod before it starts the next.",
            finding.details,
            commands=[patch_spec({"strategy": strategy}, deployment)],
        )


def _may_stop(spec: Obj, replicas: int) -> int:
    """Return how many of a Deployment's replicas may be unavailable during a rollout."""
    most = dig(spec, "strategy", "rollingUpdate", "maxUnavailable") or 0
    return int(most.removesuffix("%")) * replicas // 100 if isinstance(most, str) else int(most)


def _deployment(pod: Pod) -> Ref | None:
    return next((owner for owner in pod.owners if owner.kind == "Deployment"), None)
