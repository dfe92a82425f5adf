"""Makes days of a large cluster into minutes of a small one."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from .model import MAX_REPLAYED_JOBS, Job, Pool, ReplayError

# The controllers batch their work by the second, so a shorter job would measure only that.
SHORTEST = 10.0
LONGEST = 50.0


def gpu_time(jobs: Iterable[Job]) -> float:
    return sum(job.gpus * job.duration for job in jobs)


def on_whole_nodes(jobs: Iterable[Job], pool: Pool) -> list[Job]:
    return [replace(job, gpus=math.prod(pool.pods(job.gpus))) for job in jobs]


def compress(jobs: Iterable[Job], factor: float, longest: float = math.inf) -> list[Job]:
    return [
        replace(job, submitted=job.submitted / factor, duration=min(job.duration / factor, longest)) for job in jobs
    ]


def sample(jobs: Iterable[Job], fraction: float = 1) -> list[Job]:
    """Keep this fraction of the GPU time of each team and size. Several short jobs become one of SHORTEST."""
    due: dict[tuple[str, int, str], float] = defaultdict(lambda: 0.5)
    kept: list[Job] = []
    for job in jobs:
        kind = job.team, job.gpus, job.priority
        copies, due[kind] = divmod(due[kind] + fraction * min(1, job.duration / SHORTEST), 1)
        if len(kept) + copies > MAX_REPLAYED_JOBS:
            raise ReplayError(f"The replay would have more than the limit of {MAX_REPLAYED_JOBS:,} jobs.")
        if copies:
            kept += [replace(job, duration=max(job.duration, SHORTEST))] * int(copies)
    return kept


def to_load(jobs: Sequence[Job], load: float, pool: Pool, seconds: float) -> list[Job]:
    """Sample the jobs so that they ask for exactly `load` times the pool's GPU time."""
    wanted, offered = load * pool.gpus * seconds, gpu_time(jobs)
    kept = sample(jobs, wanted / offered) if offered else []
    if not kept:
        raise ReplayError(f"No job is left at {load:.0%} load. Raise --loads or --seconds.")
    # Whole jobs miss the load by a few percent.
    stretch = wanted / gpu_time(kept)
    return [replace(job, duration=job.duration * stretch) for job in kept]


def deal_teams(jobs: Sequence[Job], pool: Pool) -> list[Job]:
    """Give each of the trace's teams, the busiest first, to the pool's team with the least work for its quota."""
    work: dict[str, float] = defaultdict(float)
    for job in jobs:
        work[job.team] += job.gpus * job.duration
    dealt = {team: 0.0 for team in sorted(pool.quotas) if pool.quotas[team]}
    names = {}
    for team in sorted(work, key=lambda team: -work[team]):
        names[team] = min(dealt, key=lambda name: (dealt[name] + work[team]) / pool.quotas[name])
        dealt[names[team]] += work[team]
    return [replace(job, team=names[job.team]) for job in jobs]
