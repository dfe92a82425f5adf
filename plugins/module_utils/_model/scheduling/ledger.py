"""Who holds which quota, counted from the Workloads: queues' statuses go stale while Kueue is down."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property

from ..quota_tree import Key, QuotaNode, QuotaTree
from .workload import Workload

# Kueue ranks a borrower with the weight 0 above all others.
_LEAST_WEIGHT = 1e-40


class Account:
    """What a queue or a cohort uses now. A cohort uses what its children need beyond what they keep to themselves."""

    def __init__(self, tree: QuotaTree, node: QuotaNode, parent: Account | None) -> None:
        self.name, self.parent, self.quota = node.name, parent, tree.subtree(node)
        self._tree, self._node = tree, node
        self.children: list[Account] = []
        self.is_queue = tree.queues.get(node.name) is node
        # Itself, and then the cohorts above it.
        self.path: list[Account] = [self, *(parent.path if parent else ())]
        self.usage: dict[Key, int] = {}
        self._kept = {key: kept for key in self.quota if (kept := tree.kept(node, key))}
        self._limits = {key: limit for key in self.quota if (limit := node.borrowing_limit(key)) is not None}
        self._weight = float(node.weight) or _LEAST_WEIGHT
        self._share: float | None = None
        # What it would borrow with a job of a queue below it more or less, as long as its usage stays the same.
        self._outlooks: dict[Hashable, tuple[bool, float]] = {}
        if parent:
            parent.children.append(self)

    def add(self, amounts: Mapping[Key, int], times: int = 1) -> None:
        """Count further quota as used, or with `times` of -1 give it back."""
        for account, charged in self.charges(amounts, times):
            usage, account._share, account._outlooks = account.usage, None, {}
            for key, amount in charged.items():
                usage[key] = usage.get(key, 0) + amount * times

    def charges(self, amounts: Mapping[Key, int], times: int = 1) -> list[tuple[Account, Mapping[Key, int]]]:
        """Return itself and each cohort above it, with the part of a change in its usage that reaches them."""
        charges = []
        for account in self.path:
            charges.append((account, amounts))
            if account._kept:
                over = {key: account.usage.get(key, 0) - account._kept.get(key, 0) for key in amounts}
                amounts = {key: abs(max(0, over[key] + n * times) - max(0, over[key])) for key, n in amounts.items()}
        return charges

    def borrowed(self, key: Key) -> int:
        """Return what it uses beyond its quota. That is negative while there is room."""
        return self.usage.get(key, 0) - self.quota.get(key, 0)

    def borrows(self, keys: Iterable[Key]) -> bool:
        return any(self.usage.get(key, 0) > self.quota.get(key, 0) for key in keys)

    def has_room(self, amounts: Mapping[Key, int]) -> bool:
        """Tell whether these would fit its own quota."""
        return all(self.borrowed(key) + amount <= 0 for key, amount in amounts.items())

    def available(self, key: Key) -> int:
        """Return what it can get without evicting anyone."""
        if not self.parent:
            return -self.borrowed(key)
        left = self.parent.available(key) + max(0, self._kept.get(key, 0) - self.usage.get(key, 0))
        return min(left, self._limits[key] - self.borrowed(key)) if key in self._limits else left

    def ceiling(self, key: Key, borrowing: bool) -> int:
        """Return how much more its quota allows, or its quota and its borrowing limit."""
        return (self._limits.get(key, 2**63) if borrowing else 0) - self.borrowed(key)

    @property
    def share(self) -> float:
        """Kueue's fair share: the largest part that it borrows of any one resource, divided by its weight."""
        if self._share is None:
            self._share = self.share_with({})
        return self._share

    def outlook(self, queue: Account, amounts: Mapping[Key, int], times: int = 1) -> tuple[bool, float]:
        """Return whether it would borrow the amounts, and its share, if a queue at or below it took or gave them."""
        if not (found := self._outlooks.get(key := (queue, times, *amounts.items()))):
            more = {k: n * times for k, n in dict(queue.charges(amounts, times))[self].items()}
            found = self._outlooks[key] = not self.has_room(more), self.share_with(more)
        return found

    def share_with(self, more: Mapping[Key, int]) -> float:
        if not self.parent:
            return 0
        borrowed: dict[str, int] = {}
        usage, quota, lendable = self.usage, self.quota, self.parent.lendable
        for key in usage.keys() | more.keys() if more else usage:
            if key in quota and (beyond := usage.get(key, 0) + more.get(key, 0) - quota[key]) > 0:
                borrowed[key[1]] = borrowed.get(key[1], 0) + beyond
        return max((n * 1000.0 / lendable[r] for r, n in borrowed.items() if lendable[r]), default=0) / self._weight

    @cached_property
    def lendable(self) -> Counter[str]:
        total = Counter[str]()
        for key in self.path[-1].quota:
            total[key[1]] += self._tree.most(self._node, key)
        return total

    @cached_property
    def height(self) -> int:
        return max((child.height + 1 for child in self.children), default=0)


class Ledger:
    def __init__(self, tree: QuotaTree, workloads: Iterable[Workload]) -> None:
        self.tree = tree
        self.used: dict[str, Counter[Key]] = defaultdict(Counter)
        self.holders: dict[str, list[Workload]] = defaultdict(list)
        for workload in workloads:
            if workload.cluster_queue:
                self.used[workload.cluster_queue].update(workload.held)
                self.holders[workload.cluster_queue].append(workload)
        self._accounts: dict[QuotaNode, Account] = {}
        self._families: dict[Account, list[str]] = defaultdict(list)
        for name in tree.queues:
            self._families[self.account(name).path[-1]].append(name)
            self.account(name).add(self.used[name])

    def account(self, queue: str) -> Account:
        return self._account_of(self.tree.queues[queue])

    def nominal(self, name: str) -> Counter[Key]:
        return self.tree.queues[name].nominal if name in self.tree.queues else Counter()

    def borrowing_limit(self, name: str, key: Key) -> int | None:
        return self.tree.queues[name].borrowing_limit(key)

    def family(self, name: str) -> list[str]:
        """Return the queues that a queue can lend to and borrow from, and itself."""
        return self._families[self.account(name).path[-1]]

    def free(self, name: str) -> dict[Key, int]:
        """Return what a queue can get now, without evicting anyone."""
        account = self.account(name)
        return {key: max(0, account.available(key)) for key in account.quota}

    def borrowed(self, node: QuotaNode, key: Key) -> int:
        return self._account_of(node).borrowed(key)

    def _account_of(self, node: QuotaNode) -> Account:
        if node not in self._accounts:
            # In or below a cycle, a node has no ancestors.
            above = self.tree.ancestors(node)
            self._accounts[node] = Account(self.tree, node, self._account_of(above[-1]) if above else None)
        return self._accounts[node]
