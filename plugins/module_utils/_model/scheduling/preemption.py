"""Predicts whom Kueue's scheduler evicts for the workloads that wait. It knows quotas and policies, but no nodes."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache

from ..._kube.kueue_api import is_stopped
from ..._kube.objects import Obj, Ref, dig
from ..._kube.quantity import parse
from ..quota_tree import Key, QuotaNode
from .queues import Ask, Queues, fit
from .workload import Workload

# The forecast gives up after looking at this many running workloads, which takes a few seconds.
_MOST_STEPS = 500_000


@dataclass
class Forecast:
    # The running workloads that Kueue would pick, each with the waiting one that it makes room for.
    victims: dict[Ref, Workload] = field(default_factory=dict)
    # All that it could pick instead: ties, nodes and the order of events decide too.
    candidates: set[Ref] = field(default_factory=set)
    complete: bool = True


def preemption_policy(spec: Obj, scope: str) -> str:
    return str(dig(spec, "preemption", scope) or "Never")


def forecast(queues: Queues, workloads: list[Workload], fair: bool) -> Forecast:
    """Schedule the waiting workloads until nothing changes. The ledger of `queues` is used up."""
    return _Scheduler(queues, workloads, fair).run()


class _Scheduler:
    def __init__(self, queues: Queues, workloads: list[Workload], fair: bool) -> None:
        self.queues, self.ledger, self.tree, self.fair = queues, queues.ledger, queues.ledger.tree, fair
        self.spec = cache(lambda name: queues.spec("ClusterQueue", name))
        self.running: dict[str, dict[Ref, Workload]] = defaultdict(dict)
        for workload in workloads:
            if workload.cluster_queue in self.tree.queues:
                self.running[workload.cluster_queue or ""][workload.ref] = workload
        self.real = {workload.ref for workload in workloads if workload.cluster_queue and not workload.evicted.holds}
        self.waiting = [workload for workload in workloads if not workload.cluster_queue and workload.active]
        self.found, self.steps = Forecast(), 0

    def run(self) -> Forecast:
        # Any waiting workload may be the first that Kueue looks at.
        self._round(admit=False)
        while self.found.complete and self._round(admit=True):
            pass
        self.found.candidates &= self.real
        return self.found

    def _round(self, admit: bool) -> bool:
        """Try each waiting workload once, and tell whether any was admitted."""
        tried: set[object] = set()
        blocked: set[str] = set()
        line, self.waiting, progress = sorted(self.waiting, key=lambda workload: workload.rank), [], False
        for workload in line:
            queue = self.queues.cluster_queue(workload) or ""
            if queue not in self.tree.queues or is_stopped({"spec": self.spec(queue)}):
                continue
            alike = (queue, workload.priority, workload.lacks_topology, repr(workload.pod_sets))
            self.found.complete = self.steps < _MOST_STEPS
            if (
                self.found.complete
                and queue not in blocked
                and alike not in tried
                and self._try(workload, queue, admit)
            ):
                tried, progress = set(), True
                continue
            tried.add(alike)
            self.waiting.append(workload)
            if admit and self.spec(queue).get("queueingStrategy") == "StrictFIFO":
                blocked.add(queue)
        return progress

    def _try(self, workload: Workload, queue: str, admit: bool) -> bool:
        self.steps += 10
        asks, uncovered = self.queues.asks(workload, queue)
        if uncovered or not all(ask.flavors for ask in asks):
            return False
        found = fit(asks, self.ledger.free(queue))
        chosen = None if found.stuck else (_needs(asks, found.chosen), list[Workload]())
        if chosen and any(self.queues.levels(flavor) for flavor in found.chosen):
            # If quota fits and nodes do not, Kueue evicts for all of the job's resources.
            candidates = self._candidates(workload, queue, chosen[0], set(chosen[0]))
            self.found.candidates.update(each.ref for each in candidates)
            if workload.lacks_topology:
                self._record(workload, candidates)
                return False
        for needs in self._before_borrowing(queue, asks, chosen[0] if chosen else None):
            if victims := self._victims(workload, queue, needs):
                chosen = needs, victims
                break
        if not (chosen and admit):
            return False
        self._admit(workload, queue, *chosen)
        return True

    def _before_borrowing(self, queue: str, asks: list[Ask], fitting: Counter[Key] | None) -> Iterator[Counter[Key]]:
        """Yield what the workload needs in each flavor in which Kueue would try to evict for it."""
        if fitting is not None and dig(self.spec(queue), "flavorFungibility", "whenCanPreempt") != "MayStopSearch":
            return
        for flavor in dict.fromkeys(name for ask in asks for name in ask.flavors):
            needs = _needs(asks, [flavor if flavor in ask.flavors else ask.flavors[0] for ask in asks])
            if needs == fitting:
                return
            yield needs

    def _admit(self, workload: Workload, queue: str, needs: Counter[Key], victims: list[Workload]) -> None:
        self._record(workload, victims)
        for victim in victims:
            self._count(victim, -1)
            del self.running[victim.cluster_queue or ""][victim.ref]
            self.waiting.append(replace(victim, cluster_queue=None, held={}))
        latest = workload.reserved._replace(since="~")
        self.running[queue][workload.ref] = replace(workload, cluster_queue=queue, held=dict(needs), reserved=latest)
        self.ledger.add(queue, needs)

    def _record(self, workload: Workload, victims: Iterable[Workload]) -> None:
        for victim in victims:
            if victim.ref in self.real:
                self.found.victims.setdefault(victim.ref, workload)

    def _count(self, workload: Workload, times: int) -> None:
        self.ledger.add(workload.cluster_queue or "", workload.held, times)

    def _fits(self, queue: str, needs: Counter[Key]) -> bool:
        self.steps += 10
        free = self.ledger.free(queue)
        return all(amount <= free.get(key, 0) for key, amount in needs.items())

    def _victims(self, workload: Workload, queue: str, needs: Counter[Key]) -> list[Workload]:
        """Return the fewest workloads whose eviction makes room, in Kueue's order, or none if that is impossible."""
        free, most = self.ledger.free(queue), self.queues.maxima(queue) or {}
        contested = {key for key, amount in needs.items() if amount > free.get(key, 0)}
        if not contested or any(amount > most.get(key, 0) for key, amount in needs.items()):
            return []
        candidates = self._candidates(workload, queue, needs, contested)
        left, removed = list(candidates), list[Workload]()
        while left and not self._fits(queue, needs):
            victim = left.pop(self._next(left))
            if self._may_evict(workload, queue, needs, contested, victim):
                self._count(victim, -1)
                removed.append(victim)
        fits, victims = self._fits(queue, needs), list[Workload]()
        for victim in reversed(removed):
            self._count(victim, 1)
            if fits and not self._fits(queue, needs):
                self._count(victim, -1)
                victims.append(victim)
        for victim in victims:
            self._count(victim, 1)
        if victims:
            self.found.candidates.update(each.ref for each in candidates)
        return victims

    def _next(self, candidates: list[Workload]) -> int:
        """Return the index of the next candidate. With fair sharing, it is of the queue with the highest share."""
        if not self.fair:
            return 0
        self.steps += len(candidates)
        names = [each.cluster_queue or "" for each in candidates]
        return names.index(max(dict.fromkeys(names), key=lambda name: self._share(self.tree.queues[name], Counter())))

    def _candidates(self, workload: Workload, queue: str, needs: Counter[Key], contested: set[Key]) -> list[Workload]:
        spec, found = self.spec(queue), []
        for other in self.ledger.family(queue):
            self.steps += 1
            policy = preemption_policy(spec, "withinClusterQueue" if other == queue else "reclaimWithinCohort")
            if policy == "Never" or not self.running[other] or is_stopped({"spec": self.spec(other)}):
                continue
            if other == queue or self._may_take(queue, other, needs, contested):
                self.steps += len(self.running[other])
                found += [
                    each
                    for each in self.running[other].values()
                    if not contested.isdisjoint(each.held) and _yields(policy, workload, each)
                ]
        newest_first = sorted(found, key=lambda each: each.reserved.since, reverse=True)
        return sorted(
            newest_first, key=lambda each: (not each.evicted.holds, each.cluster_queue == queue, each.priority)
        )

    def _branches(self, queue: str, other: str) -> tuple[list[QuotaNode], list[QuotaNode]]:
        """Return each queue with the cohorts above it, up to but without the first that they share."""
        ours, theirs = (
            [n, *reversed(self.tree.ancestors(n) or [])] for n in (self.tree.queues[queue], self.tree.queues[other])
        )
        return [node for node in ours if node not in theirs], [node for node in theirs if node not in ours]

    def _is_owed(self, branch: list[QuotaNode], needs: Counter[Key], contested: set[Key]) -> bool:
        return any(all(self.ledger.borrowed(node, key) + needs[key] <= 0 for key in contested) for node in branch)

    def _may_take(self, queue: str, other: str, needs: Counter[Key], contested: set[Key]) -> bool:
        """Tell whether the other queue borrows, and this one could be entitled to that."""
        ours, theirs = self._branches(queue, other)
        if not all(any(self.ledger.borrowed(node, key) > 0 for key in contested) for node in theirs):
            return False
        while_borrowing = dig(self.spec(queue), "preemption", "borrowWithinCohort", "policy") == "LowerPriority"
        # Its own workloads of lower priority may be evicted too, and so make it fit its quota.
        evicts_own = preemption_policy(self.spec(queue), "withinClusterQueue") != "Never"
        return self.fair or while_borrowing or evicts_own or self._is_owed(ours, needs, contested)

    def _may_evict(
        self, workload: Workload, queue: str, needs: Counter[Key], contested: set[Key], victim: Workload
    ) -> bool:
        other, spec = victim.cluster_queue or "", self.spec(queue)
        rule = dig(spec, "preemption", "borrowWithinCohort") or {}
        while_borrowing = rule.get("policy") == "LowerPriority"
        fits_nominal = all(needs[key] <= self.ledger.nominal(queue)[key] for key in contested)
        if other == queue:
            shares = self.fair and preemption_policy(spec, "reclaimWithinCohort") != "Never"
            above = self.tree.ancestors(self.tree.queues[queue]) or []
            return fits_nominal or while_borrowing or shares or len(above) > 1
        if not self._may_take(queue, other, needs, contested):
            return False
        ours, theirs = self._branches(queue, other)
        if self._is_owed(ours, needs, contested):
            return True
        if self.fair:
            without = Counter({key: -amount for key, amount in victim.held.items()})
            share, is_lenient = self._share(ours[-1], needs), "LessThanInitialShare" in self.queues.fair_strategies
            return share <= self._share(theirs[-1], without) or (
                is_lenient and share < self._share(theirs[-1], Counter())
            )
        threshold = rule.get("maxPriorityThreshold", workload.priority)
        if while_borrowing and victim.priority < workload.priority and victim.priority <= threshold:
            return True
        own: Counter[Key] = Counter()
        for each in self.running[queue].values():
            if _yields(preemption_policy(spec, "withinClusterQueue"), workload, each):
                own.update(each.held)
        still_counted = Counter(self.ledger.used[queue]) - own
        return all(still_counted[key] + needs[key] <= self.ledger.nominal(queue)[key] for key in contested)

    def _share(self, node: QuotaNode, more: Counter[Key]) -> float:
        """Return the largest part of a resource that the node would borrow with `more`, divided by its weight."""
        whole, borrowed, lendable = (
            self.tree.subtree((self.tree.ancestors(node) or [node])[0]),
            Counter[str](),
            Counter[str](),
        )
        for key, amount in whole.items():
            borrowed[key[1]] += max(0, self.ledger.borrowed(node, key) + more[key])
            lendable[key[1]] += amount
        share = max((borrowed[resource] / amount for resource, amount in lendable.items() if amount), default=0)
        kind = "ClusterQueue" if self.tree.queues.get(node.name) is node else "Cohort"
        given = dig(self.queues.spec(kind, node.name), "fairSharing", "weight")
        weight = 1.0 if given is None else float(parse(given))
        return share / weight if weight else share * 1e18


def _needs(asks: list[Ask], flavors: list[str]) -> Counter[Key]:
    needs: Counter[Key] = Counter()
    for ask, flavor in zip(asks, flavors, strict=True):
        needs.update({(flavor, resource): amount for resource, amount in ask.amounts.items()})
    return needs


def _yields(policy: str, waiting: Workload, running: Workload) -> bool:
    if policy == "LowerOrNewerEqualPriority" and running.priority == waiting.priority:
        return running.created > waiting.created
    return policy == "Any" or (policy != "Never" and running.priority < waiting.priority)
