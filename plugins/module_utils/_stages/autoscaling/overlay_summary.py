"""How far each overlay reaches and which one wins: as data for playbooks, and as tables for people."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from ..._inventory.wording import table
from ..._kube.quantity import format_quantity
from .overlay_rules import Outcome, Overlay, Verdict
from .overlays import machine_text
from .variables import plain_decimal

_MOST_ROWS = 60


def overlay_data(verdict: Verdict) -> list[dict[str, Any]]:
    """Return one row for each kind of machine in a pool that some overlay matches."""
    reached = {outcome.pool for outcome in verdict.outcomes if outcome.overlays}
    return [
        {
            "pool": outcome.pool,
            "machine": machine_text(outcome.labels),
            "base_price": _price_text(outcome.base_price),
            "price": _price_text(outcome.price),
            "price_overlays": [overlay.name for overlay in outcome.pricing],
            "capacity": {r: format_quantity(r, group[0].capacity[r]) for r, group in outcome.sizing.items()},
            "capacity_overlays": {r: [overlay.name for overlay in group] for r, group in outcome.sizing.items()},
        }
        for outcome in verdict.outcomes
        if outcome.pool in reached
    ]


def overlay_lines(verdict: Verdict) -> list[str]:
    outcomes = [outcome for outcome in verdict.outcomes if outcome.overlays]
    overlays = {o.name: o for each in outcomes for group in (each.pricing, *each.sizing.values()) for o in group}
    reach = [
        (name, str(overlay.weight), ", ".join(sorted({each.pool for each in outcomes if name in each.overlays})))
        for name, overlay in sorted(overlays.items(), key=lambda item: (-item[1].weight, item[0]))
    ]
    results = [(each.pool, machine_text(each.labels), _price(each), _capacity(each)) for each in outcomes]
    return [
        *table(("OVERLAY", "WEIGHT", "REACHES"), reach, len(reach)),
        *table(("POOL", "MACHINE", "PRICE", "CAPACITY"), results, _MOST_ROWS),
    ]


def _price_text(price: Decimal | None) -> str | None:
    return None if price is None else plain_decimal(price)


def _winner(overlays: Sequence[Overlay]) -> str:
    losers = f" over {', '.join(overlay.name for overlay in overlays[1:])}" if overlays[1:] else ""
    return f"({overlays[0].name}{losers})"


def _price(outcome: Outcome) -> str:
    if not outcome.pricing:
        return _price_text(outcome.base_price) or "-"
    before = "" if outcome.base_price is None else f"{_price_text(outcome.base_price)} -> "
    return f"{before}{_price_text(outcome.price) or outcome.pricing[0].price} {_winner(outcome.pricing)}"


def _capacity(outcome: Outcome) -> str:
    parts = [f"{format_quantity(r, group[0].capacity[r])} {r} {_winner(group)}" for r, group in outcome.sizing.items()]
    return ", ".join(parts) or "-"
