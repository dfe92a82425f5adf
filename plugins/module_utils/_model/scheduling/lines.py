"""The jobs of each ClusterQueue: those that run, and the order in which the others get their turn."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from heapq import heappop, heappush
from itertools import count
from operator import attrgetter
from typing import Any

from ..._kube.kueue_api import is_stopped
from ..._kube.objects import Obj, dig
from ..quota_tree import Key
from .ledger import Account
from .topology import Placement, occupy
from .turns import Turns
from .workload import Workload

_pushes = count()


@dataclass(eq=False)
class Job:
    workload: Workload
    line: Line
    # Its sort key in the queue.
    rank: tuple[Any, ...]
    # None while it waits.
    held: dict[Key, int] | None = None
    placement: Placement = field(default_factory=list)
    # Jobs are evicted in this order: one that is already being stopped, the lowest priority, and then the newest.
    eviction_order: tuple[bool, int, float, str] = (True, 0, 0, "")
    evictions: int = 0
    # For each resource group of each pod set, the flavor with which Kueue's next attempt begins.
    next_flavors: tuple[int, ...] = ()
    has_left: bool = False

    @cached_property
    def shape(self) -> Hashable:
        """Jobs of one shape fit alike, so Kueue sets all of them aside when one does not fit."""
        sets = self.workload.pod_sets
        sizes = [(s.pods, s.fewest, s.per_pod, s.charged, s.placement, s.topology, sorted(s.tokens)) for s in sets]
        return self.workload.priority, repr(sizes)

    @cached_property
    def likeness(self) -> Hashable:
        """Jobs of one likeness differ only in how much of each resource their pods request."""
        sets = self.workload.pod_sets
        rest = [(s.pods, s.fewest, list(s.per_pod), s.placement, s.topology, sorted(s.tokens)) for s in sets]
        return self.workload.priority, repr(rest)

    @cached_property
    def requests(self) -> list[int]:
        return [amount for each in self.workload.pod_sets for amount in each.per_pod.values()]

    @property
    def is_waiting(self) -> bool:
        return self.held is None and not self.has_left

    @property
    def is_stopping(self) -> bool:
        return not self.eviction_order[0]

    def count(self, times: int) -> None:
        """Count what it holds as used, or with `times` of -1 as free."""
        self.line.account.add(self.held or {}, times)
        occupy(self.placement, times)


@contextmanager
def without(victims: Collection[Job]) -> Iterator[None]:
    """Count what the victims hold as free while the block runs."""
    for victim in victims:
        victim.count(-1)
    yield
    for victim in victims:
        victim.count(1)


def seconds(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp() if timestamp else math.inf


class Line:
    def __init__(self, account: Account, spec: Obj, turns: Turns | None) -> None:
        self.account, self.turns, self.is_stopped = account, turns, is_stopped({"spec": spec})
        self.is_strict = spec.get("queueingStrategy") == "StrictFIFO"
        self.evicts_own: str = dig(spec, "preemption", "withinClusterQueue") or "Never"
        self.reclaims: str = dig(spec, "preemption", "reclaimWithinCohort") or "Never"
        self.while_borrowing: Obj = dig(spec, "preemption", "borrowWithinCohort") or {}
        self.evicts_while_borrowing = self.while_borrowing.get("policy") == "LowerPriority"
        self.fungibility: Obj = spec.get("flavorFungibility") or {}
        # The job for which others were evicted, until it is admitted.
        self.preemptor: Job | None = None
        self._running: dict[Job, None] = {}
        self._priorities = Counter[int]()
        self._by_eviction_order: list[Job] | None = None
        # One heap for each LocalQueue if users take turns, and else one for all.
        self._heaps: dict[Hashable, list[tuple[Any, int, Job]]] = defaultdict(list)
        # The jobs that have been passed over, in one heap for each of those and each shape. Only the first of such a
        # heap goes back at a time, so that a long queue costs no more than a short one.
        self._aside: dict[tuple[Hashable, Hashable], list[tuple[Any, int, Job]]] = {}
        self._shapes_aside: set[Hashable] = set()

    def push(self, job: Job) -> None:
        heap = self._heaps[self.turns.user_of(job.workload) if self.turns else None]
        heappush(heap, (job.rank, next(_pushes), job))

    def head(self) -> Job | None:
        for user, heap in self._heaps.items():
            while heap and (not (top := heap[0][-1]).is_waiting or top.shape in self._shapes_aside):
                entry = heappop(heap)
                if top.is_waiting:
                    heappush(self._aside.setdefault((user, top.shape), []), entry)
                elif top.shape not in self._shapes_aside:
                    self._bring_back(user, top.shape)
        tops = [(self._usage(heap[0][-1]), *heap[0]) for heap in self._heaps.values() if heap]
        # The job for which others were evicted goes first, unless it is another user's turn.
        if (job := self.preemptor) and job.is_waiting and job.shape not in self._shapes_aside and not self.is_strict:
            tops.append((self._usage(job), (), 0, job))
        return min(tops)[-1] if tops else None

    def set_aside(self, job: Job) -> None:
        """Pass over a job, and all that are like it, until `wake`. A strict queue passes over none."""
        if not self.is_strict:
            self._shapes_aside.add(job.shape)

    def wake(self) -> bool:
        """Bring back the jobs that were passed over, and tell whether any job may be waiting."""
        if shapes := self._shapes_aside:
            self._shapes_aside = set()
            for user, shape in [key for key in self._aside if key[1] in shapes]:
                self._bring_back(user, shape)
        return any(self._heaps.values())

    def _bring_back(self, user: Hashable, shape: Hashable) -> None:
        if aside := self._aside.get((user, shape)):
            heappush(self._heaps[user], heappop(aside))
            if not aside:
                del self._aside[user, shape]

    def started(self, job: Job) -> None:
        self._running[job], self._by_eviction_order = None, None
        self._priorities[job.workload.priority] += 1

    def stopping(self, job: Job) -> None:
        job.eviction_order, self._by_eviction_order = (False, *job.eviction_order[1:]), None

    def stopped(self, job: Job) -> None:
        del self._running[job]
        self._priorities -= Counter([job.workload.priority])
        self._by_eviction_order = None

    @property
    def running(self) -> list[Job]:
        """The running jobs, in the order in which Kueue evicts them."""
        if self._by_eviction_order is None:
            self._by_eviction_order = sorted(self._running, key=attrgetter("eviction_order"))
            if self.turns:
                self._by_eviction_order.sort(key=lambda job: (job.eviction_order[0], -self._usage(job)))
        return self._by_eviction_order

    def candidates(self, waiting: Job, policy: str, contested: Collection[Key]) -> Iterator[Job]:
        """Yield the running jobs that a policy lets the waiting one evict, and that hold something contested."""
        priority, queued = waiting.workload.priority, waiting.rank[1]
        lowest = min(self._priorities, default=math.inf)
        if policy == "Never" or self.is_stopped or (policy == "LowerPriority" and lowest >= priority):
            return
        for job in self.running:
            theirs = job.workload.priority
            is_newer = policy == "LowerOrNewerEqualPriority" and theirs == priority and job.rank[1] > queued
            if (policy == "Any" or theirs < priority or is_newer) and not (job.held or {}).keys().isdisjoint(contested):
                yield job

    def _usage(self, job: Job) -> float:
        return self.turns.usage(job.workload) if self.turns else 0
