"""A seeded trace that needs no file."""

import random
from dataclasses import replace

from .model import Job, Pool

# The controllers batch their work by the second, so a shorter job would measure only that.
SHORTEST, LONGEST = 10.0, 50.0
# As in the Philly trace, most jobs are small and most GPU time is in large ones.
_SIZES = {1: 50, 2: 14, 4: 12, 8: 17, 16: 6, 24: 1}


def generate(seed: int, load: float, pool: Pool, seconds: float) -> list[Job]:
    """Jobs arrive at random, and each team submits in proportion to its quota."""
    chance = random.Random(seed)
    sizes = {gpus: weight for gpus, weight in _SIZES.items() if gpus <= pool.gpus}
    teams = sorted(pool.quotas)
    quotas = [pool.quotas[team] for team in teams]
    jobs = []
    missing = load * pool.gpus * seconds
    while missing > 0:
        pods, each = pool.pods(chance.choices(list(sizes), list(sizes.values()))[0])
        team = chance.choices(teams, quotas)[0]
        jobs.append(Job(chance.uniform(0, seconds), chance.uniform(SHORTEST, LONGEST), pods * each, team))
        missing -= jobs[-1].gpus * jobs[-1].duration
    stretch = load * pool.gpus * seconds / sum(job.gpus * job.duration for job in jobs)
    ordered = sorted(jobs, key=lambda job: job.submitted)
    return [replace(job, duration=job.duration * stretch) for job in ordered]
