"""Who holds which quota, counted from the Workloads: queues' statuses go stale while Kueue is down."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable

from ..._kube.objects import Objects
from ..._model.quota_tree import Key, Maxima
from .records import Workload


class Ledger(Maxima):
    """The same tree of cohorts as for an idle cluster, with what is in use taken off."""

    def __init__(self, objects: Objects, workloads: Iterable[Workload], lending_limits: bool = True) -> None:
        super().__init__(objects, lending_limits)
        self.used: dict[str, Counter[Key]] = defaultdict(Counter)
        self.holders: dict[str, list[Workload]] = defaultdict(list)
        for workload in workloads:
            if workload.cluster_queue:
                self.used[workload.cluster_queue].update(workload.held)
                self.holders[workload.cluster_queue].append(workload)

        # By the id of a cohort: what its children use beyond the quota that they keep to themselves.
        self._drawn: dict[int, Counter[Key]] = defaultdict(Counter)
        self._families: dict[int, list[str]] = defaultdict(list)
        for name, queue in self._queues.items():
            cohorts = self._lineages[queue.parent] or [] if queue.parent else []
            self._families[id([*cohorts, queue][0])].append(name)
            for key, amount in self.used[name].items():
                amount = max(0, amount - queue.kept(key))
                for cohort in reversed(cohorts):
                    drawn, kept = self._drawn[id(cohort)], cohort.kept(key)
                    before = max(0, drawn[key] - kept)
                    drawn[key] += amount
                    amount = max(0, drawn[key] - kept) - before

    def nominal(self, name: str) -> Counter[Key]:
        return self._queues[name].subtree if name in self._queues else Counter()

    def borrowing_limit(self, name: str, key: Key) -> int | None:
        return self._queues[name].borrowing.get(key)

    def family(self, name: str) -> list[str]:
        """The queues that it can lend to and borrow from, and itself."""
        queue = self._queues[name]
        return self._families[id((self._lineages[queue.parent] or [queue])[0] if queue.parent else queue)]

    def free(self, name: str) -> dict[Key, int]:
        """What the queue can get now, without evicting anyone."""
        queue = self._queues[name]
        cohorts = self._lineages[queue.parent] or [] if queue.parent else []
        (root, at_root), *descendants = *((c, self._drawn[id(c)]) for c in cohorts), (queue, self.used[name])
        free = {}
        for key in queue.subtree:
            left = root.subtree[key] - at_root[key]
            for member, used in descendants:
                left += max(0, member.kept(key) - used[key])
                if key in member.borrowing:
                    left = min(left, member.subtree[key] + member.borrowing[key] - used[key])
            free[key] = max(0, left)
        return free
