"""How to reach Prometheus."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from .._inventory.fields import Boolean, Field, Invalid, ListOf, MapOf, Number, Text, is_empty, trimmed
from .._inventory.problems import Problems


@dataclass(frozen=True)
class Access:
    """One attribute for each variable, without its prefix `gpufleet_`."""

    prometheus_url: str = ""
    prometheus_token: str = field(default="", repr=False)
    prometheus_username: str = ""
    prometheus_password: str = field(default="", repr=False)
    prometheus_tenant: str = ""
    prometheus_ca_cert: str | None = None
    prometheus_validate_certs: bool = True
    prometheus_labels: dict[str, str] = field(default_factory=dict)
    prometheus_metric_prefixes: list[str] = field(default_factory=list)
    prometheus_timeout: int = 60


class _Address(Field):
    """A Prometheus URL. No message repeats the value, which may hold a password."""

    def convert(self, value: Any, path: str, problems: Problems) -> str:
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
    def convert(self, value: Any, path: str, problems: Problems) -> str:
        token = trimmed(str(value)).removeprefix("Bearer ")
        if not re.fullmatch(r"[!-~]+", token):
            raise Invalid("holds a space, a line break or a character outside ASCII, which no token does.")
        return token


class _Password(Field):
    def convert(self, value: Any, path: str, problems: Problems) -> str:
        if not isinstance(value, str):
            raise Invalid("YAML did not read this as text. Put it in quotes.")
        return value


def _bad_tenant(text: str) -> str | None:
    return None if re.fullmatch("[!-~]+", text) else "is no tenant's id, which is one word in ASCII."


def _bad_name(text: str) -> str | None:
    valid = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", text)
    return None if valid else "is not valid in Prometheus: use letters, digits and '_'."


ACCESS_FIELDS: dict[str, Field] = {
    "prometheus_url": _Address(),
    "prometheus_token": _Token(),
    "prometheus_username": Text(),
    "prometheus_password": _Password(),
    "prometheus_tenant": Text(_bad_tenant),
    "prometheus_ca_cert": Text(),
    "prometheus_validate_certs": Boolean(),
    "prometheus_labels": MapOf(Text(_bad_name), Text()),
    "prometheus_metric_prefixes": ListOf(Text(lambda text: _bad_name(text.replace(":", "_"))), words=True, most=8),
    "prometheus_timeout": Number(1, 3600),
}


def read_access(given: Mapping[str, Any], problems: Problems, scraped: str = "Kueue") -> Access:
    values = {
        name: reader.read(given.get(name), f"gpufleet_{name}", problems) for name, reader in ACCESS_FIELDS.items()
    }
    access = Access(**{name: value for name, value in values.items() if value is not None})
    if is_empty(given.get("prometheus_url")):
        problems.error("gpufleet_prometheus_url", f"is required: the Prometheus that scrapes {scraped}.")
    if access.prometheus_token and access.prometheus_username:
        problems.error("gpufleet_prometheus_token", "cannot be used with gpufleet_prometheus_username. Keep one.")
    if access.prometheus_password and not access.prometheus_username:
        problems.error("gpufleet_prometheus_username", "is required with a password.")
    return access
