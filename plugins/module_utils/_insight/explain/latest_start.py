"""The latest time by which a waiting job starts, where the time limits of its own queue's jobs make that known.

A job is given only its queue's own quota, and on nodes only the room that those jobs leave. So the time needs nothing
of other teams, and a member gets the same as an administrator.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from heapq import heappop, heappush
from itertools import count, pairwise

from ..._kube.names import POOL_LABEL
from ..._kube.objects import Ref, dig
from ..._model.quota_tree import Key
from ..._model.scheduling.queues import Queues, fit
from ..._model.scheduling.turns import takes_turns
from ..._model.scheduling.workload import PodSet, Workload
from .order import Order

CONDITION = "unless a job that is submitted later goes first, or a node fails"
# Kueue acts within seconds of a limit, and of the pods' end.
_SECONDS_TO_ACT = 60

# By flavor and domain of its topology.
Room = dict[tuple[str, tuple[str, ...]], Counter[str]]


@dataclass(frozen=True)
class _Holding:
    quota: dict[Key, int]
    room: Room


class LatestStarts:
    def __init__(self, queues: Queues, order: Order, now: datetime) -> None:
        self._queues, self._order, self._now = queues, order, now
        self._in = cache(lambda queue: dict(self._times(queue)))

    def of(self, workload: Workload) -> datetime | None:
        return self._in(self._queues.cluster_queue(workload) or "").get(workload.ref)

    def _times(self, queue: str) -> Iterator[tuple[Ref, datetime]]:
        """Go through the line in order, up to the first job whose time is not known."""
        queues, line, numbers = self._queues, self._order.line(queue), count()
        ends: list[tuple[datetime, int, _Holding]] = []
        for running in queues.ledger.holders.get(queue, ()):
            if running.time_limit and running.admitted.holds:
                end = _end(running, datetime.fromisoformat(running.admitted.since))
                heappush(ends, (end, next(numbers), _Holding(running.held, _room_of(running))))
        if not (ends and self._keeps_order(queue, line)):
            return
        free, room = (
            Counter(queues.ledger.nominal(queue)),
            defaultdict[tuple[str, tuple[str, ...]], Counter[str]](Counter),
        )
        free.subtract(queues.ledger.used[queue])
        time, earliest, shape = None, self._now, None
        planned: list[datetime | None] = []
        for workload in line:
            if shape != (shape := (_size(workload), [ask.flavors for ask in queues.asks(workload, queue)[0]])):
                # If a job ends early, an unlike job ahead may take the room that was meant for this one.
                if None in planned:
                    return
                earliest = max([earliest, *filter(None, planned)])
            while (ends and planned and ends[0][0] <= earliest) or not (
                time and (taken := self._taken(workload, queue, free, room))
            ):
                if not ends:
                    return
                end, _, ended = heappop(ends)
                time = max(end, time or end)
                free.update(ended.quota)
                for domain, amounts in ended.room.items():
                    room[domain].update(amounts)
            if time <= self._now:
                # A limit has passed and its job is still there, so limits tell nothing.
                return
            yield workload.ref, time.replace(second=0) + timedelta(minutes=1)
            free.subtract(taken.quota)
            for domain, amounts in taken.room.items():
                room[domain].subtract(amounts)
            planned.append(until := _end(workload, time) if workload.time_limit else None)
            if until:
                heappush(ends, (until, next(numbers), taken))

    def _keeps_order(self, queue: str, line: list[Workload]) -> bool:
        """Tell whether the queue gets its own quota back at once, and no job that waits can overtake another."""
        spec = self._queues.spec("ClusterQueue", queue)
        is_lent_for_good = spec.get("cohortName") and dig(spec, "preemption", "reclaimWithinCohort") != "Any"
        if is_lent_for_good or spec.get("admissionChecksStrategy") or takes_turns(spec):
            return False
        sizes = map(_size, line)
        return spec.get("queueingStrategy") == "StrictFIFO" or all(first <= later for first, later in pairwise(sizes))

    def _taken(self, workload: Workload, queue: str, free: Counter[Key], room: Room) -> _Holding | None:
        asks, uncovered = self._queues.asks(workload, queue)
        if uncovered or (found := fit(asks, free)).stuck:
            return None
        quota, left = Counter[Key](), {domain: Counter(amounts) for domain, amounts in room.items()}
        for ask, flavor in zip(asks, found.chosen, strict=True):
            quota.update({(flavor, resource): amount for resource, amount in ask.amounts.items()})
            if self._queues.levels(flavor) is not None and not _place(ask.pod_set, flavor, left):
                return None
        return _Holding(dict(quota), {domain: room[domain] - amounts for domain, amounts in left.items()})


def _end(workload: Workload, start: datetime) -> datetime:
    grace = max((each.grace_period for each in workload.pod_sets), default=0)
    return start + timedelta(seconds=(workload.time_limit or 0) + grace + _SECONDS_TO_ACT)


def _size(workload: Workload) -> Counter[str]:
    """Return what a job needs in all, and for its largest pod."""
    size = Counter[str]()
    for each in workload.pod_sets:
        size.update({resource: amount * each.pods for resource, amount in each.per_pod.items()})
        size |= Counter({f"pod/{resource}": amount for resource, amount in each.per_pod.items()})
    return size


def _room_of(workload: Workload) -> Room:
    room: Room = defaultdict(Counter)
    for each in workload.pod_sets:
        for domain, pods in each.domains:
            room[each.flavor, domain].update({resource: amount * pods for resource, amount in each.per_pod.items()})
    return room


def _place(pod_set: PodSet, flavor: str, room: Room) -> bool:
    """Take the pods' requests off the room. Pods that only some of the pool's nodes suit are not placed."""
    selects = set(pod_set.placement["nodeSelector"]) - {POOL_LABEL} or dig(
        pod_set.placement, "affinity", "nodeAffinity"
    )
    if selects or pod_set.topology.keys() & {"required", "podSetSliceRequiredTopology"}:
        return False
    pods, pod = pod_set.pods, Counter(pod_set.per_pod)
    for amounts in (amounts for (name, _), amounts in room.items() if name == flavor):
        while pods and pod <= amounts:
            amounts.subtract(pod)
            pods -= 1
    return not pods
