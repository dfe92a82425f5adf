"""Points in time, which always have their zone."""

from __future__ import annotations

import re
from datetime import UTC, datetime
from typing import Any

from .fields import NOT_TEXT, Field, Invalid, describe, trimmed
from .problems import Problems
from .shape import Shape

_SUMMARY = "a time with its zone, such as 2027-01-10T09:00Z or 2027-01-10 10:00+01:00"
_LOCAL = r"2[0-9]{3}-[0-9]{2}-[0-9]{2}[Tt ][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,6})?)?"
_PATTERN = rf"{_LOCAL} ?(?:[Zz]|UTC|[+-][0-9]{{2}}(?::?[0-9]{{2}})?)"


def format_instant(time: datetime) -> str:
    return f"{time:%Y-%m-%dT%H:%M}{f':{time:%S}' if time.second else ''}Z"


class Instant(Field):
    """A point in time, read into UTC. YAML delivers one that has seconds as a date, and any other as text."""

    def convert(self, value: Any, path: str, problems: Problems) -> datetime:
        text = trimmed(str(value).removeprefix(NOT_TEXT))
        if re.fullmatch(_LOCAL, text):
            raise Invalid(f"'{text}' has no zone. Add Z for UTC, or an offset such as +01:00.")
        if not re.fullmatch(_PATTERN, text):
            raise Invalid(f"{describe(text)} is not {_SUMMARY}.")
        try:
            spelt = f"{text[:10]}T{text[11:].upper().replace(' ', '').replace('UTC', 'Z')}"
            return datetime.fromisoformat(spelt).astimezone(UTC).replace(microsecond=0)
        except ValueError as error:
            raise Invalid(f"'{text}' is no time: {error}.") from error

    def shape(self) -> Shape:
        return Shape(_SUMMARY, "raw", (_PATTERN,))
