"""How much of a card a MIG slice or an AMD partition is, by its compute."""

from __future__ import annotations

import re

_FOUR_SLICES = re.compile(r"a30\b|rtx.pro.6000")
_PARTITIONS = {"dpx": 2, "tpx": 3, "qpx": 4, "cpx": 8}


def part_of_card(profile: str, model: str) -> float | None:
    """Return the fraction of a card for a profile such as 3g.40gb or cpx_nps4, or None for anything else."""
    profile, model = profile.lower(), model.lower()
    if mig := re.match(r"([1-7])g\.", profile):
        return min(1, int(mig[1]) / (4 if _FOUR_SLICES.search(model) else 7))
    if profile[:3] == "cpx" and "mi300a" in model:
        return 1 / 6
    return 1 / _PARTITIONS[profile[:3]] if profile[:3] in _PARTITIONS else None
