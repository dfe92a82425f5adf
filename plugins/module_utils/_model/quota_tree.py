"""The tree of cohorts and queues with their quotas, and Kueue's arithmetic on it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property, lru_cache

from .._kube.kueue_api import flavor_quotas
from .._kube.objects import Obj, Objects, Ref, dig
from .._kube.quantity import Amounts, amount, parse

# (flavor, resource)
Key = tuple[str, str]

# Teams' quotas repeat a few values thousands of times.
_amount = lru_cache(maxsize=4096)(amount)


@dataclass
class Grant:
    """A queue's or a cohort's part of one pool or flavor. A resource that a limit lacks has no limit."""

    nominal: Amounts = field(default_factory=dict)
    borrowing: Amounts = field(default_factory=dict)
    lending: Amounts = field(default_factory=dict)


@dataclass(eq=False)
class QuotaNode:
    """A ClusterQueue or a Cohort."""

    name: str
    # The cohort above it.
    parent: str | None = None
    # By flavor, which for a team is its pool.
    grants: dict[str, Grant] = field(default_factory=dict)
    # Its fair-sharing weight among its siblings.
    weight: Fraction = Fraction(1)

    @cached_property
    def nominal(self) -> Counter[Key]:
        return Counter({(flavor, r): n for flavor, grant in self.grants.items() for r, n in grant.nominal.items()})

    def borrowing_limit(self, key: Key) -> int | None:
        return self.grants[key[0]].borrowing.get(key[1]) if key[0] in self.grants else None

    def lending_limit(self, key: Key) -> int | None:
        return self.grants[key[0]].lending.get(key[1]) if key[0] in self.grants else None


class QuotaTree:
    def __init__(self, cohorts: Iterable[QuotaNode], queues: Iterable[QuotaNode] = ()) -> None:
        self.cohorts, self.queues = ({node.name: node for node in nodes} for nodes in (cohorts, queues))
        # A cohort exists as soon as something names it.
        for node in [*self.queues.values(), *self.cohorts.values()]:
            if node.parent:
                self.cohorts.setdefault(node.parent, QuotaNode(node.parent))

    @classmethod
    def from_objects(cls, objects: Objects, lending_limits: bool = True) -> QuotaTree:
        """Build the tree from Cohorts and ClusterQueues. Pass `lending_limits` as False if Kueue ignores them."""
        return cls(
            (_node(obj, "parentName", lending_limits) for obj in objects.of("Cohort")),
            (_node(obj, "cohortName", lending_limits) for obj in objects.of("ClusterQueue")),
        )

    def lineage(self, cohort: str | None) -> list[str]:
        """Return a cohort and those above it. The list ends where a cycle would begin again."""
        names: list[str] = []
        while cohort and cohort not in names:
            names.append(cohort)
            cohort = self._parent(cohort)
        return names

    def by_level(self, cohorts: Iterable[Ref]) -> list[list[Ref]]:
        """Group cohorts by their distance from the root, parents first."""
        depths = {ref: len(self.lineage(ref.name)) for ref in cohorts}
        return [[ref for ref in depths if depths[ref] == depth] for depth in sorted(set(depths.values()))]

    def cycle_through(self, cohort: str) -> str | None:
        """Return the cycle that the cohort is part of, as in `a > b > a`. Kueue admits nothing below a cycle."""
        names = self.lineage(cohort)
        return " > ".join([*names, cohort]) if self._parent(names[-1]) == cohort else None

    def ancestors(self, node: QuotaNode) -> list[QuotaNode] | None:
        """Return the cohorts from the root down to the node's parent, or None in or below a cycle."""
        above = [self.cohorts[name] for name in reversed(self.lineage(node.parent))]
        return None if above and above[0].parent else above

    def subtree(self, node: QuotaNode) -> Counter[Key]:
        """Return the node's own quota, plus what its children lend."""
        return self._subtrees.get(node, node.nominal)

    def kept(self, node: QuotaNode, key: Key) -> int:
        """Return the part of its subtree's quota that the node lends to nobody."""
        return _kept(node, self.subtree(node), key)

    def maxima(self, queue: str) -> dict[Key, int] | None:
        """Return the most that a queue can ever get, or None below a cycle, where quota has no meaning."""
        node = self.queues[queue]
        return None if self.ancestors(node) is None else {key: self.most(node, key) for key in node.nominal}

    def most(self, node: QuotaNode, key: Key) -> int:
        """Return what a queue or cohort could get on an idle cluster. Below a cycle, its cohorts are ignored."""
        root, *descendants = *(self.ancestors(node) or []), node
        most = self.subtree(root)[key]
        for member in descendants:
            most += self.kept(member, key)
            if (limit := member.borrowing_limit(key)) is not None:
                most = min(most, self.subtree(member)[key] + limit)
        return most

    def _parent(self, cohort: str) -> str | None:
        return self.cohorts[cohort].parent if cohort in self.cohorts else None

    @cached_property
    def _subtrees(self) -> dict[QuotaNode, Counter[Key]]:
        totals = {cohort: Counter(cohort.nominal) for cohort in self.cohorts.values()}
        depths = {cohort: len(above) for cohort in totals if (above := self.ancestors(cohort))}
        for node in [*self.queues.values(), *sorted(depths, key=lambda cohort: -depths[cohort])]:
            if node.parent:
                own, pooled = totals.get(node, node.nominal), totals[self.cohorts[node.parent]]
                for key, quota in own.items():
                    pooled[key] += quota - _kept(node, own, key)
        return totals


def _kept(node: QuotaNode, subtree: Counter[Key], key: Key) -> int:
    limit = node.lending_limit(key)
    return 0 if limit is None else max(0, subtree[key] - limit)


def _node(obj: Obj, parent_field: str, lending_limits: bool) -> QuotaNode:
    node = QuotaNode(obj["metadata"]["name"], dig(obj, "spec", parent_field) or None)
    if (weight := dig(obj, "spec", "fairSharing", "weight")) is not None:
        node.weight = parse(weight)
    for flavor in flavor_quotas(obj):
        grant = node.grants.setdefault(flavor["name"], Grant())
        for quota in flavor.get("resources") or []:
            resource = quota["name"]
            grant.nominal[resource] = _amount(resource, quota.get("nominalQuota", 0))
            if (limit := quota.get("borrowingLimit")) is not None:
                grant.borrowing[resource] = _amount(resource, limit)
            if lending_limits and (limit := quota.get("lendingLimit")) is not None:
                grant.lending[resource] = _amount(resource, limit)
    return node
