"""A plan as Markdown, for a pull request."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .._engine.plan import Plan
from .._inventory.wording import count
from .._kube.objects import Obj
from .overview import consequences, verdict
from .summary import Table, summary_tables

# With these, a plan stays below the 65,536 characters that GitHub takes in a comment.
_MOST_ROWS, _MOST_CHANGES, _MOST_NAMES = 100, 200, 30


def plan_markdown(plan: Plan, data: Obj, warnings: Sequence[str], changes: Sequence[str]) -> str:
    """Return the document without its title."""
    parts = [f"**{verdict(data)}**", _items(consequences(data, _MOST_NAMES))]
    parts += map(_table, summary_tables(plan, data))
    if of_stages := "\n".join(line for desired in plan.desired.values() for line in desired.summary).strip():
        parts.append(f"```text\n{of_stages}\n```")
    if warnings:
        parts += ["### Warnings", _items(warnings)]
    if changes:
        parts += ["### Changes", _items([f"{name}: {line}" for name, line in data["stages"].items()])]
        rest = [f"and {len(changes) - _MOST_CHANGES} more, in the JSON file"] if len(changes) > _MOST_CHANGES else []
        listed = _items([*changes[:_MOST_CHANGES], *rest])
        parts += [f"<details><summary>{count(len(changes), 'change')}</summary>", listed, "</details>"]
    return "\n\n".join(filter(None, parts))


def _text(text: str) -> str:
    """Keep text from becoming markup. No backslash stops a mention, so a word joiner follows each @."""
    return re.sub(r"([\\`*_\[\]<|#&~$])", r"\\\1", " ".join(text.split())).replace("@", "@&#8288;")


def _items(lines: Sequence[str]) -> str:
    return "\n".join(f"- {_text(line)}" for line in lines)


def _table(table: Table) -> str:
    def line(cells: Sequence[str]) -> str:
        indent = "&emsp;" * ((len(cells[0]) - len(cells[0].lstrip())) // 2)
        return f"| {indent}{' | '.join(map(_text, cells))} |"

    rows, more = table.rows, ""
    if len(rows) > _MOST_ROWS:
        more = f"\n\nAnd {len(rows) - _MOST_ROWS} more, in the JSON file."
        rows = sorted(rows, key=lambda row: not row[-1])[:_MOST_ROWS]
    titles = [title.capitalize().replace("Cpu", "CPU") for title in table.header]
    return "\n".join([line(titles), "|---" * len(titles) + "|", *map(line, rows)]) + more
