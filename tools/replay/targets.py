"""Whether a set-up meets each target, judged by the means over the traces that both sides of a comparison ran."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean

from .metrics import Figures
from .model import LARGE
from .setups import REFERENCE

# By set-up and then by trace, the figures of each repetition.
Results = dict[str, dict[str, list[Figures]]]
Getter = Callable[[Figures], float | None]

_OTHER_KUEUE = ("old", "manual")


@dataclass(frozen=True)
class Verdict:
    target: str
    # None if the runs cannot tell.
    met: bool | None
    value: float | None


def judge(results: Results, setup: str) -> list[Verdict]:
    runs = [run for repetitions in results[setup].values() for run in repetitions]
    stranded, lost = (fmean(run[name] for run in runs) for name in ("stranded", "lost"))
    of_reference = _ratio(results, setup, REFERENCE, _useful)
    others = [_ratio(results, setup, other, _useful) for other in _OTHER_KUEUE if other != setup]
    known = [ratio for ratio in others if ratio is not None]
    of_best = min(known, default=None)
    is_best = False if of_best is not None and of_best <= 1 else (len(known) == len(others) or None)
    worst = min((share for run in runs if (share := worst_team(run)) is not None), default=None)
    return [
        Verdict("Stranded under 0.5%", stranded < 0.005, stranded),
        Verdict("Useful at least 90% of the reference's", _at_least(of_reference, 0.9), of_reference),
        Verdict("Useful above the other Kueue set-ups'", is_best, of_best),
        Verdict("Lost under 3%", lost < 0.03, lost),
        _large_wait_verdict(results, setup, runs),
        Verdict("Each team, in each run, 90% of entitlement", _at_least(worst, 0.9), worst),
    ]


def worst_team(run: Figures, got: str = "useful") -> float | None:
    return min((team[got] / team["entitled"] for team in run["teams"].values() if team["entitled"]), default=None)


def _large_wait_verdict(results: Results, setup: str, runs: list[Figures]) -> Verdict:
    size = f"{LARGE}+"
    ratio = _ratio(results, setup, "old", lambda run: run["waits"][size]["p90"])
    met = None if ratio is None else ratio <= 0.5
    # Unfinished waits of our own could undo a pass, and those of the old defaults a miss.
    could_undo = runs if met else [run for trace in results[setup] for run in results.get("old", {}).get(trace, [])]
    if setup != "old" and any(run["waits"][size]["p90_is_lower_bound"] for run in could_undo):
        met = None
    return Verdict(f"p90 wait of {size} GPUs at most 50% of old", met, ratio)


def _useful(run: Figures) -> float:
    return run["useful"]


def _at_least(value: float | None, least: float) -> bool | None:
    return None if value is None else value >= least


def _ratio(results: Results, setup: str, other: str, get: Getter) -> float | None:
    shared = results[setup].keys() & results.get(other, {}).keys()

    def total(name: str) -> float:
        return sum(fmean(get(run) or 0 for run in results[name][trace]) for trace in shared)

    return total(setup) / total(other) if total(other) else None
