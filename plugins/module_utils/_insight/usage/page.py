"""The statement as one HTML file, with plots over time."""

from __future__ import annotations

from collections.abc import Sequence

from ..._inventory.wording import count
from ..._kube.objects import Obj
from ..._metrics.history import HOUR
from ..report.markup import Html, glossary, page, tag
from ..report.wording import printable
from .plots import NAMED, PLOT_STYLE, plot
from .tables import Section, cell, heading, sections, title_of

_OPEN_ROWS = 20
_OTHERS = "other teams"
_MEANINGS = {
    "GPU-hours": "GPUs that admitted jobs held, times the hours for which they held them.",
    "Own, borrowed": "The part within the team's or the queue's quota at the time, and the part above it.",
    "Busy, idle": "The hours in which an exporter saw a device of the team's pods at work, or not.",
    "Starts, mean wait": "How often a job was admitted, and how long it had waited then.",
    "Hours waited": "Waiting jobs times their hours, which includes the jobs that never started.",
}


def usage_page(data: Obj, cluster: str) -> str:
    over_time, tables = data["over_time"], list(sections(data))
    teams = [name for section in tables if section.title == "Team" for name, _ in section.rows]
    # A team has one colour in all plots.
    colours = {**{name: index for index, name in enumerate(teams[:NAMED])}, _OTHERS: NAMED}
    plots = [
        _section(f"GPUs in use: {pool}", plot(over_time, _by_team(over_time, hours, colours), colours, data["until"]))
        for pool, hours in sorted(over_time["gpu_hours"].items())
    ]
    counts = {
        "Jobs that wait": _means(over_time, over_time["waiting_job_hours"]),
        "Evictions": [each or 0 for each in over_time["evictions"]],
    }
    plots += [
        _section(title, plot(over_time, {title.lower(): values}, {title.lower(): 0}, data["until"]))
        for title, values in counts.items()
        if any(values)
    ]
    return page(
        f"GPU usage: {printable(cluster)}",
        tag("p", heading(data), class_="soft"),
        _section("Notes", tag("ul", *(tag("li", note) for note in data["notes"]))) if data["notes"] else "",
        *(_section(f"{each.title}s", *_tables(each)) for each in tables[:1]),
        *plots,
        *(_section(f"{each.title}s", *_tables(each)) for each in tables[1:]),
        glossary(_MEANINGS),
        style=PLOT_STYLE,
    )


def _section(title: str, *parts: Html) -> Html:
    return tag("section", tag("h2", title), *parts)


def _means(over_time: Obj, hours: Sequence[float | None]) -> list[float]:
    """Divide by the time that has data, so that a gap does not look like less use."""
    pairs = zip(hours, over_time["measured_seconds"], strict=True)
    return [(amount or 0) * HOUR / seconds if seconds else 0 for amount, seconds in pairs]


def _by_team(over_time: Obj, hours: Obj, colours: dict[str, int]) -> dict[str, list[float]]:
    means = {team: _means(over_time, values) for team, values in hours.items()}
    others = [values for team, values in means.items() if team not in colours]
    named = {team: means[team] for team in colours if team in means}
    return named | ({_OTHERS: list(map(sum, zip(*others, strict=True)))} if others else {})


def _tables(section: Section) -> list[Html]:
    figures, most = section.figures, max(row["gpu_hours"] for _, row in section.rows) or 1

    def line(name: str, row: Obj) -> Html:
        parts = {"own": row["gpu_hours"] - (row["borrowed"] or 0), "borrowed": row["borrowed"]}
        bar = (tag("i", class_=part, style=f"width:{100 * n / most:.2f}%") for part, n in parts.items() if n)
        chart = tag("td", tag("div", *bar, class_="bar"), class_="chart")
        return tag("tr", tag("th", name, scope="row"), chart, *(tag("td", cell(row, each)) for each in figures))

    def table(rows: list[tuple[str, Obj]]) -> Html:
        keys = (tag("span", tag("i", class_=part), part) for part in ("own", "borrowed") if part in figures)
        titles = (tag("th", section.title), tag("th", tag("div", *keys, class_="legend"), class_="chart"))
        header = tag("thead", tag("tr", *titles, *(tag("th", title_of(each)) for each in figures)))
        body = tag("tbody", *(line(*pair) for pair in rows))
        return tag("div", tag("table", header, body, class_="figures"), class_="scroll")

    shown = [table(section.rows[:_OPEN_ROWS])]
    if rest := section.rows[_OPEN_ROWS:]:
        shown.append(tag("details", tag("summary", count(len(rest), f"more {section.title.lower()}")), table(rest)))
    return shown
