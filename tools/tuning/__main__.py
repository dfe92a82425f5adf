"""Prints one row for each setting, size of cluster, load and way to checkpoint."""

import argparse
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import mean
from typing import Any

import yaml
from ansible_collections.gpufleet.kueue.plugins.module_utils._simulate.figures import HOUR, SIZES
from ansible_collections.gpufleet.kueue.plugins.module_utils._simulate.history import PastJob, read_history

from .trial import Figures, judge, play
from .windows import window

# The first of the three weeks of each window. No week is measured in two of them.
TUNING, REPORTED = (2, 8), (5, 11)
TEAMS = ("a", "b", "c", "d")
# Where a setting has this class, every large job names it.
_LARGE = {"gpufleet_priority_classes": [{"name": "large", "value": 1}]}
# Variables start with gpufleet_. The other keys are given to every team.
SETTINGS: dict[str, dict[str, Any]] = {
    "defaults": {},
    "quota": {"gpufleet_placement": "quota"},
    "first-come": {"gpufleet_fair_sharing": False},
    "never": {"reclaim": "never"},
    "oldest": {"spec": {"preemption": {"withinClusterQueue": "LowerOrNewerEqualPriority"}}},
    "strict": {"strict_order": True},
    "private": {"borrow": False},
    "large-first": {**_LARGE, "preempt_lower_priority": True},
    "large-reclaim": {**_LARGE, "reclaim": "lower_priority"},
}


def inventory(setting: dict[str, Any]) -> dict[str, Any]:
    variables = {key: value for key, value in setting.items() if key.startswith("gpufleet_")}
    own = {key: value for key, value in setting.items() if key not in variables}
    return {"gpufleet_teams": [{"name": name, **own} for name in TEAMS], **variables}


def with_priorities(jobs: list[PastJob]) -> list[PastJob]:
    return [replace(job, priority="large") if job.gpus >= SIZES["8+"] else job for job in jobs]


def row(trials: list[Figures]) -> str:
    each = Figures(*map(mean, zip(*trials, strict=True)))
    longest, worst = max(trial.longest for trial in trials), min(trial.worst_week for trial in trials)
    return (
        f"{each.useful:.2f} | {each.lost:.1%} | {each.stranded:.1%} | {each.small_wait:.0f} | {each.large_wait:.0f} | "
        f"{each.large_ratio:.1f} | {longest:.0f} | {worst:.0%} | {each.evictions_per_job:.2f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.tuning", description=__doc__)
    parser.add_argument("philly", type=Path, help="the Philly trace, as a CSV file")
    parser.add_argument("--settings", nargs="+", default=list(SETTINGS), help="names of settings, or YAML mappings")
    parser.add_argument("--gpus", nargs="+", type=int, default=[64, 512])
    parser.add_argument("--loads", nargs="+", type=int, default=[90, 120])
    parser.add_argument("--seeds", type=int, default=1, help="samples of each window")
    parser.add_argument("--tuning", action="store_true", help="use the weeks that are not reported")
    args = parser.parse_args()
    jobs = read_history(args.philly).jobs
    print(f"| GPUs | load | checkpoints | setting | {' | '.join(Figures._fields)} |")
    for gpus, load in product(args.gpus, args.loads):
        cuts = product(TUNING if args.tuning else REPORTED, range(args.seeds))
        windows = [window(jobs, week, gpus, load / 100, TEAMS, seed) for week, seed in cuts]
        for checkpoint, name in product((HOUR, None), args.settings):
            variables = inventory(SETTINGS[name] if name in SETTINGS else yaml.safe_load(name))
            samples = map(with_priorities, windows) if "gpufleet_priority_classes" in variables else windows
            outcomes = (play(each, variables, {"h100": f"{gpus // 8}x8"}, checkpoint) for each in samples)
            figures = row([judge(outcome, gpus, TEAMS) for outcome in outcomes])
            print(f"| {gpus} | {load}% | {'hourly' if checkpoint else 'none'} | {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
