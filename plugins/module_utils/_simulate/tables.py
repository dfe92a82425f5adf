"""A simulation's figures as tables, with those of a second inventory beside them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from .._insight.report.wording import wrapped
from .._inventory.wording import table
from .._kube.objects import Obj, dig
from .figures import SIZES

ALL = "(all)"


class Table(NamedTuple):
    title: str
    header: tuple[str, ...]
    # The columns that name a row come first. Each of the others has one text for each inventory.
    rows: list[tuple[tuple[str, ...], list[list[str]]]]


def sides_of(result: Obj) -> list[Obj]:
    return [result, *([result["against"]] if result.get("against") else [])]


def _time(seconds: float) -> str:
    size, unit = next(((n, u) for n, u in ((86_400, "d"), (3600, "h"), (60, "m")) if seconds >= 2 * n), (1, "s"))
    return f"{seconds / size:.{int(size > 60 and seconds < 10 * size)}f}{unit}"


def tables(result: Obj) -> Iterator[Table]:
    sides = sides_of(result)
    teams = list(dict.fromkeys(name for side in sides for name in side["teams"]))
    places: dict[tuple[str, ...], tuple[str, ...]] = {}
    for team, path in [(ALL, ("total",)), *((name, ("teams", name)) for name in teams)]:
        pools = sorted({pool for side in sides for pool in dig(side, *path, "pools") or ()})
        places[team, pools[0] if len(pools) == 1 else ALL] = path
        places |= {(team, pool): (*path, "pools", pool) for pool in pools if len(pools) > 1}

    def cells(path: Sequence[str], form: Callable[[Any], str]) -> list[str]:
        return ["-" if (value := dig(side, *path)) is None else form(value) for side in sides]

    counts = ("jobs", "gpu_hours", "lost_gpu_hours", "stranded_gpu_hours", "evictions")
    yield Table(
        "GPU-hours",
        ("Team", "Pool", "Jobs", "Useful", "Lost", "Stranded", "Evictions"),
        [(names, [cells((*path, key), "{:,.0f}".format) for key in counts]) for names, path in places.items()],
    )
    waits = [(size, figure) for size in SIZES for figure in ("median", "p90")]
    yield Table(
        "Waits, by the GPUs of a job",
        ("Team", "Pool", *(f"{size}: {figure.replace('p90', '90%')}" for size, figure in waits)),
        [(names, [cells((*path, "waits", *each), _time) for each in waits]) for names, path in places.items()],
    )
    parts = {"quota": "{:,}", "part_of_owed": "{:.0%}", "worst_week": "{:.0%}"}
    yield Table(
        "Each team's part of what it was owed",
        ("Team", "Quota", "In all", "In its worst week"),
        [((team,), [cells(("teams", team, key), form.format) for key, form in parts.items()]) for team in teams],
    )


def heading(result: Obj) -> str:
    text = f"Played {len(result['jobs']):,} jobs, which took {_time(result['seconds'])}."
    return f"{text} Each figure is that of the inventory, and then that of the other." if "against" in result else text


def simulation_lines(result: Obj, most: int) -> list[str]:
    lines = wrapped(heading(result))
    for each in tables(result):
        rows = [(*names, *map(" > ".join, cells)) for names, cells in each.rows]
        lines += ["", each.title, *filter(None, table(tuple(map(str.upper, each.header)), rows, most))]
    notes = [line for note in result["notes"] for line in wrapped(note, "- ")]
    return [*lines, *([""] if notes else []), *notes]
