"""The one place that decides whether a risk stops a run."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from .._inventory.problems import Problems, Risk
from .._inventory.variables import RISKS


def decide(risks: Iterable[Risk], allowed: Collection[str], problems: Problems) -> list[str]:
    """Report each risk as an error, or as a warning if it has consent. Return the consents that are lacking."""
    lacking = set()
    for risk in risks:
        if risk.consent not in allowed:
            lacking.add(risk.consent)
            problems.error(risk.path, risk.message)
        elif risk.warning:
            problems.warn(risk.warning)
    return [consent for consent in RISKS if consent in lacking]
