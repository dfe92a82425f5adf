"""Which running jobs Kueue evicts to make room for a waiting one."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cached_property
from heapq import heapify, heappop, heappush, merge
from operator import attrgetter
from typing import Any, cast

from ..quota_tree import Key
from .ledger import Account
from .lines import Job, Line
from .topology import Search

FINAL_SHARE, INITIAL_SHARE = "LessThanOrEqualToFinalShare", "LessThanInitialShare"


class Preemption:
    """Finds victims without changing anything. Call `forget` whenever a job has started or stopped."""

    def __init__(self, lines: Mapping[Account, Line], strategies: list[str] | None) -> None:
        """`strategies` are those of fair sharing, and None without it."""
        self.lines, self.strategies = lines, strategies
        self._borrowers: dict[Account, list[tuple[float, Account]]] = {}

    def forget(self, queue: Account) -> None:
        for cohort in queue.path:
            self._borrowers.pop(cohort, None)

    def borrowers(self, cohort: Account) -> list[tuple[float, Account]]:
        """Return the cohort's children that borrow, each with its share, and the highest first."""
        if cohort not in self._borrowers:
            shares = [(child.share, child) for child in cohort.children if child.borrows(child.usage)]
            self._borrowers[cohort] = sorted(shares, key=lambda each: -each[0])
        return self._borrowers[cohort]

    def victims(
        self, job: Job, needs: Mapping[Key, int], contested: Collection[Key], search: Callable[[], Search | None]
    ) -> list[Job]:
        """Return the jobs to evict, or none if that cannot help. `search` is called only if there is a candidate."""
        kind = _ByPriority if self.strategies is None else _ByShare
        return kind(self, job, needs, contested, search).victims()


class _Attempt:
    """Takes running jobs off until the waiting one fits, and then puts back those that it can spare."""

    def __init__(
        self,
        preemption: Preemption,
        job: Job,
        needs: Mapping[Key, int],
        contested: Collection[Key],
        search: Callable[[], Search | None],
    ) -> None:
        self.preemption, self.job, self.line, self.queue = preemption, job, job.line, job.line.account
        self.needs, self.contested, self._begin_search = needs, contested, search

    @cached_property
    def _search(self) -> Search | None:
        return self._begin_search()

    def candidates(self, queue: Account) -> Iterator[Job]:
        policy = self.line.evicts_own if queue is self.queue else self.line.reclaims
        return self.preemption.lines[queue].candidates(self.job, policy, self.contested)

    def fewest(self, candidates: Iterable[Job], may_borrow: bool = True) -> list[Job]:
        removed, fits = [], False
        for candidate in candidates:
            self._count(candidate, -1)
            removed.append(candidate)
            if fits := self._fits(may_borrow):
                break
        victims = removed[-1:] if fits else []
        for candidate in reversed(removed[:-1] if fits else removed):
            self._count(candidate, 1)
            if fits and not self._fits(may_borrow):
                self._count(candidate, -1)
                victims.append(candidate)
        for victim in victims:
            self._count(victim, 1)
        return victims

    def _count(self, job: Job, times: int) -> None:
        search = self._search
        job.count(times)
        if search:
            search.refresh(job.placement)

    def _fits(self, may_borrow: bool) -> bool:
        return (
            (not self._search or self._search.fits())
            and all(amount <= self.queue.available(key) for key, amount in self.needs.items())
            and (may_borrow or self.queue.has_room(self.needs))
        )


class _ByPriority(_Attempt):
    """Without fair sharing, a job takes back what it or a cohort above it is owed, the lowest priority first."""

    def victims(self) -> list[Job]:
        own = list(self.candidates(self.queue))
        # The borrowing queues, each with the cohorts that lie between it and the waiting job's.
        owing: list[list[Account]] = []
        others: list[list[Account]] = []
        fits_own = self._could_fit_own_quota(own)
        is_owed = False
        for account, needs in self.queue.charges(self.needs) if self.line.reclaims != "Never" else ():
            is_owed = is_owed or account.has_room(needs)
            if account.parent and (is_owed or fits_own or self.line.evicts_while_borrowing):
                (owing if is_owed else others).extend(self._branches(account.parent, account))
        for may_borrow in self._tries(owing, others) if fits_own else [True]:
            if victims := self.fewest(self._in_order(owing, others, own, may_borrow), may_borrow):
                return victims
        return []

    def _could_fit_own_quota(self, own: list[Job]) -> bool:
        needs = Counter(self.needs)
        for job in own:
            needs.subtract(job.held)
        return self.queue.has_room({key: needs[key] for key in self.needs})

    def _branches(self, cohort: Account, skipped: Account | None = None) -> Iterator[list[Account]]:
        for _, child in self.preemption.borrowers(cohort):
            if child is not skipped and child.borrows(self.contested):
                if not child.is_queue:
                    yield from ([*branch, child] for branch in self._branches(child))
                elif any(self.candidates(child)):
                    yield [child]

    def _tries(self, owing: list[list[Account]], others: list[list[Account]]) -> list[bool]:
        """Return whether the job may borrow, for each of Kueue's tries."""
        is_under_quota = all(self.queue.borrowed(key) < 0 for key in self.contested)
        if not (owing or others) or not (is_under_quota or self.line.evicts_while_borrowing):
            return [True]
        return [True, False] if owing or self.line.evicts_while_borrowing else [False, True]

    def _in_order(
        self, owing: list[list[Account]], others: list[list[Account]], own: list[Job], may_borrow: bool
    ) -> Iterator[Job]:
        priority = self.job.workload.priority
        highest = min(priority - 1, self.line.while_borrowing.get("maxPriorityThreshold", priority))
        yield from self._while_borrowing(owing)
        if not may_borrow:
            yield from self._while_borrowing(others)
        elif self.line.evicts_while_borrowing:
            yield from (job for job in self._while_borrowing(others) if job.workload.priority <= highest)
        yield from own

    def _while_borrowing(self, branches: list[list[Account]]) -> Iterator[Job]:
        """Yield the queues' jobs, but none of a queue once it, or a cohort above it, no longer borrows."""
        left = {branch[0]: branch for branch in branches}
        for job in merge(*map(self.candidates, left), key=attrgetter("eviction_order")):
            if branch := left.get(job.line.account):
                if all(account.borrows(self.contested) for account in branch):
                    yield job
                elif left.pop(branch[0]) and not left:
                    return


