"""Readers for parts of a pool: quotas, caps and weights."""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction
from typing import Any

from .fields import (
    NUMBER_TEXT,
    Boolean,
    Field,
    Invalid,
    MapOf,
    Number,
    as_boolean,
    as_number,
    as_structure,
    colon_hint,
    describe,
    trimmed,
)
from .kubernetes_fields import (
    LABEL_KEY,
    QUANTITY_SHAPE,
    read_amount,
)
from .problems import Problems
from .settings import (
    Portion,
)
from .shape import Shape


class PortionField(Field):
    """A quantity, a percentage, or a mapping of resource to either."""

    def __init__(self, nested: bool = False) -> None:
        self.nested = nested

    def convert(self, value: Any, path: str, problems: Problems) -> Portion:
        value = as_structure(value)
        if isinstance(value, dict) and not self.nested:
            return Portion(path, by_resource=MapOf(LABEL_KEY, PortionField(True)).convert(value, path, problems))
        if isinstance(value, str) and trimmed(value).endswith("%"):
            percent = as_number(trimmed(value)[:-1])
            if not 0 <= percent <= 100:
                raise Invalid(f"must be from 0% to 100%, not {describe(value)}.")
            return Portion(path, percent=percent)
        read_amount("", value)
        return Portion(path, quantity=value)

    def shape(self) -> Shape:
        portion = QUANTITY_SHAPE | Shape("a percentage", "raw", (rf"{NUMBER_TEXT}\s*%",))
        if self.nested:
            return portion
        by_resource = MapOf(LABEL_KEY, PortionField(True)).shape()
        return portion | replace(by_resource, summary="a mapping of resource to either")


class SwitchOr(Field):
    """True, false, or a value of another field. The numbers 0 and 1 go to that field."""

    def __init__(self, finer: Field) -> None:
        self.finer = finer

    def convert(self, value: Any, path: str, problems: Problems) -> Any:
        switch = None if trimmed(str(value)).isdigit() else as_boolean(value)
        return self.finer.convert(value, path, problems) if switch is None else switch

    def shape(self) -> Shape:
        switch = Boolean().shape()
        words = tuple(f"(?![01])(?:{text})" for text in switch.texts)
        return replace(switch, numbers=(), texts=words) | self.finer.shape()


class PerPool(MapOf):
    def convert(self, value: Any, path: str, problems: Problems) -> dict[str, Any]:
        if not isinstance(as_structure(value), dict):
            raise Invalid(f"must name the pool, as in {{h100: 8}}, not {describe(value)}. {colon_hint(value)}".strip())
        return super().convert(value, path, problems)

    def shape(self) -> Shape:
        return replace(super().shape(), summary=f"a mapping of pool to {self.value.shape().summary}")


class BorrowWeight(Number):
    def convert(self, value: Any, path: str, problems: Problems) -> Fraction:
        weight = Fraction(super().convert(value, path, problems))
        if (weight * 1000).denominator != 1:
            raise Invalid(f"{describe(value)} has more than three decimals.")
        return weight
