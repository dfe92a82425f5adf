"""Windows of Microsoft's Philly trace. docs/replay.md has its source and credit."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from .model import LARGE, Job, ReplayError

COLUMNS = {"submitted": "timestamp", "duration": "duration", "gpus": "num_gpus", "team": "cluster"}
WEEK = 7 * 24 * 3600
_FEWEST_LARGE_JOBS = 100


def windows(jobs: Sequence[Job], tuning: bool) -> dict[int, list[Job]]:
    """Return three weeks by number. Weeks with enough large jobs are dealt in turn to reporting and to tuning."""
    weeks = defaultdict(list)
    for job in jobs:
        weeks[int(job.submitted // WEEK)].append(replace(job, submitted=job.submitted % WEEK))
    busy = [week for week in sorted(weeks) if sum(job.gpus >= LARGE for job in weeks[week]) >= _FEWEST_LARGE_JOBS]
    if len(busy) < 6:
        raise ReplayError(
            f"The Philly trace needs 6 weeks with {_FEWEST_LARGE_JOBS} jobs of {LARGE} GPUs or more, and this file "
            f"has {len(busy)}. Give any other trace as --trace."
        )
    dealt = busy[int(tuning) :: 2]
    return {week: weeks[week] for week in (dealt[0], dealt[len(dealt) // 2], dealt[-1])}
