"""One simulation of a window, and its figures beside the reference's."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._simulate.figures import (
    HOUR,
    SIZES,
    WEEK,
    delay,
    percentile,
    weekly_parts,
)
from ansible_collections.gpufleet.kueue.plugins.module_utils._simulate.hardware import counted
from ansible_collections.gpufleet.kueue.plugins.module_utils._simulate.history import History, PastJob
from ansible_collections.gpufleet.kueue.plugins.module_utils._simulate.planning import plan_at
from ansible_collections.gpufleet.kueue.plugins.module_utils._simulate.timeline import Outcome, Timeline
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.registry import read_settings

from .reference import starts
from .windows import BEGIN, END, measured

BEGAN = datetime(2027, 1, 1, tzinfo=UTC)


class Figures(NamedTuple):
    # Of the reference's useful GPU time.
    useful: float
    # Of the cluster's GPU time.
    lost: float
    stranded: float
    # The 90th percentile of the waits in hours, and that of large jobs against the reference's.
    small_wait: float
    large_wait: float
    large_ratio: float
    # The longest wait, in hours, of a large job that is no larger than its team's quota.
    longest: float
    # The least part of what it was owed that a team got in a week.
    worst_week: float
    evictions_per_job: float


def play(
    jobs: list[PastJob], variables: Mapping[str, Any], sizes: Mapping[str, str], checkpoint: float | None
) -> Outcome:
    problems, hardware = Problems(), counted(sizes)
    settings = read_settings(dict(variables), problems)
    return Timeline(History(jobs), BEGAN, lambda at: plan_at(settings, hardware, at, problems), checkpoint).play()


def judge(outcome: Outcome, gpus: int, teams: Sequence[str]) -> Figures:
    jobs = [run.job for run in outcome.runs]
    ideal = list(zip(jobs, starts(jobs, gpus), strict=True))
    useful = lost = stranded = 0.0
    for run in outcome.runs:
        for each in run.attempts:
            started, saved = each.stopped if each.started is None else each.started, each.stopped - each.lost
            useful += run.kind.gpus * measured(started, saved)
            lost += run.kind.gpus * measured(saved, each.stopped)
            stranded += run.kind.gpus * measured(each.admitted, started)
    inside = [run for run in outcome.runs if BEGIN <= run.job.submitted < END]
    waits = [(run.job.gpus, float("inf") if (late := delay(run)) is None else late / HOUR) for run in inside]
    large = [wait for size, wait in waits if size >= SIZES["8+"]]
    best = [
        (at - job.submitted) / HOUR for job, at in ideal if BEGIN <= job.submitted < END and job.gpus >= SIZES["8+"]
    ]
    parts = [
        got / due
        for team in teams
        for got, due in weekly_parts(
            outcome, team, [run for run in outcome.runs if run.job.team == team], range(BEGIN, END + 1, WEEK)
        )
    ]
    return Figures(
        useful / sum(job.gpus * measured(at, at + job.duration) for job, at in ideal),
        lost / gpus / (END - BEGIN),
        stranded / gpus / (END - BEGIN),
        percentile([wait for size, wait in waits if size < SIZES["8+"]], 0.9),
        percentile(large, 0.9),
        percentile(large, 0.9) / max(1, percentile(best, 0.9)),
        max(wait for size, wait in waits if SIZES["8+"] <= size <= gpus // len(teams)),
        min(parts),
        sum(each.is_evicted for run in inside for each in run.attempts) / len(inside),
    )
