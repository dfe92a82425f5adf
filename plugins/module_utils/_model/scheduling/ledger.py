"""Who holds which quota, counted from the Workloads: queues' statuses go stale while Kueue is down."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from ..quota_tree import Key, QuotaNode, QuotaTree
from .workload import Workload


class Ledger:
    def __init__(self, tree: QuotaTree, workloads: Iterable[Workload]) -> None:
        self.tree = tree
        self.used: dict[str, Counter[Key]] = defaultdict(Counter)
        self.holders: dict[str, list[Workload]] = defaultdict(list)
        for workload in workloads:
            if workload.cluster_queue:
                self.used[workload.cluster_queue].update(workload.held)
                self.holders[workload.cluster_queue].append(workload)
        # For a queue, all that it uses. For a cohort, what its children use beyond what they keep to themselves.
        self._usage: dict[QuotaNode, Counter[Key]] = defaultdict(Counter)
        self._families: dict[QuotaNode, list[str]] = defaultdict(list)
        for name, queue in tree.queues.items():
            self._families[self._root(queue)].append(name)
            for key, amount in self.used[name].items():
                self._charge(queue, key, amount)

    def nominal(self, name: str) -> Counter[Key]:
        return self.tree.queues[name].nominal if name in self.tree.queues else Counter()

    def borrowing_limit(self, name: str, key: Key) -> int | None:
        return self.tree.queues[name].borrowing_limit(key)

    def family(self, name: str) -> list[str]:
        """Return the queues that a queue can lend to and borrow from, and itself."""
        return self._families[self._root(self.tree.queues[name])]

    def free(self, name: str) -> dict[Key, int]:
        """Return what a queue can get now, without evicting anyone."""
        return self.tree.available(name, self._usage)

    def add(self, name: str, held: Mapping[Key, int], times: int = 1) -> None:
        """Count a further workload's quota in a queue, or with `times` of -1 give it back."""
        for key, amount in held.items():
            self.used[name][key] += amount * times
            self._charge(self.tree.queues[name], key, amount * times)

    def borrowed(self, node: QuotaNode, key: Key) -> int:
        """Return what a queue or cohort uses beyond its own quota. It is negative while there is room."""
        return self._usage[node][key] - self.tree.subtree(node)[key]

    def _root(self, queue: QuotaNode) -> QuotaNode:
        return (self.tree.ancestors(queue) or [queue])[0]

    def _charge(self, queue: QuotaNode, key: Key, amount: int) -> None:
        for node in [queue, *reversed(self.tree.ancestors(queue) or [])]:
            usage, kept = self._usage[node], self.tree.kept(node, key)
            passed_on = max(0, usage[key] - kept)
            usage[key] += amount
            amount = max(0, usage[key] - kept) - passed_on
