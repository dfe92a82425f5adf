"""Cuts weeks out of a history, and fits them to a cluster's size and load."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from ansible_collections.gpufleet.kueue.plugins.module_utils._simulate.figures import WEEK
from ansible_collections.gpufleet.kueue.plugins.module_utils._simulate.history import PastJob

# Jobs arrive for two weeks before the three that are measured, and for one after them.
BEGIN, END, LAST = 2 * WEEK, 5 * WEEK, 6 * WEEK


def measured(start: float, end: float) -> float:
    return max(0, min(end, END) - max(start, BEGIN))


def window(
    jobs: Sequence[PastJob], week: int, gpus: int, load: float, teams: Sequence[str], seed: int
) -> list[PastJob]:
    """Return a sample in which jobs that all started at once would fill `load` of the GPUs from `week` on."""
    rng, shift = random.Random(f"{week} {gpus} {load} {seed}"), week * WEEK - BEGIN
    found = [
        replace(job, submitted=job.submitted - shift)
        for job in jobs
        if 0 <= job.submitted - shift < LAST and job.gpus <= gpus // 2
    ]
    sample, room = list[PastJob](), load * gpus * (END - BEGIN)
    enough = room / 200
    for copy in count():
        for each in rng.sample(found, len(found)):
            # A large cluster needs some jobs twice, but not in the same instant.
            job = replace(each, submitted=each.submitted + rng.randrange(86_400)) if copy else each
            if (work := _work(job)) <= room:
                sample.append(job)
                room -= work
            if room < enough:
                return _dealt(sorted(sample, key=lambda job: job.submitted), teams)
    raise AssertionError


def _work(job: PastJob) -> float:
    return job.gpus * measured(job.submitted, job.submitted + job.duration)


def _dealt(jobs: list[PastJob], teams: Sequence[str]) -> list[PastJob]:
    """Give each of the trace's teams, the busiest first, to the team that has the least work so far."""
    work, dealt, names = Counter[str](), dict.fromkeys(teams, 0), {}
    for job in jobs:
        work[job.team] += round(_work(job))
    for name, seconds in work.most_common():
        names[name] = min(dealt, key=lambda team: dealt[team])
        dealt[names[name]] += seconds
    return [replace(job, team=names[job.team]) for job in jobs]
