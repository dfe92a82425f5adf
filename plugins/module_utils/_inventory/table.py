"""Rows as aligned lines for a terminal."""

from __future__ import annotations

from collections.abc import Sequence

MOST_ROWS = 25


def table(header: tuple[str, ...], rows: Sequence[tuple[str, ...]], most: int = MOST_ROWS) -> list[str]:
    if not rows:
        return []
    shown = [header, *rows[:most]]
    widths = [max(len(row[column]) for row in shown) for column in range(len(header))]
    lines = ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in shown]
    return ["", *lines, *([f"... and {len(rows) - most} more"] if len(rows) > most else [])]
