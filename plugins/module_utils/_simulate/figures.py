"""Adds up what became of the jobs, by team and by pool."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from .._kube.objects import Obj
from .planning import Planned
from .timeline import Attempt, Outcome, Run

HOUR, WEEK = 3600, 7 * 86_400
# Each size of job, and the fewest GPUs that it has.
SIZES = {"1": 1, "2-7": 2, "8+": 8}
_COLUMNS = 96
# A week cannot be a team's worst if it was owed less than this part of what it was owed in its busiest.
_LEAST_WEEK = 0.01

# A start, an end, and a number of GPUs.
Span = tuple[float, float, float]


def binned(spans: Iterable[Span], edges: Sequence[float]) -> list[float]:
    """Return the GPU-seconds between each edge and the next."""
    sums = [0.0] * (len(edges) - 1)
    for start, end, gpus in spans:
        index = max(0, bisect_right(edges, start) - 1)
        while index < len(sums) and edges[index] < end:
            sums[index] += gpus * max(0, min(end, edges[index + 1]) - max(start, edges[index]))
            index += 1
    return sums


def running(runs: Iterable[Run]) -> Iterator[Span]:
    return ((a.started, a.stopped, run.kind.gpus) for run in runs for a in run.attempts if a.started is not None)


def delay(run: Run) -> float | None:
    """Return how much later a job ended than if it had run at once and undisturbed."""
    return None if run.ended is None else max(0, run.ended - run.job.submitted - run.saved)


def percentile(values: Sequence[float], part: float) -> float:
    return sorted(values)[math.ceil(part * len(values)) - 1]


def owed(outcome: Outcome, team: str, runs: Iterable[Run]) -> Iterator[Span]:
    """Yield the lesser of a team's quota and those of its unfinished jobs that fit its quota in a pool of theirs."""
    times = [time for time, _ in outcome.plans]
    quotas = [planned.quotas(team) for _, planned in outcome.plans]
    changes: dict[float, Counter[str]] = defaultdict(Counter, {time: Counter() for time in times})
    for run in (each for each in runs if not each.kind.refusal):
        quota, pool, gpus = quotas[bisect_right(times, run.job.submitted) - 1], run.kind.pool, run.kind.gpus
        if gpus <= (quota[pool] if pool else max(quota.values())):
            changes[run.job.submitted][pool] += gpus
            changes[math.inf if run.ended is None else run.ended][pool] -= gpus
    wanted = Counter[str]()
    for start, end in pairwise(sorted(changes)):
        wanted.update(changes[start])
        quota = quotas[bisect_right(times, start) - 1]
        if due := min(sum(quota.values()), sum(min(n, quota.get(pool, n)) for pool, n in wanted.items())):
            yield start, end, due


def weekly_parts(outcome: Outcome, team: str, runs: list[Run], edges: Sequence[float]) -> list[tuple[float, float]]:
    """Return what a team got and what it was owed between the edges, where it was owed anything."""
    pairs = zip(binned(running(runs), edges), binned(owed(outcome, team, runs), edges), strict=True)
    return [(min(got, due), due) for got, due in pairs if due]


def _longest_plan(outcome: Outcome, end: float) -> Planned:
    lengths = [stop - start for start, stop in pairwise([*(time for time, _ in outcome.plans), end])]
    return outcome.plans[lengths.index(max(lengths))][1]


def figures(outcome: Outcome) -> Obj:
    runs, teams = outcome.runs, outcome.plans[0][1].settings.teams
    by_team: dict[str, list[Run]] = {team.name: [] for team in teams}
    for run in runs:
        by_team[run.kind.team].append(run)
    end = max(1, *(run.attempts[-1].stopped if run.attempts else run.job.submitted for run in runs))
    # The last week takes the remaining days too.
    weeks = [*(WEEK * number for number in range(max(1, int(end // WEEK)))), end]
    edges = [end * n / _COLUMNS for n in range(_COLUMNS + 1)]
    planned = _longest_plan(outcome, end)

    def of_team(name: str) -> Obj:
        parts = weekly_parts(outcome, name, by_team[name], weeks)
        least = max((due for _, due in parts), default=0) * _LEAST_WEEK
        return {
            **_with_pools(by_team[name]),
            "quota": sum(planned.quotas(name).values()),
            "part_of_owed": round(sum(got for got, _ in parts) / sum(due for _, due in parts), 4) if parts else None,
            "worst_week": round(min(got / due for got, due in parts if due >= least), 4) if parts else None,
        }

    def mean_gpus(spans: Iterable[Span]) -> list[float]:
        return [round(seconds * _COLUMNS / end, 2) for seconds in binned(spans, edges)]

    return {
        "total": _with_pools(runs),
        "teams": {name: of_team(name) for name in by_team},
        "refused": dict(Counter(run.kind.refusal for run in runs if run.kind.refusal)),
        "ignored": sorted({name for run in runs for name in run.kind.ignored}),
        "seconds": end,
        "in_use": {name: mean_gpus(running(own)) for name, own in by_team.items()},
        "waiting": {name: mean_gpus(span for run in own for span in _waiting(run)) for name, own in by_team.items()},
        "jobs": list(map(_of_job, runs)),
    }


def _waiting(run: Run) -> Iterator[Span]:
    since = run.job.submitted
    for start, end, _ in running([run]):
        yield since, start, run.kind.gpus
        since = end
    if run.ended is None and not run.kind.refusal:
        yield since, math.inf, run.kind.gpus


def _of_job(run: Run) -> Obj:
    return {
        "team": run.kind.team,
        "pool": run.attempts[-1].pool if run.attempts else None,
        "first_started": next((each.started for each in run.attempts if each.started is not None), None),
        "ended": run.ended,
        "evictions": sum(each.is_evicted for each in run.attempts),
    }


def _with_pools(runs: list[Run]) -> Obj:
    attempts = [(run.kind.gpus, attempt) for run in runs for attempt in run.attempts]
    by_pool = {
        pool: _sums([each for each in attempts if each[1].pool == pool], [r for r in runs if _ended_in(r, pool)])
        for pool in sorted({attempt.pool for _, attempt in attempts})
    }
    counts = {"unfinished": sum(run.ended is None for run in runs), "cut_off": sum(run.is_cut_off for run in runs)}
    return {**_sums(attempts, runs), **counts, "pools": by_pool}


def _ended_in(run: Run, pool: str) -> bool:
    return run.ended is not None and run.attempts[-1].pool == pool


def _sums(attempts: list[tuple[int, Attempt]], runs: list[Run]) -> Obj:
    def hours(seconds: Iterable[float]) -> float:
        return round(sum(seconds) / HOUR, 3)

    delays, limits = defaultdict(list), list(SIZES.values())
    for run in runs:
        if (seconds := delay(run)) is not None:
            delays[bisect_right(limits, run.kind.gpus) - 1].append(seconds)
    return {
        "jobs": len(runs),
        "gpu_hours": hours(gpus * (a.stopped - a.started - a.lost) for gpus, a in attempts if a.started is not None),
        "lost_gpu_hours": hours(gpus * each.lost for gpus, each in attempts),
        "stranded_gpu_hours": hours(
            gpus * ((a.stopped if a.started is None else a.started) - a.admitted) for gpus, a in attempts
        ),
        "evictions": sum(each.is_evicted for _, each in attempts),
        "waits": {
            size: {"jobs": len(own), "median": round(percentile(own, 0.5)), "p90": round(percentile(own, 0.9))}
            for index, size in enumerate(SIZES)
            if (own := delays[index])
        },
    }
