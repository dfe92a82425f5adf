"""The sheet as one HTML file. Charts are plain elements, so it needs no script and fetches nothing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ..._inventory.wording import count
from ..._kube.objects import Obj
from ..._metrics.spending import BUDGET_COLUMNS, budget_cells
from .fleet import WORKER_COLUMNS, worker_cells
from .markup import Html, glossary, page, tag
from .outside import OUTSIDE_COLUMNS, outside_cells
from .sheet import TEAM_FIGURES
from .text import USE, busiest_first, ownership, team_label
from .wording import figure, heading, printable

# Beyond these, rows are folded away.
OPEN_TEAMS, OPEN_NOTES = 12, 6
_LABELS = {"own": "in own quota", "in_use": "in use", "quota": "promised"}
_MEANINGS = {
    "launchable": "What an autoscaler may still add. The sums below count it with what is installed.",
    "unavailable": "Unhealthy, or on a node that is cordoned or not Ready.",
    "overhead": "Requested by DaemonSets, or the pool's reserve.",
    "promised, spare": "Teams' quotas, and what is left: installed = unavailable + overhead + promised + spare.",
    "in use, borrowed": "Quota that admitted jobs hold, and the part of it above their team's own.",
    "unqueued": "Held by pods that went through no queue.",
    "free": "What is left: installed = unavailable + overhead + in use + unqueued + free.",
    "waiting": "Asked for by jobs that have no quota yet. Each counts in one pool.",
}


def sheet_page(sheet: Obj, cluster: str) -> str:
    parts: dict[tuple[str, str], dict[str, list[Obj]]] = defaultdict(lambda: {"department": [], "team": []})
    for noun in ("department", "team"):
        for each in sheet[f"{noun}s"]:
            name = team_label(each) if noun == "team" else each["name"]
            for row in each["pools"]:
                parts[row["pool"], row["resource"]][noun].append({**row, "team": name})
    main = sorted((row for row in sheet["pools"] if row["main"]), key=lambda row: row["resource"] == "cpu")
    others = [row for row in sheet["pools"] if not row["main"]]
    title = f"GPU balance sheet: {printable(cluster)}"
    workers = [(worker_cells(row), row["state"] != "connected") for row in sheet.get("workers", [])]
    budgets = [(budget_cells(row), row["is_spent"]) for row in sheet.get("budgets", [])]
    outside = [(outside_cells(row), bool(row["refused"])) for row in sheet.get("outside", [])]
    return page(
        title,
        tag("p", f"{heading(sheet)} {count(len(sheet['teams']), 'team')}.", class_="soft"),
        tag("section", tag("h2", "Pools"), _pool_table(main) if main else tag("p", "No node is in a pool.")),
        _listing("Workers", WORKER_COLUMNS, workers),
        _notes(sheet["notes"]),
        _listing("Budgets, in GPU-hours", BUDGET_COLUMNS, budgets),
        _listing("Outside the queues", OUTSIDE_COLUMNS, outside),
        *(_pool(row, parts[row["pool"], row["resource"]], f"pool-{index}") for index, row in enumerate(main)),
        tag("section", tag("h2", "CPU and memory"), _pool_table(others)) if others else "",
        glossary(_MEANINGS),
    )


def _label(name: str) -> str:
    return _LABELS.get(name, name)


def _table(first: Sequence[Html], figures: Sequence[str], rows: Iterable[Html], style: str = "") -> Html:
    titles = tag("tr", *first, *(tag("th", _label(name).capitalize()) for name in figures))
    return tag("div", tag("table", tag("thead", titles), tag("tbody", *rows), class_=style), class_="scroll")


def _cells(row: Obj, figures: Sequence[str]) -> list[Html]:
    return [
        tag("td", figure(row["resource"], row[name]), class_="short" if row[name] < 0 else "" if row[name] else "zero")
        for name in figures
    ]


def _pool_table(rows: list[Obj]) -> Html:
    figures = (*ownership(rows), *USE)

    def line(index: int, row: Obj) -> Html:
        name = tag("a", row["pool"], href=f"#pool-{index}") if row["main"] else row["pool"]
        title = tag("th", name, " ", tag("small", row["resource"]), scope="row")
        return tag("tr", title, *_cells(row, figures))

    return _table([tag("th", "Pool")], figures, (line(index, row) for index, row in enumerate(rows)))


def _notes(notes: list[str]) -> str:
    if not notes:
        return ""
    items = [tag("li", note) for note in notes]
    rest = items[OPEN_NOTES:]
    folded = tag("details", tag("summary", f"{len(rest)} more"), tag("ul", *rest)) if rest else ""
    return tag("section", tag("h2", "Warnings"), tag("ul", *items[:OPEN_NOTES]), folded)


def _listing(title: str, columns: Sequence[str], rows: Sequence[tuple[Sequence[str], bool]]) -> str:
    """Each row has its cells, and whether it needs attention."""

    def line(cells: Sequence[str], is_marked: bool) -> Html:
        style = "short" if is_marked else ""
        return tag("tr", tag("th", cells[0], scope="row"), *(tag("td", cell, class_=style) for cell in cells[1:]))

    titles = [tag("th", column.capitalize()) for column in columns]
    return tag("section", tag("h2", title), _table(titles, (), (line(*row) for row in rows))) if rows else ""


def _percent(amount: int, scale: int) -> str:
    return f"{100 * amount / scale:.2f}%"


def _bar(resource: str, parts: dict[str, int], scale: int, *over: Html) -> Html:
    shown = {name: amount for name, amount in parts.items() if amount > 0}
    words = {name: f"{_label(name)}: {figure(resource, amount)}" for name, amount in shown.items()}
    pieces = [tag("i", class_=n, style=f"width:{_percent(a, scale)}", title=words[n]) for n, a in shown.items()]
    return tag("div", *pieces, *over, class_="bar", role="img", aria_label="; ".join(words.values()) or "nothing")


def _legend(entries: dict[str, str]) -> Html:
    return tag("div", *(tag("span", tag("i", class_=name), text) for name, text in entries.items()), class_="legend")


def _pool(row: Obj, owners: dict[str, list[Obj]], anchor: str) -> Html:
    resource = row["resource"]
    # What jobs still use of the unavailable devices is drawn once, as in use.
    use = {**row, "own": row["in_use"] - row["borrowed"], "unavailable": row["unavailable"] - row["draining"]}
    stacks = {
        "Quota": {name: row[name] for name in ("promised", "spare", "overhead", "unavailable")},
        "Use": {name: use[name] for name in ("own", "borrowed", "unqueued", "free", "overhead", "unavailable")},
    }
    scale = max(1, *(sum(max(0, amount) for amount in parts.values()) for parts in stacks.values()))
    grid = []
    for title, parts in stacks.items():
        legend = _legend({name: f"{figure(resource, n)} {_label(name)}" for name, n in parts.items() if n > 0})
        grid += [tag("span", title), _bar(resource, parts, scale), legend]
    more = f", and {figure(resource, row['launchable'])} to launch" if row["launchable"] else ""
    about = tag("small", f"{figure(resource, row['installed'])} {resource} on {count(row['nodes'], 'node')}{more}")
    tables = [table for noun, rows in owners.items() for table in _teams(rows, noun)]
    return tag("section", tag("h2", row["pool"], " ", about), tag("div", *grid, class_="stack"), *tables, id=anchor)


def _teams(teams: list[Obj], noun: str) -> list[Html]:
    if not teams:
        return []
    teams = sorted(teams, key=busiest_first)
    # One long backlog must not shrink every other bar to a sliver, so it is cut off at the edge.
    held = max(max(row["promised"] + row["borrowed"] for row in teams), 1)
    wanted = max(row["in_use"] + row["waiting"] for row in teams)
    scale = max(held, min(wanted, 2 * held))
    key = _legend({"own": "own", **{name: _label(name) for name in ("borrowed", "unused", "waiting", "quota")}})
    first = [tag("th", noun.capitalize()), tag("th", key, class_="chart")]
    rows = [_team(row, scale) for row in teams]
    tables = [_table(first, TEAM_FIGURES, rows[:OPEN_TEAMS], "teams")]
    if rest := rows[OPEN_TEAMS:]:
        summary = tag("summary", f"{count(len(rest), f'more {noun}')}, with less in use and waiting")
        tables.append(tag("details", summary, _table(first, TEAM_FIGURES, rest, "teams")))
    return tables


def _team(row: Obj, scale: int) -> Html:
    parts = {"own": row["in_use"] - row["borrowed"], "borrowed": row["borrowed"], "unused": row["unused"]}
    over = []
    if waiting := min(row["waiting"], scale - row["in_use"]):
        style = f"left:{_percent(row['in_use'], scale)};width:{_percent(waiting, scale)}"
        over.append(tag("i", class_="waiting", style=style))
    if row["promised"]:
        over.append(tag("i", class_="quota", style=f"width:{_percent(row['promised'], scale)}"))
    chart = tag("td", _bar(row["resource"], parts, scale, *over), class_="chart")
    return tag("tr", tag("th", row["team"], scope="row"), chart, *_cells(row, TEAM_FIGURES))
