"""What Kueue proposes for the first job of a queue: its flavors, its nodes, and whom it would evict."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import NamedTuple

from ..quota_tree import Key
from .ledger import Account
from .lines import Job, Line, without
from .preemption import Preemption
from .queues import Ask, Queues
from .topology import Flavor, Nodes, Placement, Search
from .workload import PodSet, Workload


class Mode(IntEnum):
    """How a job could get a flavor, from the worst to the best."""

    NO_VICTIMS = 1
    EVICTS_OWN = 2
    RECLAIMS = 3
    FITS = 4


class _Outlook(NamedTuple):
    mode: Mode
    # How far up the tree the quota comes from. It is 0 for the queue's own.
    borrowing: int = 0


@dataclass(eq=False)
class Nomination:
    job: Job
    needs: dict[Key, int] = field(default_factory=dict)
    # What it cannot get without evicting.
    contested: set[Key] = field(default_factory=set)
    borrowing: int = 0
    # Whether it could run if enough other jobs were gone.
    is_possible: bool = False
    # Its pod sets in flavors with a topology.
    to_place: list[tuple[PodSet, Flavor]] = field(default_factory=list)
    placement: Placement = field(default_factory=list)
    victims: list[Job] = field(default_factory=list)
    # Empty once every flavor has been tried.
    next_flavors: tuple[int, ...] = ()

    @property
    def can_start(self) -> bool:
        return self.is_possible and (not self.contested or bool(self.victims))


class Nominator:
    def __init__(self, queues: Queues, nodes: Nodes, preemption: Preemption) -> None:
        self._queues, self._nodes, self._preemption = queues, nodes, preemption
        self._asks: dict[Hashable, list[Ask] | None] = {}
        self._on_empty_nodes: dict[Hashable, Placement | None] = {}

    def nominate(self, job: Job, keeping: Nomination | None = None) -> Nomination:
        """With `keeping`, the job gets the flavors of that earlier nomination or none."""
        if (key := (job.line, job.shape)) not in self._asks:
            self._asks[key] = self._asks_of(job.workload, job.line)
        whole = self._nominate(job, self._asks[key], keeping)
        return whole if whole.can_start else self._with_fewer_pods(job, keeping) or whole

    def on_empty_nodes(self, nomination: Nomination) -> Placement | None:
        key = nomination.job.shape, *(flavor for _, flavor in nomination.to_place)
        if key not in self._on_empty_nodes:
            self._on_empty_nodes[key] = Search(nomination.to_place, on_empty_nodes=True).placement()
        return self._on_empty_nodes[key]

    def _asks_of(self, workload: Workload, line: Line) -> list[Ask] | None:
        asks, uncovered = self._queues.asks(workload, line.account.name)
        most = self._queues.maxima(line.account.name) or {}
        for ask in asks:
            ask.flavors = [name for name in ask.flavors if all(n <= most[name, r] for r, n in ask.amounts.items())]
        return None if uncovered else asks

    def _with_fewer_pods(self, job: Job, keeping: Nomination | None) -> Nomination | None:
        """Find the most pods with which a job that accepts fewer can start."""
        spare = sum(each.pods - each.fewest for each in job.workload.pod_sets)
        low, high, best = 1, spare, None
        while low <= high:
            cut = (low + high) // 2
            sets = [self._shrunk(s, s.pods - (s.pods - s.fewest) * cut // spare) for s in job.workload.pod_sets]
            found = self._nominate(job, self._asks_of(replace(job.workload, pod_sets=tuple(sets)), job.line), keeping)
            low, high, best = (low, cut - 1, found) if found.can_start else (cut + 1, high, best)
        return best

    def _shrunk(self, pod_set: PodSet, pods: int) -> PodSet:
        return replace(pod_set, pods=pods, charged=self._queues.charge(pod_set, pods))

    def _nominate(self, job: Job, asks: list[Ask] | None, keeping: Nomination | None) -> Nomination:
        found = Nomination(job)
        if asks is None or not self._choose_flavors(found, asks, keeping):
            return Nomination(job)
        if found.to_place and not found.contested:
            found.placement = Search(found.to_place).placement() or []
        if found.to_place and not found.placement:
            # Once nodes are short, Kueue evicts for everything that the pods request.
            found.contested |= {key for key in found.needs if key[0] in self._nodes.flavors}
        if found.contested:
            found.victims = self._preemption.victims(
                job, found.needs, found.contested, lambda: Search(found.to_place) if found.to_place else None
            )
        if found.victims and found.to_place:
            with without(found.victims):
                found.placement = Search(found.to_place).placement() or []
        return found

    def _choose_flavors(self, found: Nomination, asks: list[Ask], keeping: Nomination | None) -> bool:
        job, needs, next_flavors, placed = found.job, Counter[Key](), [], {}
        for ask, first in zip(asks, (not keeping and job.next_flavors) or [0] * len(asks), strict=True):
            kept = [name for name in ask.flavors if not keeping or (name, next(iter(ask.amounts))) in keeping.needs]
            flavor, outlooks, is_final = self._best_flavor(
                job, ask, [f for f in ask.listed[first:] if f in kept], needs
            )
            if not outlooks:
                return False
            next_flavors.append(0 if is_final else (ask.listed.index(flavor) + 1) % len(ask.listed))
            needs.update({(flavor, resource): amount for resource, amount in ask.amounts.items()})
            found.contested |= {key for key, outlook in outlooks.items() if outlook.mode != Mode.FITS}
            found.borrowing = max(found.borrowing, *(outlook.borrowing for outlook in outlooks.values()))
            if flavor in self._nodes.flavors:
                placed[ask.pod_set.name] = ask.pod_set, self._nodes.flavors[flavor]
        found.needs, found.to_place, found.is_possible = dict(needs), list(placed.values()), True
        found.next_flavors = tuple(next_flavors) if any(next_flavors) else ()
        return True

    def _best_flavor(
        self, job: Job, ask: Ask, flavors: list[str], earlier: Mapping[Key, int]
    ) -> tuple[str, dict[Key, _Outlook], bool]:
        """Return the flavor, the outlook for each resource in it, and whether Kueue has looked at all flavors."""
        rules, options = job.line.fungibility, []

        def merit(outlook: _Outlook) -> tuple[int, ...]:
            order = (outlook.mode, -outlook.borrowing)
            is_reversed = rules.get("preference") == "PreemptionOverBorrowing"
            return outlook.mode != Mode.NO_VICTIMS, *(order[::-1] if is_reversed else order)

        for flavor in flavors:
            needs = {(flavor, r): earlier.get((flavor, r), 0) + amount for r, amount in ask.amounts.items()}
            if outlooks := self._outlooks(job, needs, is_only_choice=len(ask.flavors) == 1):
                worst = min(outlooks.values(), key=merit)
                can_evict = worst.mode > Mode.NO_VICTIMS and rules.get("whenCanPreempt") == "MayStopSearch"
                looks_further = worst.borrowing and rules.get("whenCanBorrow") == "TryNextFlavor"
                if (worst.mode == Mode.FITS or can_evict) and not looks_further:
                    return flavor, outlooks, False
                options.append((merit(worst), flavor, outlooks))
        _, flavor, outlooks = max(options, key=lambda option: option[0], default=((), "", {}))
        return flavor, outlooks, True

    def _outlooks(self, job: Job, needs: Mapping[Key, int], is_only_choice: bool) -> dict[Key, _Outlook]:
        """Return the outlook for each resource of a flavor, or nothing if the job cannot get one of them."""
        line, queue, outlooks = job.line, job.line.account, {}
        is_fair, most = self._preemption.strategies is not None, self._queues.maxima(queue.name) or {}
        may_evict_borrowing = line.evicts_while_borrowing or (is_fair and line.reclaims != "Never")
        for key, amount in needs.items():
            lender = _lender(queue, key, amount)
            if amount <= queue.available(key):
                outlooks[key] = _Outlook(Mode.FITS, lender.height)
            elif amount <= most.get(key, 0) and (amount <= queue.quota[key] or lender.parent or may_evict_borrowing):
                outlooks[key] = _Outlook(Mode.NO_VICTIMS, lender.height)
            else:
                return {}
        # With fair sharing, trying each resource alone only serves to choose between flavors.
        if not (is_fair and is_only_choice and line.reclaims == "Any"):
            for key in sorted(outlooks, key=lambda key: "/" not in key[1]):
                if outlooks[key].mode != Mode.FITS:
                    outlooks[key] = self._after_evicting(job, key, needs[key]) or outlooks[key]
                    if outlooks[key].mode == Mode.NO_VICTIMS:
                        break
        return outlooks

    def _after_evicting(self, job: Job, key: Key, amount: int) -> _Outlook | None:
        if not (victims := self._preemption.victims(job, {key: amount}, {key}, lambda: None)):
            return None
        with without(victims):
            borrowing = _lender(job.line.account, key, amount).height
        return _Outlook(Mode.EVICTS_OWN if any(each.line is job.line for each in victims) else Mode.RECLAIMS, borrowing)


def _lender(queue: Account, key: Key, amount: int) -> Account:
    """Return the lowest account whose own quota has room for the amount, or else the root."""
    for account, charged in queue.charges({key: amount}):
        if account.borrowed(key) + charged[key] <= 0:
            break
    return account
