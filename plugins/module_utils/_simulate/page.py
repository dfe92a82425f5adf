"""A simulation as one HTML file, with plots over time."""

from __future__ import annotations

from .._insight.report.markup import Html, glossary, page, tag
from .._insight.report.wording import printable
from .._insight.usage.plots import NAMED, PLOT_STYLE, plot
from .._kube.objects import Obj
from .tables import Table, heading, sides_of, tables

_OTHERS = "other teams"
_SIDES = ("The inventory", "The other inventory")
_PLOTS = {"in_use": "GPUs in use", "waiting": "GPUs that jobs wait for"}
_STYLE = """
.sides { display: grid; grid-template-columns: repeat(auto-fit, minmax(300px, 1fr)); gap: 8px 24px; }
.sides > div { min-width: 0; } td { white-space: nowrap; }
td b { font-weight: 600; } td b::before { content: " \\2192  "; }
"""
_MEANINGS = {
    "Useful, lost": "GPU-hours in which all pods of a job ran, and the part of those that an eviction undid.",
    "Stranded": "GPU-hours of jobs that were admitted while some of their pods had no node.",
    "Wait": "How much later a job ended than if it had started at once and had never been evicted.",
    "Owed": "The lesser of a team's quota and its unfinished jobs that are no larger than that quota.",
}


def simulation_page(result: Obj, cluster: str) -> str:
    sides = sides_of(result)
    busiest = sorted(result["teams"], key=lambda name: -result["teams"][name]["gpu_hours"])
    colours = {**{name: index for index, name in enumerate(busiest[:NAMED])}, _OTHERS: NAMED}
    notes = tag("section", tag("h2", "Notes"), tag("ul", *(tag("li", note) for note in result["notes"])))
    return page(
        f"Simulation: {printable(cluster)}",
        tag("p", heading(result), class_="soft"),
        notes if result["notes"] else "",
        *(tag("section", tag("h2", title), _plots(sides, key, colours)) for key, title in _PLOTS.items()),
        *(tag("section", tag("h2", each.title), _table(each)) for each in tables(result)),
        glossary(_MEANINGS),
        style=PLOT_STYLE + _STYLE,
    )


def _plots(sides: list[Obj], key: str, colours: dict[str, int]) -> Html:
    # One scale, so that the heights can be compared.
    most = max(sum(column) for side in sides for column in zip(*side[key].values(), strict=True))
    drawn = []
    for title, side in zip(_SIDES, sides, strict=False):
        others = [values for name, values in side[key].items() if name not in colours]
        series = {name: side[key][name] for name in colours if name in side[key]}
        series |= {_OTHERS: list(map(sum, zip(*others, strict=True)))} if others else {}
        columns, days = len(next(iter(series.values()))), side["seconds"] / 86_400
        times: Obj = {"from": [f"day {days * n / columns:.3g}" for n in range(columns)]}
        times |= dict.fromkeys(("seconds", "measured_seconds"), [1] * columns)
        named = tag("p", title, class_="soft") if len(sides) > 1 else ""
        drawn.append(tag("div", named, plot(times, series, colours, f"day {days:.3g}", most)))
    return tag("div", *drawn, class_="sides")


def _table(table: Table) -> Html:
    def row(names: tuple[str, ...], cells: list[list[str]]) -> Html:
        figures = (tag("td", own, *(tag("b", text) for text in others)) for own, *others in cells)
        return tag("tr", tag("th", names[0], scope="row"), *(tag("td", name) for name in names[1:]), *figures)

    header = tag("thead", tag("tr", *(tag("th", title) for title in table.header)))
    return tag("div", tag("table", header, tag("tbody", *(row(*each) for each in table.rows))), class_="scroll")
