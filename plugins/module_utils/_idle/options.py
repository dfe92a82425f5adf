"""The options of `idle_gpu_info`: how to reach Prometheus, and what counts as idle."""

from __future__ import annotations

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from .._inventory.fields import Field, Invalid, ListOf, Number, trimmed
from .._inventory.kubernetes_fields import DNS_LABEL
from .._inventory.playbook_variables import IDLE_DURATION
from .._inventory.problems import Problems
from .._metrics.access import ACCESS_FIELDS, Access, read_access


@dataclass(frozen=True)
class Options(Access):
    # In seconds.
    window: int = 3600
    min_age: int = 1800
    threshold: Fraction = Fraction(5)
    namespaces: list[str] = field(default_factory=list)


class _Percent(Field):
    def convert(self, value: Any, path: str, problems: Problems) -> Fraction:
        percent = Number(0, 100, whole=False).convert(trimmed(str(value)).removesuffix("%"), path, problems)
        if not percent:
            raise Invalid("must be above 0, as no GPU is used less than that.")
        return Fraction(percent)


_OWN_FIELDS: dict[str, Field] = {
    "window": IDLE_DURATION,
    "min_age": IDLE_DURATION,
    "threshold": _Percent(),
    "namespaces": ListOf(DNS_LABEL, words=True),
}
FIELDS = {**ACCESS_FIELDS, **_OWN_FIELDS}
# The variable that each option defaults to.
VARIABLE_OF = {name: f"gpufleet_{name if name.startswith('prometheus_') else f'idle_{name}'}" for name in FIELDS}


def read_options(given: dict[str, Any], problems: Problems) -> Options:
    """Return the validated options, or raise one Failure that holds every error."""
    access = read_access(given, problems, "the GPU exporters")
    values = {name: reader.read(given.get(name), VARIABLE_OF[name], problems) for name, reader in _OWN_FIELDS.items()}
    problems.raise_errors()
    return Options(**vars(access), **{name: value for name, value in values.items() if value is not None})
