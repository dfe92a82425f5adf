"""The figures of one run. GPU time is in percent of the pool's, over the time in which jobs arrive."""

import math

from .model import Attempt, Pool, Record

# From admission to a node for every pod. The controllers' batching alone takes up to 2 s.
START_ALLOWANCE = 3.0

Figures = dict[str, float]


def measure(record: Record, pool: Pool, seconds: float) -> Figures:
    figures = dict.fromkeys(("useful", "lost", "stranded", "evictions"), 0.0)
    for history in record.histories:
        for attempt in history.attempts:
            figures["evictions"] += attempt.evicted
            for name, time in _seconds_spent(attempt, seconds).items():
                figures[name] += 100 * time * history.job.gpus / (pool.gpus * seconds)
    # Above a second, the machine was too busy.
    return {**figures, "lag": max([0, *record.submit_lags, *record.start_lags, *record.end_lags])}


def _or_never(time: float | None) -> float:
    return math.inf if time is None else time


def _seconds_spent(attempt: Attempt, horizon: float) -> dict[str, float]:
    end = min(_or_never(attempt.ended), horizon)
    unplaced = max(0, min(_or_never(attempt.placed), end) - attempt.admitted)
    return {
        "lost" if attempt.evicted else "useful": max(0, end - _or_never(attempt.started)),
        "stranded": unplaced if attempt.unschedulable else max(0, unplaced - START_ALLOWANCE),
    }
