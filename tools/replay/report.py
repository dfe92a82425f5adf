"""The tables of a comparison."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

from .metrics import SIZES, Figures
from .setups import REFERENCE
from .targets import Getter, Results, Verdict, judge, worst_team

# A control plane that lags by more, in seconds, was short of CPU.
MAX_LAG = 1.0


@dataclass(frozen=True)
class Row:
    label: str
    get: Getter
    scale: float = 1
    digits: int = 1
    is_lower_bound: Callable[[Figures], bool] = lambda _: False


def spreads(results: Results, setup: str) -> dict[str, Figures | None]:
    return {row.label: _spread(row, _runs(results, setup)) for row in _rows(results)}


def render(results: Results) -> str:
    setups = list(results)
    judged = [setup for setup in setups if setup != REFERENCE]
    traces = list(dict.fromkeys(trace for setup in setups for trace in results[setup]))
    figures = [["Mean (least to most)", *setups], ["Runs", *(str(len(_runs(results, setup))) for setup in setups)]]
    figures += [[row.label, *(_cell(row, _runs(results, setup)) for setup in setups)] for row in _rows(results)]
    useful = [["Useful GPU time by trace, %", *setups]]
    useful += [[trace, *(_cell(_USEFUL, results[setup].get(trace, [])) for setup in setups)] for trace in traces]
    targets = [["Target", *judged]]
    for verdicts in zip(*(judge(results, setup) for setup in judged), strict=True):
        targets.append([verdicts[0].target, *map(_verdict, verdicts)])
    return "\n\n".join([*map(_table, (figures, useful, targets)), "\n".join(_notes(results, traces))])


def _share(label: str, name: str) -> Row:
    return Row(f"{label}, %", lambda run: run[name], 100)


_USEFUL = _share("Useful GPU time", "useful")


def _wait_rows(label: str, get: Callable[[Figures], Figures]) -> list[Row]:
    def quantile(name: str) -> Row:
        return Row(
            f"{label}: {name}, s", lambda run: get(run)[name], 1, 0, lambda run: get(run)[f"{name}_is_lower_bound"]
        )

    return [
        Row(f"{label}: jobs", lambda run: get(run)["jobs"], digits=0),
        quantile("median"),
        quantile("p90"),
        Row(f"{label}: never started", lambda run: get(run)["never_started"]),
    ]


def _size_rows(size: str) -> list[Row]:
    return _wait_rows(f"Wait, {size} GPUs", lambda run: run["waits"][size])


def _team_row(name: str) -> Row:
    def share(run: Figures) -> float | None:
        team = run["teams"].get(name)
        return team["useful"] / team["entitled"] if team and team["entitled"] else None

    return Row(f"Team {name}, % of entitlement", share, 100, 0)


def _lag_row(name: str) -> Row:
    return Row(f"Lag of {name}: p90, s", lambda run: run["lag_p90"][name], digits=2)


def _rows(results: Results) -> list[Row]:
    teams = sorted({team for setup in results for run in _runs(results, setup) for team in run["teams"]})
    return [
        _USEFUL,
        _share("Stranded", "stranded"),
        _share("Stranded or starting", "unplaced"),
        _share("Lost to eviction", "lost"),
        Row("Evictions", lambda run: run["evictions"], digits=0),
        Row("Most evictions of one job", lambda run: run["most_evictions"]),
        Row("Jobs refused", lambda run: run["refused"]),
        *(row for size in SIZES for row in _size_rows(size)),
        *_wait_rows("Owner's wait", lambda run: run["owner_wait"]),
        *map(_team_row, teams),
        Row("Worst team, % of entitlement", worst_team, 100, 0),
        Row("Worst team without borrowing, %", lambda run: worst_team(run, "within"), 100, 0),
        *map(_lag_row, ("submit", "start", "end")),
        Row("Control plane's CPU, s", lambda run: run["cpu_seconds"], digits=0),
    ]


def _runs(results: Results, setup: str) -> list[Figures]:
    return [run for repetitions in results[setup].values() for run in repetitions]


def _spread(row: Row, runs: Sequence[Figures]) -> Figures | None:
    values = [value * row.scale for run in runs if (value := row.get(run)) is not None]
    if not values:
        return None
    is_lower_bound = any(map(row.is_lower_bound, runs))
    return {"mean": fmean(values), "least": min(values), "most": max(values), "is_lower_bound": is_lower_bound}


def _cell(row: Row, runs: Sequence[Figures]) -> str:
    if not (spread := _spread(row, runs)):
        return "-"
    mean, least, most = (f"{spread[name]:.{row.digits}f}" for name in ("mean", "least", "most"))
    return (">" if spread["is_lower_bound"] else "") + mean + ("" if least == most else f" ({least}-{most})")


def _verdict(verdict: Verdict) -> str:
    word = {True: "met", False: "missed", None: "unknown"}[verdict.met]
    return word if verdict.value is None else f"{word} ({verdict.value:.1%})"


def _notes(results: Results, traces: Sequence[str]) -> list[str]:
    notes = ["Seconds are those of the replay. > marks a lower bound: some jobs still waited at the end."]
    for setup, by_trace in results.items():
        if missing := [trace for trace in traces if trace not in by_trace]:
            notes.append(f"Warning: {setup} did not run {', '.join(missing)}, so its means cover other traces.")
        for trace, runs in by_trace.items():
            if (lag := max(lag or 0 for run in runs for lag in run["lag_p90"].values())) > MAX_LAG:
                notes.append(f"Warning: {setup} lagged by {lag:.1f} s on {trace}. Lower --parallel.")
    if any(trace.startswith("philly-") for trace in traces):
        notes.append("Philly trace: Jeon and others, USENIX ATC 2019, CC BY 4.0, as flattened by pkusys/ElasticFlow.")
    return notes


def _table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
