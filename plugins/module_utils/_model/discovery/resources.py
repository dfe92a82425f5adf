"""Which resource names are accelerators."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

from .registry import VENDORS

ACCELERATOR_PATTERN: str = f"^({'|'.join(vendor.resource_pattern for vendor in VENDORS)})$"


@lru_cache(maxsize=4096)
def vendor_of(resource: str) -> str | None:
    return next((vendor.name for vendor in VENDORS if re.fullmatch(vendor.resource_pattern, resource)), None)


def is_accelerator(resource: str) -> bool:
    return vendor_of(resource) is not None


def countable(resources: Iterable[str]) -> list[str]:
    """Return the accelerator names that count distinct devices, sorted."""
    names = set(filter(is_accelerator, resources))
    for vendor in VENDORS:
        names.difference_update([name for name in vendor.overlapping if name in names][1:])
    return sorted(names)
