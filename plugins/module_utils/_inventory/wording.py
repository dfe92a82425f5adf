"""Pieces of messages: lists, counts, suggestions and tables."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence


def nearest(word: str, known: Iterable[str], strict: bool = False) -> str | None:
    """Return the name that `word` may be a slip for, or unless `strict`, a part or a short form of."""
    typed, words = "".join(_words(word)), _words(word)
    most = min(2, len(typed) // 4) or int(len(typed) == 3)

    def distance(name: str) -> float:
        own = _words(name)
        if (edits := _edits(typed, "".join(own), most)) == 0:
            return 0
        if not strict and len(typed) > 1 and f"-{'-'.join(words)}-" in f"-{'-'.join(own)}-":
            return 0.5
        if edits <= most and not _is_other_hardware(words, own):
            return edits
        is_short_form = len(words) <= len(own) and all(map(str.startswith, own, words))
        return 3 if not strict and is_short_form and len(typed) > 3 and not typed[-1].isdigit() else math.inf

    best = min(((distance(name), len(name), name) for name in known), default=None)
    return best[2] if best and best[0] < math.inf else None


def _words(name: str) -> list[str]:
    return re.split("[-_/. ]+", name.lower())


def _is_other_hardware(typed: list[str], own: list[str]) -> bool:
    """In a short word, one character is the point: an a100 is no misspelt h100, nor a gpu a misspelt cpu."""
    return len(typed) == len(own) and any(
        sorted(one) != sorted(other)
        and not other.startswith(one)
        and (len(one) == len(other) <= 3 or (len(one) <= 5 and re.fullmatch("[a-z]*[0-9]+[a-z]?", one)))
        for one, other in zip(typed, own, strict=True)
    )


def _edits(one: str, other: str, most: int) -> int:
    """Count the letters to add, drop, change or swap with their neighbour. Any result above `most` means more."""
    if one == other or not most or abs(len(one) - len(other)) > most:
        return 0 if one == other else most + 1
    same = next((i for i, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))
    one, other = one[same:], other[same:]
    ways = [(one[1:], other), (one, other[1:]), (one[1:], other[1:])]
    if one[:2] == other[1::-1]:
        ways.append((one[2:], other[2:]))
    return 1 + min(_edits(left, right, most - 1) for left, right in ways)


def suggest(word: str, known: Iterable[str]) -> str:
    """Return the sentence that follows "unknown ...": the nearest valid name, else the valid ones."""
    names = sorted(known)
    if match := nearest(word, names):
        return f"Did you mean '{match}'?"
    return f"Valid: {join_truncated(names, 20)}." if names else "There are none."


def join_truncated(names: Iterable[str], most: int = 5) -> str:
    listed = list(names)
    more = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + more


def count(number: int, noun: str) -> str:
    if number == 1:
        return f"1 {noun}"
    if noun.endswith("y") and not noun.endswith("ay"):
        return f"{number} {noun[:-1]}ies"
    return f"{number} {noun}es" if noun.endswith("s") else f"{number} {noun}s"


MOST_ROWS = 25


def table(header: tuple[str, ...], rows: Sequence[tuple[str, ...]], most: int = MOST_ROWS) -> list[str]:
    if not rows:
        return []
    shown = [header, *rows[:most]]
    widths = [max(len(row[column]) for row in shown) for column in range(len(header))]
    lines = ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in shown]
    return ["", *lines, *([f"... and {len(rows) - most} more"] if len(rows) > most else [])]
