"""The sheet as lines for a terminal."""

from __future__ import annotations

from ..._inventory.wording import table
from ..._kube.objects import Obj
from ..._metrics.spending import BUDGET_COLUMNS, budget_cells
from .fleet import WORKER_COLUMNS, worker_cells
from .outside import OUTSIDE_COLUMNS, outside_cells
from .sheet import TEAM_FIGURES
from .wording import figure, heading, wrapped

OWNERSHIP = ("installed", "unavailable", "overhead", "promised", "spare")
USE = ("in_use", "borrowed", "unqueued", "free", "waiting")


def ownership(rows: list[Obj]) -> tuple[str, ...]:
    """Return the columns of the ownership table, with `launchable` only if some pool can grow."""
    return (OWNERSHIP[0], "launchable", *OWNERSHIP[1:]) if any(row["launchable"] for row in rows) else OWNERSHIP


def busiest_first(row: Obj) -> tuple[bool | int, ...]:
    return row["resource"] == "cpu", -row["in_use"] - row["waiting"], -row["promised"]


def team_label(team: Obj) -> str:
    return str(team["name"]) if team["state"] == "active" else f"{team['name']} ({team['state']})"


def sheet_lines(sheet: Obj, most: int) -> list[str]:
    pools = [row for row in sheet["pools"] if row["main"]]
    lines = [heading(sheet)]
    # Two narrow tables, as one would not fit a terminal.
    for figures in (ownership(pools), USE):
        lines += table(("POOL", "RESOURCE", *_titles(figures)), [_cells(row, figures) for row in pools], len(pools))
    workers = sheet.get("workers", ())
    lines += table(WORKER_COLUMNS, list(map(worker_cells, workers)), len(workers))
    cells = [(each["name"], *_cells(row, TEAM_FIGURES)) for each in sheet["departments"] for row in each["pools"]]
    lines += table(("DEPARTMENT", "POOL", "RESOURCE", *_titles(TEAM_FIGURES)), cells, most)
    rows = [{**row, "team": team_label(team)} for team in sheet["teams"] for row in team["pools"]]
    if len(rows) > most:
        rows.sort(key=busiest_first)
    cells = [(row["team"], *_cells(row, TEAM_FIGURES)) for row in rows]
    lines += table(("TEAM", "POOL", "RESOURCE", *_titles(TEAM_FIGURES)), cells, most)
    lines += table(BUDGET_COLUMNS, list(map(budget_cells, sheet.get("budgets", ()))), most)
    lines += table(OUTSIDE_COLUMNS, list(map(outside_cells, sheet.get("outside", ()))), most)
    if notes := sheet["notes"]:
        lines += ["", *(line for note in notes[:most] for line in wrapped(note, "- "))]
        if len(notes) > most:
            lines.append(f"... and {len(notes) - most} more")
    return lines


def _titles(figures: tuple[str, ...]) -> list[str]:
    return [name.replace("_", " ").upper() for name in figures]


def _cells(row: Obj, figures: tuple[str, ...]) -> tuple[str, ...]:
    return row["pool"], row["resource"], *(figure(row["resource"], row[name]) for name in figures)
