"""The order in which the nominated jobs of one scheduling cycle get their turn."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from heapq import heappop, heappush
from typing import Any

from .ledger import Account
from .nomination import Nomination


def in_order(nominations: list[Nomination], is_fair: bool) -> Iterator[Nomination]:
    """Yield the nominations. With fair sharing, each turn changes the shares that decide the next."""
    if not is_fair:
        yield from sorted(nominations, key=lambda each: _rank(each, each.borrowing))
        return
    by_queue = {each.job.line.account: each for each in nominations}
    children: dict[Account | None, dict[Account, None]] = defaultdict(dict)
    for queue in by_queue:
        for account in queue.path:
            children[account.parent][account] = None

    def under(account: Account) -> Iterator[Nomination]:
        """Each child puts its best job forward, and the child whose share would be lowest wins."""
        if account.is_queue:
            yield by_queue[account]
            return
        heap: list[tuple[Any, Account, Nomination, Iterator[Nomination]]] = []

        def put_forward(child: Account, rest: Iterator[Nomination]) -> None:
            if best := next(rest, None):
                heappush(heap, (_rank(best, *child.outlook(best.job.line.account, best.needs)), child, best, rest))

        for child in children[account]:
            put_forward(child, under(child))
        while heap:
            _, child, best, rest = heappop(heap)
            yield best
            put_forward(child, rest)

    for root in children[None]:
        yield from under(root)


def _rank(nomination: Nomination, *borrowing: float) -> tuple[Any, ...]:
    job = nomination.job
    return job.line.preemptor is not job, *borrowing, job.rank
