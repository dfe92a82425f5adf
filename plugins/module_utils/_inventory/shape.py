"""What a field accepts, as data. The JSON Schema and the roles' argument specs are written from it.

A shape never leaves out a value that its field accepts. It may admit more: only the field knows that 16m of memory is
a mistake.
"""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import MISSING, dataclass, fields, is_dataclass
from typing import Any

# Patterns match a whole text without the space around it, and must mean the same in Python and in JavaScript.
ANY_TEXT = r"[\s\S]*"


@dataclass(frozen=True)
class Numbers:
    minimum: int | None = None
    maximum: int | None = None
    whole: bool = False


@dataclass(frozen=True)
class Key:
    shape: Shape
    description: str
    required: bool = False
    default: Any = None


@dataclass(frozen=True)
class Keys:
    """A mapping with known keys."""

    keys: Mapping[str, Key]


@dataclass(frozen=True)
class Entries:
    """A mapping whose keys the user chooses."""

    key: Shape
    # None stands for anything.
    value: Shape | None = None


@dataclass(frozen=True)
class Items:
    item: Shape
    most: int


@dataclass(frozen=True)
class Shape:
    # Completes "Must be ...".
    summary: str
    # Ansible's type for the usual spelling, or raw where there are several.
    type: str
    texts: tuple[str, ...] = ()
    booleans: frozenset[bool] = frozenset()
    numbers: tuple[Numbers, ...] = ()
    mappings: tuple[Keys | Entries, ...] = ()
    items: Items | None = None
    # The usual spellings, for an editor to offer.
    choices: tuple[str, ...] = ()

    def __or__(self, other: Shape) -> Shape:
        return Shape(
            f"{self.summary}, or {other.summary}",
            self.type if self.type == other.type else "raw",
            tuple(dict.fromkeys(self.texts + other.texts)),
            self.booleans | other.booleans,
            self.numbers + other.numbers,
            self.mappings + other.mappings,
            self.items or other.items,
            self.choices + other.choices,
        )


def defaults_of(build: Callable[..., Any]) -> dict[str, Any]:
    """Return the default of each argument of a dataclass or function."""
    if is_dataclass(build):
        made = {f.name: f.default if f.default_factory is MISSING else f.default_factory() for f in fields(build)}
        return {name: value for name, value in made.items() if value is not MISSING}
    parameters = () if build is dict else inspect.signature(build).parameters.values()
    return {p.name: p.default for p in parameters if p.default is not p.empty}


def any_case(words: Iterable[str]) -> str:
    """Return a pattern for these words in any case, as JSON Schema has no flag for that."""
    return "|".join("".join(map(_any_case, word)) for word in words)


def _any_case(character: str) -> str:
    if character.isalpha():
        return f"[{character.upper()}{character.lower()}]"
    # JavaScript refuses the needless escapes of re.escape.
    return re.sub(r"[$()*+.?\[\\\]^{|}]", r"\\\g<0>", character)
