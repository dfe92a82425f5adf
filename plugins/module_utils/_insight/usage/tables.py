"""The statement as tables: for a terminal, and as CSV."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from typing import NamedTuple

from ..._inventory.wording import table
from ..._kube.objects import Obj
from ..report.wording import wrapped
from .statement import COLUMNS

_TITLES = {
    "gpu_hours": "GPU-hours",
    "admissions": "Starts",
    "mean_wait_seconds": "Mean wait",
    "waiting_job_hours": "Hours waited",
    "won_back": "Won back",
}
_FIGURES = COLUMNS[COLUMNS.index("gpu_hours") :]
# What a spreadsheet would take for a formula, a number, a date or a truth value.
_NOT_TAKEN_AS_TEXT = re.compile(
    r"[\W\d]|(true|false)$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W?[0-9]", re.IGNORECASE
)


class Section(NamedTuple):
    title: str
    # Each row's name and its figures, the largest first.
    rows: list[tuple[str, Obj]]

    @property
    def figures(self) -> list[str]:
        return [name for name in _FIGURES if any(row[name] is not None for _, row in self.rows)]


def sections(data: Obj) -> Iterator[Section]:
    sums = [row for row in data["rows"] if not row["pool"]]
    with_several = {row["team"] for row in sums if row["level"] == "queue" and row["name"] != row["team"]}
    named = {
        "Pool": [(row["pool"] or "all pools", row) for row in data["rows"] if row["level"] == "cluster"],
        "Department": [(row["name"], row) for row in sums if row["level"] == "department"],
        "Team": [(row["name"], row) for row in sums if row["level"] == "team"],
        "Queue": [(row["name"], row) for row in sums if row["level"] == "queue" and row["team"] in with_several],
        "User": [(f"{row['name']} ({row['team']})", row) for row in sums if row["level"] == "user"],
    }
    for title, rows in named.items():
        if rows:
            yield Section(title, sorted(rows, key=lambda pair: -pair[1]["gpu_hours"]))


def title_of(figure: str) -> str:
    return _TITLES.get(figure, figure.capitalize())


def cell(row: Obj, figure: str) -> str:
    if (value := row[figure]) is None:
        return "-"
    if figure == "mean_wait_seconds":
        return next(
            f"{value / n:.0f}{unit}" for n, unit in ((3600, "h"), (60, "m"), (1, "s")) if value >= 2 * n or n == 1
        )
    is_whole = figure != "cost" and (value >= 100 or value == int(value))
    return f"{value:,.0f}" if is_whole else f"{value:,.2f}"


def heading(data: Obj) -> str:
    return f"GPU-hours from {data['from']} until {data['until']}."


def usage_lines(data: Obj, most: int) -> list[str]:
    lines = [heading(data), *(line for note in data["notes"] for line in wrapped(note, "- "))]
    for section in sections(data):
        figures = section.figures
        header = tuple(title.upper() for title in (section.title, *map(title_of, figures)))
        lines += table(header, [(name, *(cell(row, each) for each in figures)) for name, row in section.rows], most)
    return lines


def usage_csv(data: Obj) -> str:
    """Return every row with its period, so that the files of several periods can be joined."""
    about = {name: data[name] for name in ("from", "until", "hours_without_data")}
    text = io.StringIO()
    writer = csv.DictWriter(text, [*COLUMNS, *about])
    writer.writeheader()
    writer.writerows({**{column: _as_text(value) for column, value in row.items()}, **about} for row in data["rows"])
    return text.getvalue()


def _as_text(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _NOT_TAKEN_AS_TEXT.match(value) else value
