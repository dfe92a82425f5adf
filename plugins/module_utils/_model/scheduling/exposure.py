"""Which running workloads a change of queues, priorities or nodes exposes to eviction."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..._kube.objects import Objects, Ref
from .ledger import Account
from .lines import Line
from .scheduler import Scheduler
from .situation import Situation
from .workload import Workload


@dataclass(frozen=True)
class Exposed:
    workload: Workload
    # The waiting workload that would evict it at once, if there is one.
    evicted_by: Workload | None
    # Whether Kueue would evict it without the change too, as soon as it next tried the waiting jobs.
    is_due: bool = False


def exposure(workloads: list[Workload], before: Situation, after: Situation) -> list[Exposed]:
    """Return the workloads whose risk is higher after the change, those that are evicted at once first."""
    changed = [with_priority(workload, after.objects) for workload in workloads]
    old, new = before.scheduler(workloads), after.scheduler(changed)
    known = dict(_threats(old, before))
    threatened = {ref for ref, threats in _threats(new, after) if threats - known.get(ref, Counter())}
    victims = _victims(new)
    anyway = victims.keys() & _victims(old) if victims else set()
    exposed = [
        Exposed(workload, None, True) if workload.ref in anyway else Exposed(workload, victims.get(workload.ref))
        for workload in workloads
        if workload.cluster_queue and not workload.evicted.holds
        if workload.ref in threatened or workload.ref in victims
    ]
    return sorted(exposed, key=lambda each: (not each.evicted_by, not each.is_due, each.workload.job))


def _victims(scheduler: Scheduler) -> dict[Ref, Workload]:
    running = {ref for ref, job in scheduler.jobs.items() if job.held is not None}
    scheduler.wake()
    return {ref: by for ref, by in scheduler.settle().items() if ref in running}


def with_priority(workload: Workload, objects: Objects) -> Workload:
    priority_class = objects.get(Ref("WorkloadPriorityClass", "", workload.priority_class))
    value = priority_class["value"] if priority_class else workload.priority
    return workload if value == workload.priority else replace(workload, priority=value)


def _threats(scheduler: Scheduler, situation: Situation) -> Iterator[tuple[Ref, Counter[object]]]:
    """Yield who could evict each running workload. For what it borrows, the count is how much of it that is."""
    # A job that names no class has the priority 0.
    classes = {"": 0, **{Ref.of(obj).name: obj["value"] for obj in situation.objects.of("WorkloadPriorityClass")}}
    is_fair = situation.kueue.has_section("fairSharing")
    policies: dict[Account, Counter[str]] = {}
    for line in scheduler.lines.values():
        policies.setdefault(line.account.path[-1], Counter())[line.reclaims] += 1
    for line in scheduler.lines.values():
        others = policies[line.account.path[-1]] - Counter([line.reclaims])
        yield from _threats_in(line, classes, others, is_fair)


def _threats_in(
    line: Line, classes: dict[str, int], others: Counter[str], is_fair: bool
) -> Iterator[tuple[Ref, Counter[object]]]:
    # Pods that were counted during maintenance matter to nobody once the queues stop counting them.
    keys = [key for key in line.account.usage if key[1] != "pods" or key in line.account.quota]
    borrowed = {key: amount for key in keys if (amount := line.account.borrowed(key)) > 0}
    for job in line.running:
        higher, threats = [name for name, value in classes.items() if value > job.workload.priority], Counter[object]()
        if line.evicts_own != "Never":
            threats.update(higher if line.evicts_own == "LowerPriority" else [*higher, line.evicts_own])
        # Any class is a threat where a higher one is, so that narrowing the policy adds none.
        evictors: list[object] = [*higher, None] if others["Any"] else [*higher] if others["LowerPriority"] else []
        evictors += ["fair sharing"] if is_fair and evictors else []
        # What a queue borrows is taken back from its jobs in this order.
        for key, amount in (job.held or {}).items():
            if (part := min(amount, borrowed.get(key, 0))) > 0:
                borrowed[key] -= part
                threats.update({(key, evictor): part for evictor in evictors})
        if threats:
            yield job.workload.ref, threats
