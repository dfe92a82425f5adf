"""Groups buckets of time into queries that every server answers at the very times that were asked for.

Thanos' query frontend and VictoriaMetrics move a range query to multiples of its step.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

# Its start and its end, in Unix time.
Bucket = tuple[int, int]


class Stretch(NamedTuple):
    """The buckets of one query: the ends of the first and the last, and the seconds in each."""

    first: int
    last: int
    seconds: int


def stretches(buckets: Sequence[Bucket], seconds: int, most: int) -> Iterator[Stretch]:
    """Up to `most` buckets share a query if they last `seconds` and end at multiples of that. Others get one each."""
    on_grid = [end for start, end in buckets if end - start == seconds and not end % seconds]
    for first in range(0, len(on_grid), most):
        yield Stretch(on_grid[first], on_grid[first : first + most][-1], seconds)
    yield from (Stretch(end, end, end - start) for start, end in buckets if end - start != seconds or end % seconds)
