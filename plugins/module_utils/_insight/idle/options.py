"""What to ask, and whom."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any
from urllib.parse import urlsplit

from ..._inventory.fields import Boolean, Field, Invalid, ListOf, MapOf, Number, Text, describe, is_empty, trimmed
from ..._inventory.kubernetes_fields import DNS_LABEL
from ..._inventory.problems import Problems

_UNITS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1}


@dataclass(frozen=True)
class Options:
    prometheus_url: str = ""
    prometheus_token: str = field(default="", repr=False)
    prometheus_username: str = ""
    prometheus_password: str = field(default="", repr=False)
    prometheus_ca_cert: str | None = None
    prometheus_validate_certs: bool = True
    prometheus_labels: dict[str, str] = field(default_factory=dict)
    prometheus_metric_prefixes: list[str] = field(default_factory=list)
    prometheus_timeout: int = 60
    # In seconds.
    window: int = 3600
    min_age: int = 1800
    threshold: Fraction = Fraction(5)
    namespaces: list[str] = field(default_factory=list)


def spell_duration(seconds: int) -> str:
    return next(f"{seconds // size}{unit}" for unit, size in _UNITS.items() if seconds % size == 0)


class _Duration(Field):
    def convert(self, value: Any, place: str, problems: Problems) -> int:
        text = trimmed(str(value)).lower().replace(" ", "")
        if not re.fullmatch(r"([0-9]{1,9}(\.[0-9]{1,9})?[wdhms])+", text):
            raise Invalid(f"{describe(value)} is not a duration such as 30m, 1h30m or 7d.")
        seconds = int(sum(Fraction(number) * _UNITS[unit] for number, unit in re.findall("([0-9.]+)(.)", text)))
        if not 600 <= seconds <= 90 * _UNITS["d"]:
            raise Invalid(f"must be from 10m to 90d, not {describe(value)}.")
        return seconds


class _Percent(Field):
    def convert(self, value: Any, place: str, problems: Problems) -> Fraction:
        percent = Number(0, 100, whole=False).convert(trimmed(str(value)).removesuffix("%"), place, problems)
        if not percent:
            raise Invalid("must be above 0, as no GPU is used less than that.")
        return Fraction(percent)


class _Address(Field):
    """No message repeats the value, which may hold a password."""

    def convert(self, value: Any, place: str, problems: Problems) -> str:
        text = trimmed(str(value))
        try:
            parts = urlsplit(text)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if "@" in text:
            raise Invalid("must hold no credentials. Use gpufleet_prometheus_username and _password.")
        if not usable or not re.fullmatch(r"[!-~]+", text) or parts.query or parts.fragment:
            raise Invalid("must be an address such as https://prometheus.example.com:9090, with no query.")
        return re.sub(r"(/api/v1(/query)?|/graph)?/*$", "", text, count=1)


class _Token(Field):
    def convert(self, value: Any, place: str, problems: Problems) -> str:
        token = trimmed(str(value)).removeprefix("Bearer ")
        if not re.fullmatch(r"[!-~]+", token):
            raise Invalid("holds a space, a line break or a character outside ASCII, which no token does.")
        return token


class _Password(Field):
    def convert(self, value: Any, place: str, problems: Problems) -> str:
        if not isinstance(value, str):
            raise Invalid("YAML did not read this as text. Put it in quotes.")
        return value


def _bad_name(text: str) -> str | None:
    valid = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", text)
    return None if valid else "is not valid in Prometheus: use letters, digits and '_'."


FIELDS: dict[str, Field] = {
    "prometheus_url": _Address(),
    "prometheus_token": _Token(),
    "prometheus_username": Text(),
    "prometheus_password": _Password(),
    "prometheus_ca_cert": Text(),
    "prometheus_validate_certs": Boolean(),
    "prometheus_labels": MapOf(Text(_bad_name), Text()),
    "prometheus_metric_prefixes": ListOf(Text(lambda text: _bad_name(text.replace(":", "_"))), words=True, most=8),
    "prometheus_timeout": Number(1, 3600),
    "window": _Duration(),
    "min_age": _Duration(),
    "threshold": _Percent(),
    "namespaces": ListOf(DNS_LABEL, words=True),
}
# The variable that each option defaults to.
VARIABLE_OF = {name: f"gpufleet_{name if name.startswith('prometheus_') else f'idle_{name}'}" for name in FIELDS}


def read_options(given: dict[str, Any], problems: Problems) -> Options:
    """Raises one Failure that holds every error."""
    values = {name: reader.read(given.get(name), VARIABLE_OF[name], problems) for name, reader in FIELDS.items()}
    options = Options(**{name: value for name, value in values.items() if value is not None})
    if is_empty(given.get("prometheus_url")):
        problems.error("gpufleet_prometheus_url", "is required: the Prometheus that scrapes the GPU exporters.")
    if options.prometheus_token and options.prometheus_username:
        problems.error("gpufleet_prometheus_token", "cannot be used with gpufleet_prometheus_username. Keep one.")
    if options.prometheus_password and not options.prometheus_username:
        problems.error("gpufleet_prometheus_username", "is required with a password.")
    problems.raise_errors()
    return options
