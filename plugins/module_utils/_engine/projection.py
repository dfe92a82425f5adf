"""Predicts what a server-side apply would change, without sending even a dry run.

A live object holds much that we never wrote: defaults, status, other people's fields. Its managedFields say which
lists and maps merge, and which fields are ours.
"""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from .._kube import quantity
from .._kube.names import APPLIED_ANNOTATION, FIELD_MANAGER
from .._kube.objects import Obj, annotations_of, digest, with_metadata

_QUANTITIES = frozenset(("nominalQuota", "borrowingLimit", "lendingLimit", "weight"))
_QUANTITY_MAPS = frozenset(("limits", "requests", "hard", "default", "defaultRequest", "max", "min"))
# A CRD has a status subresource if these keys are there, even when they are empty.
_SWITCHES = ("subresources", "status")
# An empty selector selects everything, and a missing one nothing.
_EMPTY_IS_NOT_MISSING = frozenset(("namespaceSelector", *_SWITCHES))
# What the server adds inside values that are replaced whole.
_DEFAULTS = {
    "apiGroup": "rbac.authorization.k8s.io",
    "apiVersion": "v1",
    "matchPolicy": "Equivalent",
    "operator": "Equal",
    "scope": "*",
}
_MISSING: Any = object()


@dataclass(frozen=True, slots=True)
class _Owners:
    """The managedFields at one path in an object."""

    ours: Obj | None
    others: list[Obj]
    # Whether we last applied this very object, so that only the server can have changed a field that we still own.
    unchanged: bool

    def at(self, key: str) -> _Owners:
        ours = None if self.ours is None else self.ours.get(key)
        return _Owners(ours, [fields[key] for fields in self.others if key in fields], self.unchanged)

    def children(self) -> list[str]:
        return [key for fields in (self.ours or {}, *self.others) for key in fields if key != "."]

    def is_replaced_whole(self) -> bool:
        return (self.ours is not None or bool(self.others)) and not self.children()


def to_apply(desired: Obj) -> Obj:
    return with_metadata(desired, "annotations", {APPLIED_ANNOTATION: digest(desired)})


def project(live: Obj, desired: Obj) -> Obj:
    """Return `desired`, except where applying it would change `live`: there, return what is live."""
    ours, others = None, []
    for entry in live["metadata"].get("managedFields") or []:
        if entry.get("manager") == FIELD_MANAGER and entry.get("operation") == "Apply" and not entry.get("subresource"):
            ours = entry.get("fieldsV1")
        else:
            others.append(entry.get("fieldsV1") or {})
    annotations = dict(annotations_of(live))
    unchanged = annotations.pop(APPLIED_ANNOTATION, None) == digest(desired)
    live = {**live, "metadata": {**live["metadata"], "annotations": annotations}}
    return _project_map(live, desired, _Owners(ours, others, unchanged), "")


def _project(live: Any, wanted: Any, owners: _Owners, key: str, parent: str) -> Any:
    if isinstance(wanted, dict) and isinstance(live, dict) and not owners.is_replaced_whole():
        return _project_map(live, wanted, owners, key)
    if isinstance(wanted, list) and isinstance(live, list) and any(c.startswith("k:") for c in owners.children()):
        return _project_list(live, wanted, owners, key)
    if live == wanted or (owners.unchanged and owners.ours is not None):
        return wanted
    return _normalized(live, wanted, key, parent)


def _project_map(live: Obj, wanted: Obj, owners: _Owners, parent: str) -> Obj:
    seen = {}
    for key, value in wanted.items():
        if key in live:
            seen[key] = _project(live[key], value, owners.at(f"f:{key}"), key, parent)
        elif _is_as_good_as_missing(key, value):
            seen[key] = value
    for field in owners.ours or {}:
        key = field[2:]
        if field.startswith("f:") and key in live and key not in wanted:
            dropped = _owned_only_by_us(live[key], owners.at(field), key)
            if dropped is not _MISSING:
                seen[key] = dropped
    return seen


def _project_list(live: list[Obj], wanted: list[Obj], owners: _Owners, parent: str) -> list[Obj]:
    """Project a list whose items merge by key, leaving out the items that only other field managers own."""
    keyed = {field: json.loads(field[2:]) for field in owners.children() if field.startswith("k:")}
    key_names = next(iter(keyed.values())).keys()
    unmatched = list(live)

    def owners_of(item: Obj) -> _Owners:
        fields = (field for field, key in keyed.items() if all(item.get(name) == value for name, value in key.items()))
        return owners.at(next(fields, ""))

    seen = []
    for item in wanted:
        match = next(
            (x for x in unmatched if all(x.get(name) == item[name] for name in key_names if name in item)), None
        )
        if match is not None:
            unmatched.remove(match)
            seen.append(_project_map(match, item, owners_of(match), parent))
    return seen + [item for item in unmatched if owners_of(item).ours is not None]


def _owned_only_by_us(live: Any, owners: _Owners, key: str) -> Any:
    """Return the part of a field that the server removes when we stop applying it, or _MISSING."""
    if not owners.children():
        return _MISSING if owners.others or _is_as_good_as_missing(key, live) else live
    if isinstance(live, dict):
        return _project_map(live, {}, owners, key) or _MISSING
    if isinstance(live, list) and any(child.startswith("k:") for child in owners.children()):
        return _project_list(live, [], owners, key) or _MISSING
    return live


def _normalized(live: Any, wanted: Any, key: str, parent: str) -> Any:
    """Return an atomic live value, written as in `wanted` wherever the two mean the same."""
    if isinstance(live, dict) and isinstance(wanted, dict):
        seen = {
            name: _normalized(live[name], value, name, key) if name in live else value
            for name, value in wanted.items()
            if name in live or _is_as_good_as_missing(name, value)
        }
        added = {name: value for name, value in live.items() if name not in wanted and not _is_filler(name, value)}
        return seen | {name: value for name, value in added.items() if _DEFAULTS.get(name) != value}
    if isinstance(live, list) and isinstance(wanted, list):
        return [_normalized(item, wanted[i], key, parent) if i < len(wanted) else item for i, item in enumerate(live)]
    if key in _QUANTITIES or parent in _QUANTITY_MAPS:
        try:
            return wanted if quantity.parse(live) == quantity.parse(wanted) else live
        except ValueError:
            return live
    return live


def _is_as_good_as_missing(key: str, value: Any) -> bool:
    return value is None or (value in ("", [], {}) and key not in _EMPTY_IS_NOT_MISSING)


def _is_filler(key: str, value: Any) -> bool:
    """Tell whether a field that we never wrote is one that the server adds empty."""
    return value in (None, "", [], {}) and key not in _SWITCHES