class _ByShare(_Attempt):
    """With fair sharing, a job takes from whoever has the highest share, for as long as that is fair."""

    def victims(self) -> list[Job]:
        self._is_owed = self.queue.has_room({key: self.needs[key] for key in self.contested})
        has_own = any(self.candidates(self.queue))
        # For each cohort above the job, the other children that it might take from.
        self._rivals: dict[Account, list[Account]] = {}
        for account in self.queue.path:
            if account.parent:
                # Only evicting its own jobs lowers the job's share, so without any it never takes from a lower one.
                floor = 0 if self._is_owed or has_own else self._share(account)
                borrowers = self.preemption.borrowers(account.parent) if self.line.reclaims != "Never" else []
                above = borrowers[: bisect_left(borrowers, -floor, key=lambda each: -each[0])]
                self._rivals[account.parent] = [child for _, child in above if child is not account]
        return self.fewest(self._in_order()) if has_own or any(self._rivals.values()) else []

    def _in_order(self) -> Iterator[Job]:
        first, *second = self.preemption.strategies or [FINAL_SHARE, INITIAL_SHARE]
        left, passed_over = _Remaining(self._eligible), dict[Account, Job]()
        for queue in self._highest_share_first(self.queue.path[-1], left):
            if queue is self.queue or self._is_owed:
                yield left.pop(queue)
            elif victim := self._first_fair(queue, left, first, passed_over):
                yield victim
        if second:
            # Kueue's second strategy takes at most one job from each queue.
            left = _Remaining(lambda queue: iter([passed_over[queue]] if queue in passed_over else []))
            for queue in self._highest_share_first(self.queue.path[-1], left):
                victim, (ours, theirs) = left.pop(queue), self._compared(queue)
                if ours < theirs.share:
                    yield victim

    def _eligible(self, queue: Account) -> Iterator[Job]:
        return self.candidates(queue) if queue is self.queue or queue.borrows(self.contested) else iter(())

    def _first_fair(
        self, queue: Account, left: _Remaining, strategy: str, passed_over: dict[Account, Job]
    ) -> Job | None:
        ours, theirs = self._compared(queue)
        too_large: list[dict[Key, int]] = []
        while left.peek(queue) and ours <= theirs.share:
            job = left.pop(queue)
            if (held := job.held or {}) not in too_large:
                if ours < theirs.share if strategy == INITIAL_SHARE else ours <= theirs.outlook(queue, held, -1)[1]:
                    return job
                too_large.append(held)
            passed_over.setdefault(queue, job)
        if rest := left.drop(queue):
            passed_over.setdefault(queue, rest)
        return None

    def _compared(self, queue: Account) -> tuple[float, Account]:
        """Return the job's share and the other side, both just below the first cohort that they have in common."""
        theirs = next(account for account in queue.path if account.parent in self._rivals)
        return self._share(next(each for each in self.queue.path if each.parent is theirs.parent)), theirs

    def _share(self, account: Account) -> float:
        return account.outlook(self.queue, self.needs)[1] if account in self.queue.path else account.share

    def _highest_share_first(self, account: Account, left: _Remaining) -> Iterator[Account]:
        """Yield the queue to take from next. At each level of the tree, that is in the child with the highest share."""
        if account.is_queue:
            while left.peek(account):
                yield account
            return
        if account in self._rivals:
            children = [*self._rivals[account], *(each for each in self.queue.path if each.parent is account)]
        else:
            children = [child for _, child in self.preemption.borrowers(account)]
        heap = [rank for child in children if (rank := self._rank(child, left))]
        heapify(heap)
        below: dict[Account, Iterator[Account]] = {}
        while heap:
            child = heappop(heap)[-1]
            if queue := next(below.setdefault(child, self._highest_share_first(child, left)), None):
                yield queue
                if rank := self._rank(child, left):
                    heappush(heap, rank)

    def _rank(self, child: Account, left: _Remaining) -> tuple[float, Any, str, Account] | None:
        if not ((share := self._share(child)) or child in self.queue.path):
            return None
        if not child.is_queue:
            return -share, (), child.name, child
        if job := left.peek(child):
            return -share, (job.eviction_order[0], child is self.queue, job.eviction_order), child.name, child
        return None


class _Remaining:
    """Each queue's candidates that have not been looked at yet."""

    def __init__(self, candidates: Callable[[Account], Iterator[Job]]) -> None:
        self._candidates = candidates
        self._left: dict[Account, tuple[Job | None, Iterator[Job]]] = {}

    def peek(self, queue: Account) -> Job | None:
        if queue not in self._left:
            self._left[queue] = next(rest := self._candidates(queue), None), rest
        return self._left[queue][0]

    def pop(self, queue: Account) -> Job:
        job, rest = self._left[queue]
        self._left[queue] = next(rest, None), rest
        return cast(Job, job)

    def drop(self, queue: Account) -> Job | None:
        """Give up the rest, and return the first of it."""
        first, self._left[queue] = self.peek(queue), (None, iter(()))
        return first
