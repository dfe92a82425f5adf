"""Which running workloads a change of queues or priorities exposes to eviction."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from functools import cache

from ..._kube.objects import Objects, Ref
from ..kueue import Kueue
from .preemption import forecast, preemption_policy
from .queues import Queues
from .workload import Workload


@dataclass(frozen=True)
class Exposed:
    workload: Workload
    # The waiting workload that would evict it at once, if there is one.
    evicted_by: Workload | None


@dataclass(frozen=True)
class Exposure:
    exposed: list[Exposed]
    # False if there were too many workloads to tell which are evicted at once.
    complete: bool


def exposure(workloads: list[Workload], before: tuple[Objects, Kueue], after: tuple[Objects, Kueue]) -> Exposure:
    changed = [_with_priority(workload, after[0]) for workload in workloads]
    old, new = _Threats(*before, workloads), _Threats(*after, changed)
    threatened = {
        then.ref
        for then, now in zip(workloads, changed, strict=True)
        if then.cluster_queue and not then.evicted.holds and new.to(now) - old.to(then)
    }
    # Kueue rewrites the priorities one workload at a time, so any mix of old and new ones occurs.
    worst = [
        replace(now, priority=(min if now.cluster_queue else max)(then.priority, now.priority))
        for then, now in zip(workloads, changed, strict=True)
    ]
    anyway = forecast(old.queues, workloads, old.fair)
    found = forecast(Queues(*after, worst), worst, new.fair)
    victims = {ref: waiting for ref, waiting in found.victims.items() if ref not in anyway.victims}
    named = threatened | found.candidates | victims.keys()
    exposed = [Exposed(workload, victims.get(workload.ref)) for workload in workloads if workload.ref in named]
    return Exposure(sorted(exposed, key=lambda each: each.workload.job), found.complete)


def _with_priority(workload: Workload, objects: Objects) -> Workload:
    priority_class = objects.get(Ref("WorkloadPriorityClass", "", workload.priority_class))
    return replace(workload, priority=priority_class["value"]) if priority_class else workload


class _Threats:
    def __init__(self, objects: Objects, kueue: Kueue, workloads: list[Workload]) -> None:
        self.queues, self.fair = Queues(objects, kueue, workloads), kueue.has_section("fairSharing")
        # A job that names no class has the priority 0.
        self._classes = {"": 0, **{Ref.of(obj).name: obj["value"] for obj in objects.of("WorkloadPriorityClass")}}
        self._reclaim_policies = cache(self._count_reclaim_policies)

    def to(self, workload: Workload) -> Counter[object]:
        """Return who could evict the workload. For what its queue borrows, the count is how much that is."""
        ledger, name, threats = self.queues.ledger, workload.cluster_queue or "", Counter[object]()
        if not (node := ledger.tree.queues.get(name)):
            return threats
        spec = self.queues.spec("ClusterQueue", name)
        higher = [each for each, value in self._classes.items() if value > workload.priority]
        if (own := preemption_policy(spec, "withinClusterQueue")) != "Never":
            threats.update(higher if own == "LowerPriority" else [*higher, own])
        others = self._reclaim_policies(ledger.family(name)[0]) - Counter(
            [preemption_policy(spec, "reclaimWithinCohort")]
        )
        # Any class is a threat where a higher one is, so that narrowing the policy adds none.
        evictors = [*higher, None] if others["Any"] else higher if others["LowerPriority"] else []
        # Pods that were counted during maintenance matter to nobody once the queues stop counting them.
        for key in (key for key in workload.held if key[1] != "pods" or key in node.nominal):
            if (borrowed := ledger.borrowed(node, key)) > 0:
                threats.update({(key, evictor): borrowed for evictor in evictors})
                threats.update([(key, "fair sharing")] if self.fair and evictors else [])
        return threats

    def _count_reclaim_policies(self, queue: str) -> Counter[str]:
        specs = (self.queues.spec("ClusterQueue", name) for name in self.queues.ledger.family(queue))
        return Counter(preemption_policy(spec, "reclaimWithinCohort") for spec in specs)
