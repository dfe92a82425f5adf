"""Pieces of messages: lists, counts and suggestions."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_lower_case = {name.lower(): name for name in known}
    # By its letters alone, `a100` is nearer to `h100` than to `nvidia-a100-sxm4-80gb`.
    containing = sorted(lower for lower in by_lower_case if f"-{word.lower()}-" in f"-{lower}-")
    close = containing or difflib.get_close_matches(word.lower(), by_lower_case, n=1, cutoff=cutoff)
    return by_lower_case[close[0]] if close else None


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
