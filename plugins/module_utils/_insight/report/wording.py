"""Formats amounts, times and text from the cluster for a terminal."""

from __future__ import annotations

import textwrap
from datetime import datetime
from typing import Any

from ..._inventory.wording import join_truncated
from ..._kube.objects import Obj
from ..._kube.quantity import GI, MI, is_bytes

_WIDTH = 110
_LONGEST_QUOTE = 600


def heading(data: Obj) -> str:
    kueue = " ".join(filter(None, ("Kueue", data["kueue_version"])))
    state = {"absent": "is not installed", "unknown": "has no controller in sight"}.get(data["kueue"])
    return f"Read at {data['read_at']}. {kueue} {state or 'is ' + data['kueue']}."


def printable(value: Any) -> Any:
    """Spell out control characters, and those that reverse or hide text, in every string of a value."""
    if isinstance(value, dict):
        return {printable(key): printable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [printable(item) for item in value]
    if isinstance(value, str) and not value.isprintable():
        return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in value)
    return value


def without_preemptor(message: str) -> str:
    """After a preemption, the rest of Kueue's message names the other team's queue."""
    return message.partition("; preemptor path")[0]


def quoted(message: str) -> str:
    text = " ".join(without_preemptor(message).split()).rstrip(".")
    return f'"{text[:_LONGEST_QUOTE]}..."' if len(text) > _LONGEST_QUOTE else f'"{text}"'


def selector_text(selector: Obj) -> str:
    """Write a LabelSelector as kubectl takes it."""
    forms = {"In": "{} in ({})", "NotIn": "{} notin ({})", "Exists": "{}", "DoesNotExist": "!{}"}
    terms = [f"{key}={value}" for key, value in (selector.get("matchLabels") or {}).items()]
    for item in selector.get("matchExpressions") or []:
        terms.append(
            forms.get(item["operator"], "{}").format(item["key"], join_truncated(item.get("values") or [], 10))
        )
    return ", ".join(terms)


def figure(resource: str, amount: int) -> str:
    if is_bytes(resource) and amount:
        size, suffix = next(((s, x) for s, x in ((1024 * GI, "Ti"), (GI, "Gi")) if abs(amount) >= s), (MI, "Mi"))
        return _decimal(amount / size, 2) + suffix
    return _decimal(amount / 1000, 3 if abs(amount) < 10_000 else 1) if resource == "cpu" else f"{amount:,}"


def measure(resource: str, amount: int) -> str:
    return f"{figure(resource, amount)} {resource}"


def age(since: str, now: datetime) -> str:
    seconds = max(0, int((now - datetime.fromisoformat(since)).total_seconds()))
    size, unit = next(((s, u) for s, u in ((86_400, "d"), (3600, "h"), (60, "m")) if seconds >= 2 * s), (1, "s"))
    return f"{seconds // size}{unit}"


def wrapped(text: str, first: str = "", rest: str = "  ") -> list[str]:
    """Wrap text to lines. Names and commands stay whole, so that they can be copied."""
    return textwrap.wrap(
        text, _WIDTH, initial_indent=first, subsequent_indent=rest, break_long_words=False, break_on_hyphens=False
    )


def _decimal(number: float, decimals: int) -> str:
    text = f"{number:,.{decimals}f}".rstrip("0").rstrip(".")
    return "0" if text == "-0" else text
