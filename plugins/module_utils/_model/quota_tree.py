"""The most that a ClusterQueue can ever get, as Kueue works it out for an idle cohort."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache

from .._kube.kueue_api import flavor_quotas
from .._kube.objects import Obj, Objects, dig
from .._kube.quantity import amount

# (flavor, resource)
Key = tuple[str, str]
# Teams' quotas repeat a few values thousands of times.
_amount = lru_cache(maxsize=4096)(amount)


@dataclass
class _Member:
    """A ClusterQueue or a Cohort."""

    parent: str | None = None
    # Its own quota, and what its children lend.
    subtree: Counter[Key] = field(default_factory=Counter)
    borrowing: dict[Key, int] = field(default_factory=dict)
    lending: dict[Key, int] = field(default_factory=dict)

    def kept(self, key: Key) -> int:
        return max(0, self.subtree[key] - self.lending[key]) if key in self.lending else 0


class Maxima:
    def __init__(self, objects: Objects, lending_limits: bool = True) -> None:
        def members(kind: str, parent_field: str) -> dict[str, _Member]:
            return {obj["metadata"]["name"]: _member(obj, parent_field, lending_limits) for obj in objects.of(kind)}

        self._queues, self._cohorts = members("ClusterQueue", "cohortName"), members("Cohort", "parentName")
        # A cohort exists as soon as something names it.
        for member in [*self._queues.values(), *self._cohorts.values()]:
            if member.parent:
                self._cohorts.setdefault(member.parent, _Member())
        self._lineages = {name: self._lineage(name) for name in self._cohorts}
        deepest_first = sorted(filter(None, self._lineages.values()), key=len, reverse=True)
        for member in [*self._queues.values(), *(lineage[-1] for lineage in deepest_first)]:
            if member.parent:
                pooled = self._cohorts[member.parent].subtree
                for key, quota in member.subtree.items():
                    pooled[key] += quota - member.kept(key)

    def of(self, name: str) -> dict[Key, int] | None:
        """None for a queue below a cycle of cohorts, whose quota has no meaning."""
        queue = self._queues[name]
        cohorts = self._lineages[queue.parent] if queue.parent else []
        if cohorts is None:
            return None
        root, *descendants = *cohorts, queue
        maxima = {}
        for key in queue.subtree:
            most = root.subtree[key]
            for member in descendants:
                most += member.kept(key)
                if key in member.borrowing:
                    most = min(most, member.subtree[key] + member.borrowing[key])
            maxima[key] = most
        return maxima

    def _lineage(self, cohort: str) -> list[_Member] | None:
        """From the root down to the cohort."""
        names = [cohort]
        while parent := self._cohorts[names[-1]].parent:
            if parent in names:
                return None
            names.append(parent)
        return [self._cohorts[name] for name in reversed(names)]


def _member(obj: Obj, parent_field: str, lending_limits: bool) -> _Member:
    member = _Member(dig(obj, "spec", parent_field))
    for flavor in flavor_quotas(obj):
        for quota in flavor.get("resources") or []:
            resource = quota["name"]
            key = flavor["name"], resource
            member.subtree[key] = _amount(resource, quota.get("nominalQuota", 0))
            if (limit := quota.get("borrowingLimit")) is not None:
                member.borrowing[key] = _amount(resource, limit)
            if lending_limits and (limit := quota.get("lendingLimit")) is not None:
                member.lending[key] = _amount(resource, limit)
    return member
