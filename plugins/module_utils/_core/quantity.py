"""Kubernetes quantities as exact numbers."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from fractions import Fraction

KI, MI, GI = 2**10, 2**20, 2**30

_BINARY = {"Ki": KI, "Mi": MI, "Gi": GI, "Ti": 2**40, "Pi": 2**50, "Ei": 2**60}
_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_QUANTITY = re.compile(r"([+-]?(?:[0-9]{1,40}(?:\.[0-9]{0,40})?|\.[0-9]{1,40}))(?:[eE]([+-]?[0-9]{1,2})|([A-Za-z]*))")

# Whole numbers per resource, in the unit that Kueue counts: millicores for cpu, else bytes or devices.
Amounts = dict[str, int]


def parse(value: object) -> Fraction:
    """Return the exact value of a quantity, or raise ValueError."""
    match = None if isinstance(value, bool) else _QUANTITY.fullmatch(str(value))
    if match:
        number, exponent, suffix = match.groups()
        if exponent:
            return Fraction(number) * Fraction(10) ** int(exponent)
        if suffix in _BINARY:
            return Fraction(number) * _BINARY[suffix]
        if suffix in _DECIMAL:
            return Fraction(number) * Fraction(10) ** _DECIMAL[suffix]
    raise ValueError(f"{value!r} is not a Kubernetes quantity")


def is_bytes(resource: str) -> bool:
    return resource in ("memory", "ephemeral-storage", "storage") or resource.startswith("hugepages-")


def amount(resource: str, value: object) -> int:
    """Return a quantity in Kueue's unit for the resource, rounded up as Kueue does."""
    scale = 1000 if resource == "cpu" else 1
    if isinstance(value, str) and value.isascii() and value.isdigit():
        return int(value) * scale
    return math.ceil(parse(value) * scale)


def amounts(quantities: Mapping[str, object] | None) -> Amounts:
    return {resource: amount(resource, value) for resource, value in (quantities or {}).items()}


def spell(resource: str, value: int) -> str:
    """Write an amount as an exact quantity that people can read."""
    if resource == "cpu":
        return str(value // 1000) if value % 1000 == 0 else f"{value}m"
    if value and is_bytes(resource):
        for suffix, size in reversed(_BINARY.items()):
            if value % size == 0:
                return f"{value // size}{suffix}"
    return str(value)
