"""Kubernetes objects as plain dictionaries."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

from .kinds import CRD, KindInfo, kind_info, kind_key
from .names import MANAGED_BY, MANAGED_BY_LABEL, STAGE_LABEL

Obj = dict[str, Any]


class Ref(NamedTuple):
    # As kind_key spells it.
    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, obj: Obj) -> Ref:
        return cls(kind_of(obj), obj["metadata"].get("namespace") or "", obj["metadata"]["name"])

    @property
    def bare_kind(self) -> str:
        return self.kind.partition(".")[0]

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"


class Objects:
    """A collection of objects that never changes, by reference and by kind."""

    def __init__(self, objects: Iterable[Obj] = ()) -> None:
        self._by_kind: dict[str, dict[Ref, Obj]] = {}
        for obj in objects:
            ref = Ref.of(obj)
            self._by_kind.setdefault(ref.kind, {})[ref] = obj

    def changed(self, added: Iterable[Obj], removed: Iterable[Obj] = ()) -> Objects:
        """Return a copy with some objects added or replaced, and others left out."""
        new, gone, copy = Objects(added)._by_kind, Objects(removed)._by_kind, Objects()
        copy._by_kind = dict(self._by_kind)
        for kind in {**gone, **new}:
            kept = {ref: obj for ref, obj in self._by_kind.get(kind, {}).items() if ref not in gone.get(kind, ())}
            copy._by_kind[kind] = kept | new.get(kind, {})
        return copy

    def get(self, ref: Ref) -> Obj | None:
        return self._by_kind.get(ref.kind, {}).get(ref)

    def of(self, kind: str) -> list[Obj]:
        return list(self._by_kind.get(kind, {}).values())

    def names(self, kind: str) -> set[str]:
        return {ref.name for ref in self._by_kind.get(kind, {})}

    def __contains__(self, ref: Ref) -> bool:
        return self.get(ref) is not None

    def __iter__(self) -> Iterator[Obj]:
        return (obj for objects in self._by_kind.values() for obj in objects.values())


def kind_of(obj: Obj) -> str:
    """Return the key of the kind of an object, or of an owner reference."""
    return kind_key(obj.get("apiVersion"), obj["kind"])


def new_object(kind: str | KindInfo, name: str, namespace: str = "", **fields: Any) -> Obj:
    """Build an object. Only Kubernetes' and Kueue's kinds can be given by name."""
    info = kind_info(kind) if isinstance(kind, str) else kind
    metadata = {"name": name, "namespace": namespace} if namespace else {"name": name}
    return {"apiVersion": info.api_version, "kind": info.name, "metadata": metadata, **fields}


def dig(value: Any, *keys: str) -> Any:
    """Return a nested value, or None when any level is missing."""
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def labels_of(obj: Obj) -> dict[str, str]:
    return obj["metadata"].get("labels") or {}


def annotations_of(obj: Obj) -> dict[str, str]:
    return obj["metadata"].get("annotations") or {}


def with_metadata(obj: Obj, section: str, entries: dict[str, str]) -> Obj:
    """Return a copy with more labels or annotations."""
    return {**obj, "metadata": {**obj["metadata"], section: {**(obj["metadata"].get(section) or {}), **entries}}}


def with_stage_labels(obj: Obj, stage: str) -> Obj:
    """Label an object as made by a stage of site.yml. Only objects with these labels are pruned."""
    return with_metadata(obj, "labels", {MANAGED_BY_LABEL: MANAGED_BY, STAGE_LABEL: stage})


def is_ours(obj: Obj) -> bool:
    return labels_of(obj).get(MANAGED_BY_LABEL) == MANAGED_BY


def stage_of(obj: Obj) -> str | None:
    return labels_of(obj).get(STAGE_LABEL) if is_ours(obj) else None


def is_terminating(obj: Obj) -> bool:
    return "deletionTimestamp" in obj["metadata"]


def condition(obj: Obj, condition_type: str) -> Obj:
    return next((c for c in dig(obj, "status", "conditions") or [] if c.get("type") == condition_type), {})


def new_condition(condition_type: str, reason: str, message: str) -> Obj:
    """Return a condition that is true from now."""
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return {"type": condition_type, "status": "True", "reason": reason, "message": message, "lastTransitionTime": now}


def compact_json(value: Any) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"))


def digest(value: Any) -> str:
    return hashlib.sha256(compact_json(value).encode()).hexdigest()[:16]


def merged(base: Obj, overrides: Obj) -> Obj:
    result = dict(base)
    for key, value in overrides.items():
        both_mappings = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if both_mappings else value
    return result


def differences(wanted: Obj, other: Obj, prefix: str = "") -> list[str]:
    """Return the paths of the settings in `wanted` that `other` lacks or sets otherwise."""
    paths = []
    for key, value in wanted.items():
        if isinstance(value, dict) and isinstance(other.get(key), dict):
            paths += differences(value, other[key], f"{prefix}{key}.")
        elif value is not None and value != other.get(key):
            paths.append(f"{prefix}{key}")
    return paths


def crd_ref(kind: KindInfo) -> Ref:
    return Ref(CRD, "", kind.crd_name)


def without_managed_fields(obj: Obj) -> Obj:
    obj["metadata"].pop("managedFields", None)
    return obj
