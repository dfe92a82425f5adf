"""The arithmetic of NVIDIA's MIG profiles."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping

_COMPUTE_SLICES = 7
_PROFILE = re.compile(r"(([1-7])g\.[0-9]+gb)([.+]gfx|-me)?")
# The larger profiles need no row: two of 3g fit on a card, and one of anything above.
_PER_CARD = {
    **dict.fromkeys(("1g.5gb", "1g.10gb", "1g.12gb", "1g.18gb", "1g.23gb", "1g.34gb"), 7),
    **dict.fromkeys(("1g.6gb", "1g.20gb", "1g.24gb", "1g.35gb", "1g.45gb", "1g.47gb", "1g.70gb"), 4),
    **dict.fromkeys(("2g.10gb", "2g.20gb", "2g.24gb", "2g.35gb", "2g.45gb", "2g.47gb", "2g.70gb"), 3),
    **dict.fromkeys(("2g.12gb", "2g.48gb"), 2),
}
# A profile's name gives its memory, so the same name is another part of a card with more or less of that.
_BY_MODEL = {("1g.10gb", "40gb"): 4, ("1g.35gb", "b300"): 7}


def packed_cards(profile: str, slices: int, model: str | None) -> int | None:
    """Return how many cards the slices fill, or None unless they fill them exactly."""
    match = _PROFILE.fullmatch(profile)
    if not match:
        return None
    per_card = _COMPUTE_SLICES // int(match[2]) if int(match[2]) > 2 else _PER_CARD.get(match[1])
    for (name, part_of_model), fitting in _BY_MODEL.items():
        if name == match[1] and part_of_model in (model or ""):
            per_card = fitting
    return slices // per_card if per_card and slices % per_card == 0 else None


def fewest_cards(slices: Mapping[str, int]) -> int:
    """Return a lower bound for the cards behind these slices, given by profile."""
    compute = sum(int(match[2]) * count for profile, count in slices.items() if (match := _PROFILE.match(profile)))
    return math.ceil(compute / _COMPUTE_SLICES)
