"""Readers for options that only the per-object modules have."""

from __future__ import annotations

import re
from typing import Any

from .._inventory.fields import Choice, Field, Invalid, ListOf, Number, Option, Record, as_structure, trimmed
from .._inventory.kubernetes_fields import DNS_LABEL, LABEL_KEY, LABEL_VALUE, Selector, read_amount
from .._inventory.problems import Problems
from .._kube.objects import Obj
from .._model.namespaces import selector_of

_KUBECTL_TAINT = re.compile(r"(?P<key>[^=:]+)(?:=(?P<value>[^:]*))?(?::(?P<effect>.+))?")


class Word(Choice):
    """One of Kueue's CamelCase words, also in snake_case."""

    def convert(self, value: Any, path: str, problems: Problems) -> str:
        return super().convert(re.sub(r"[-_ ]", "", value) if isinstance(value, str) else value, path, problems)


class Weight(Field):
    def convert(self, value: Any, path: str, problems: Problems) -> str:
        read_amount("", value)
        return trimmed(str(value)).replace(" ", "")


class Namespaces(Field):
    """Names, read into the selector that picks them."""

    def convert(self, value: Any, path: str, problems: Problems) -> Obj:
        errors = len(problems.errors)
        names = ListOf(DNS_LABEL, words=True).convert(value, path, problems)
        if not names and len(problems.errors) == errors:
            raise Invalid("is an empty list, so the queue would admit nothing. To pause it, use stop_policy.")
        return selector_of(names)


class NamespaceSelector(Selector):
    def convert(self, value: Any, path: str, problems: Problems) -> Obj:
        # To Kueue an empty selector is every namespace, and a missing one none.
        return super().convert(value, path, problems) or {}


class Fields(Record):
    """A mapping whose keys, in snake_case or Kubernetes' camelCase, are read into the latter."""

    def convert(self, value: Any, path: str, problems: Problems) -> Any:
        given = as_structure(value)
        if isinstance(given, dict):
            snake_case = {_camel_case(key): key for key in self.options}
            given = {key if snake_case.get(key) in given else snake_case.get(key, key): v for key, v in given.items()}
        read = super().convert(given, path, problems)
        return read and {_camel_case(key): item for key, item in read.items()}


def _camel_case(key: str) -> str:
    return re.sub(r"_(.)", lambda match: match[1].upper(), key)


def _from_kubectl(value: Any) -> Any:
    """Convert kubectl's `key=value:effect` to a mapping. Return any other value as it is."""
    given = as_structure(value)
    match = _KUBECTL_TAINT.fullmatch(trimmed(given)) if isinstance(given, str) else None
    return {key: part for key, part in match.groupdict().items() if part is not None} if match else given


_TAINT_KEYS = {
    "key": Option(LABEL_KEY, "The taint's key."),
    "value": Option(LABEL_VALUE, "Its value."),
    "effect": Option(Word(("NoSchedule", "PreferNoSchedule", "NoExecute")), "Its effect."),
}


class Taint(Field):
    _FIELDS = Fields({**_TAINT_KEYS, "key": Option(LABEL_KEY, "The taint's key.", required=True)})

    def convert(self, value: Any, path: str, problems: Problems) -> Obj | None:
        taint = self._FIELDS.convert(_from_kubectl(value), path, problems)
        return {**taint, "effect": taint.get("effect", "NoSchedule")} if taint else None


class Toleration(Field):
    _FIELDS = Fields(
        {
            **_TAINT_KEYS,
            "operator": Option(Word(("Equal", "Exists")), "How the value is compared."),
            "toleration_seconds": Option(Number(0, 2**63 - 1), "How long NoExecute is tolerated."),
        }
    )

    def convert(self, value: Any, path: str, problems: Problems) -> Any:
        given = _from_kubectl(value)
        if isinstance(as_structure(value), str) and isinstance(given, dict) and "value" not in given:
            given["operator"] = "Exists"
        return self._FIELDS.convert(given, path, problems)


class Levels(Field):
    def convert(self, value: Any, path: str, problems: Problems) -> list[Obj]:
        level = Fields({"node_label": Option(LABEL_KEY, "The label.", required=True)}, shorthand="node_label")
        return ListOf(level, words=True).convert(value, path, problems)
