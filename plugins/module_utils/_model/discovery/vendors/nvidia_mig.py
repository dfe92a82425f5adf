"""The arithmetic of NVIDIA's MIG profiles."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping

_COMPUTE_SLICES = 7
_PROFILE = re.compile(r"([1-7])g\.[0-9]+gb")
# The larger profiles need no row: two of 3g fit on a card, and one of anything above.
_PER_CARD = {
    **dict.fromkeys(("1g.5gb", "1g.10gb", "1g.12gb", "1g.18gb", "1g.23gb"), 7),
    **dict.fromkeys(("1g.6gb", "1g.20gb", "1g.24gb", "1g.35gb", "1g.45gb"), 4),
    **dict.fromkeys(("2g.10gb", "2g.20gb", "2g.24gb", "2g.35gb", "2g.45gb"), 3),
    **dict.fromkeys(("2g.12gb", "2g.48gb"), 2),
}


def packed_cards(profile: str, slices: int, model: str | None) -> int | None:
    """Return how many cards the slices fill, or None unless they fill them exactly."""
    match = _PROFILE.fullmatch(profile)
    if not match:
        return None
    per_card = _COMPUTE_SLICES // int(match[1]) if int(match[1]) > 2 else _PER_CARD.get(profile)
    if profile == "1g.10gb" and "40gb" in (model or ""):
        per_card = 4
    return slices // per_card if per_card and slices % per_card == 0 else None


def fewest_cards(slices: Mapping[str, int]) -> int:
    """Return a lower bound for the cards behind these slices, given by profile."""
    compute = sum(int(match[1]) * count for profile, count in slices.items() if (match := _PROFILE.match(profile)))
    return math.ceil(compute / _COMPUTE_SLICES)
