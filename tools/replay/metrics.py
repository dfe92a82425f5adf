"""The figures of one run. GPU time is a share of the pool's, over the time in which jobs arrive."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

from .model import LARGE, Attempt, History, Pool, Record

# From admission to a node for every pod. The controllers' batching alone takes up to 2 s.
START_ALLOWANCE = 3.0
SIZES = {"1": (1, 1), f"2-{LARGE - 1}": (2, LARGE - 1), f"{LARGE}+": (LARGE, math.inf)}

Figures = dict[str, Any]
# Seconds, and whether the job still waited when the replay ended.
Wait = tuple[float, bool]


def measure(record: Record, pool: Pool, seconds: float) -> Figures:
    spent = dict.fromkeys(("useful", "lost", "stranded", "unplaced"), 0.0)
    for history in record.histories:
        for attempt in history.attempts:
            for name, time in _seconds_spent(attempt, seconds).items():
                spent[name] += time * history.job.gpus / (pool.gpus * seconds)
    waits = {
        name: summarize([_wait(h, record.watched) for h in record.histories if least <= h.job.gpus <= most])
        for name, (least, most) in SIZES.items()
    }
    lags = {"submit": record.submit_lags, "start": record.start_lags, "end": record.end_lags}
    return {
        **spent,
        "evictions": sum(attempt.evicted for history in record.histories for attempt in history.attempts),
        "most_evictions": max(sum(attempt.evicted for attempt in h.attempts) for h in record.histories),
        "refused": len(record.refusals),
        "waits": waits,
        "owner_wait": summarize(_owner_waits(record, pool)),
        "teams": {team: _entitlement(record, team, quota, seconds) for team, quota in sorted(pool.quotas.items())},
        "lag_p90": {name: percentile(values, 0.9) for name, values in lags.items()},
        "cpu_seconds": record.cpu_seconds,
        "watched": record.watched,
    }


def percentile(values: Iterable[float], part: float) -> float | None:
    """By nearest rank."""
    ordered = sorted(values)
    return ordered[math.ceil(part * len(ordered)) - 1] if ordered else None


def summarize(waits: Sequence[Wait]) -> Figures:
    """An unfinished wait counts as long as it was seen. A figure that it could still raise is marked."""
    summary: Figures = {"jobs": len(waits), "never_started": sum(censored for _, censored in waits)}
    for name, part in (("median", 0.5), ("p90", 0.9), ("max", 1)):
        summary[name] = percentile((wait for wait, _ in waits), part)
        at_worst = percentile((math.inf if censored else wait for wait, censored in waits), part)
        summary[f"{name}_is_lower_bound"] = at_worst != summary[name]
    return summary


def _or_never(time: float | None) -> float:
    return math.inf if time is None else time


def _seconds_spent(attempt: Attempt, horizon: float) -> dict[str, float]:
    end = min(_or_never(attempt.ended), horizon)
    unplaced = max(0, min(_or_never(attempt.placed), end) - attempt.admitted)
    return {
        "lost" if attempt.evicted else "useful": max(0, end - _or_never(attempt.started)),
        "unplaced": unplaced,
        "stranded": unplaced if attempt.unschedulable else max(0, unplaced - START_ALLOWANCE),
    }


def _useful_span(history: History) -> tuple[float, float]:
    """When the attempt that was not evicted ran."""
    if not history.attempts or history.attempts[-1].evicted:
        return math.inf, math.inf
    return _or_never(history.attempts[-1].started), _or_never(history.attempts[-1].ended)


def _wait(history: History, watched: float) -> Wait:
    started = _useful_span(history)[0]
    return min(started, watched) - history.job.submitted, started == math.inf


def _owner_waits(record: Record, pool: Pool) -> list[Wait]:
    """Of jobs that arrive while another team borrows, and fit their team's quota with all its unfinished jobs."""
    waits = []
    for history in record.histories:
        now, team = history.job.submitted, history.job.team
        demand = 0
        held: Counter[str] = Counter()
        for other in record.histories:
            if other.job.team == team:
                demand += other.job.gpus * (other.job.submitted <= now < _useful_span(other)[1])
            elif any(attempt.admitted <= now < _or_never(attempt.ended) for attempt in other.attempts):
                held[other.job.team] += other.job.gpus
        if demand <= pool.quotas[team] and any(gpus > pool.quotas[name] for name, gpus in held.items()):
            started = min((_or_never(attempt.started) for attempt in history.attempts), default=math.inf)
            waits.append((min(started, record.watched) - now, started == math.inf))
    return waits


def _entitlement(record: Record, team: str, quota: float, horizon: float) -> Figures:
    """In GPU seconds. `within` leaves out borrowed time, which could hide a time of getting too little."""
    changes = [(horizon, 0, 0)]
    for history in record.histories:
        if history.job.team == team:
            gpus, (started, ended) = history.job.gpus, _useful_span(history)
            changes += [(history.job.submitted, gpus, 0), (started, 0, gpus), (ended, -gpus, -gpus)]
    totals = dict.fromkeys(("entitled", "useful", "within"), 0.0)
    demand = working = 0
    for (now, asked, given), (until, _, _) in pairwise(sorted(item for item in changes if item[0] <= horizon)):
        demand, working = demand + asked, working + given
        totals["entitled"] += min(quota, demand) * (until - now)
        totals["useful"] += working * (until - now)
        totals["within"] += min(quota, working) * (until - now)
    return totals
