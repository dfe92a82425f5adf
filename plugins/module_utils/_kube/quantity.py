"""Kubernetes quantities as exact numbers."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from fractions import Fraction

KI, MI, GI = 2**10, 2**20, 2**30

_BINARY = {"Ki": KI, "Mi": MI, "Gi": GI, "Ti": 2**40, "Pi": 2**50, "Ei": 2**60}
_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_QUANTITY = re.compile(r"([+-]?)(?=\.?[0-9])([0-9]*)(?:\.([0-9]*))?(?:[eE]([+-]?)([0-9]+)|([A-Za-z]*))")
# The API server stores numbers of any length. Digits and powers of ten beyond this many make no difference.
_MOST_DIGITS = 100
_BEYOND_INT64 = Fraction(2**63)

# Whole numbers per resource, in the unit that Kueue counts: millicores for cpu, else bytes or devices.
Amounts = dict[str, int]


def parse(value: object) -> Fraction:
    """Return the value of a quantity, or raise ValueError. What an int64 cannot hold becomes 2**63."""
    match = None if isinstance(value, bool) else _QUANTITY.fullmatch(str(value))
    if match:
        sign, whole, decimals, exponent_sign, exponent, suffix = match.groups("")
        if suffix in _BINARY or suffix in _DECIMAL:
            power = int(exponent_sign + (exponent.lstrip("0")[:18] or "0")) + _DECIMAL.get(suffix, 0)
            size = min(_bounded(whole + decimals, power - len(decimals)) * _BINARY.get(suffix, 1), _BEYOND_INT64)
            return -size if sign == "-" else size
    raise ValueError(f"{value!r} is not a Kubernetes quantity")


def _bounded(digits: str, power: int) -> Fraction:
    """Return digits * 10**power, at a bounded cost however large either is. Dropped digits round up."""
    digits = digits.lstrip("0")
    kept, dropped = digits[:_MOST_DIGITS], digits[_MOST_DIGITS:]
    power = max(-2 * _MOST_DIGITS, min(power + len(dropped), _MOST_DIGITS))
    return (int(kept or "0") + bool(dropped.strip("0"))) * Fraction(10) ** power


def is_bytes(resource: str) -> bool:
    return resource in ("memory", "ephemeral-storage", "storage") or resource.startswith("hugepages-")


def amount(resource: str, value: object) -> int:
    """Return a quantity in Kueue's unit for the resource, rounded up as Kueue does."""
    scale = 1000 if resource == "cpu" else 1
    if isinstance(value, str) and len(value) < 19 and value.isascii() and value.isdigit():
        return int(value) * scale
    return math.ceil(parse(value) * scale)


def amounts(quantities: Mapping[str, object] | None) -> Amounts:
    return {resource: amount(resource, value) for resource, value in (quantities or {}).items()}


def format_quantity(resource: str, value: int) -> str:
    """Write an amount as an exact quantity that people can read."""
    if resource == "cpu":
        return str(value // 1000) if value % 1000 == 0 else f"{value}m"
    if value and is_bytes(resource):
        for suffix, size in reversed(_BINARY.items()):
            if value % size == 0:
                return f"{value // size}{suffix}"
    return str(value)
