"""The one grammar of durations: `90m`, `1h30m`, `1.5h`, `7d`."""

from __future__ import annotations

import re
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from .fields import Field, Invalid, describe, trimmed
from .problems import Problems
from .shape import Shape, any_case

_UNITS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1}
_PART = r"([0-9]{1,9}(?:\.[0-9]{1,9})?) *([WwDdHhmSs]) *"
_SUMMARY = "a duration such as 30m, 1h30m or 7d"
# Go counts nanoseconds in 64 bits, which last for 292 years.
_LONGEST = 2**63 // 10**9
_NEVER = "Never"


def format_duration(seconds: int) -> str:
    """Write a duration in the largest unit that divides it."""
    return next(f"{seconds // size}{unit}" for unit, size in _UNITS.items() if seconds % size == 0)


def _seconds(text: str) -> Fraction:
    return sum((Fraction(number) * _UNITS[unit.lower()] for number, unit in re.findall(_PART, text)), Fraction(0))


@dataclass
class Duration(Field):
    """A duration, read into seconds."""

    minimum: int = 0
    maximum: int = _LONGEST

    def convert(self, value: Any, path: str, problems: Problems) -> int:
        text = trimmed(str(value))
        if re.search("[0-9] *M(?![A-Za-z])", text):
            raise Invalid(f"{describe(value)} could be minutes or months. Write m for minutes, or d for days.")
        if not re.fullmatch(f"(?:{_PART})+", text):
            raise Invalid(f"{describe(value)} is not {_SUMMARY}.")
        seconds = int(_seconds(text))
        if not self.minimum <= seconds <= self.maximum:
            least, most = format_duration(self.minimum) if self.minimum else "0s", self.maximum // _UNITS["d"]
            raise Invalid(f"must be from {least} to {most}d, not {describe(value)}.")
        return seconds

    def shape(self) -> Shape:
        return Shape(_SUMMARY, "str", (f"(?:{_PART})+",))


def seconds_in(duration: object) -> int:
    """Read a duration from another program's configuration. One that is missing or invalid is 0."""
    return Duration().read(duration, "", Problems()) or 0


@dataclass
class GoDuration(Field):
    """A duration for another controller's object, read into the text that Go accepts."""

    # The units that the controller takes, the largest first.
    units: str = "hms"
    may_be_never: bool = False

    def convert(self, value: Any, path: str, problems: Problems) -> str:
        text = trimmed(str(value))
        if self.may_be_never and text.lower() == _NEVER.lower():
            return _NEVER
        left = Duration().convert(value, path, problems)
        if left != _seconds(text):
            raise Invalid(f"{describe(value)} is not a whole number of seconds.")
        # Keep a valid spelling: another would change the object, and Karpenter would then replace nodes.
        whole_parts = "".join(f"([0-9]+{unit})?" for unit in self.units)
        if re.fullmatch("([0-9]+[hms])+" if "s" in self.units else whole_parts, text):
            return text
        parts = {}
        for unit in self.units:
            parts[unit], left = divmod(left, _UNITS[unit])
        if left:
            raise Invalid(f"{describe(value)} is not a whole number of minutes.")
        return "".join(f"{number}{unit}" for unit, number in parts.items() if number) or f"0{self.units[-1]}"

    def shape(self) -> Shape:
        duration = Duration().shape()
        return Shape(_NEVER, "str", (any_case([_NEVER]),)) | duration if self.may_be_never else duration
