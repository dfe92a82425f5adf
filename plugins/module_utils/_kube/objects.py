"""Kubernetes objects as plain dictionaries."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from .kinds import KNOWN_KINDS, KUEUE_GROUP
from .names import MANAGED_BY, MANAGED_BY_LABEL, STAGE_LABEL

Obj = dict[str, Any]


class Ref(NamedTuple):
    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, obj: Obj) -> Ref:
        return cls(obj["kind"], obj["metadata"].get("namespace") or "", obj["metadata"]["name"])

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"


class Objects:
    """Objects by reference, with a quick way to all of one kind."""

    def __init__(self, objects: Iterable[Obj] = ()) -> None:
        self._by_kind: dict[str, dict[Ref, Obj]] = {}
        self.add(objects)

    def add(self, objects: Iterable[Obj]) -> None:
        for obj in objects:
            self._by_kind.setdefault(obj["kind"], {})[Ref.of(obj)] = obj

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


def new_object(kind: str, name: str, namespace: str = "", **fields: Any) -> Obj:
    """Build an object. Kueue's kinds are always planned in their v1beta2 form."""
    api_version = KNOWN_KINDS[kind].api_version if kind in KNOWN_KINDS else f"{KUEUE_GROUP}/v1beta2"
    metadata = {"name": name, "namespace": namespace} if namespace else {"name": name}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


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


def stamped(obj: Obj, stage: str) -> Obj:
    """Label an object as made by a stage of site.yml, which alone allows pruning it."""
    return with_metadata(obj, "labels", {MANAGED_BY_LABEL: MANAGED_BY, STAGE_LABEL: stage})


def is_ours(obj: Obj) -> bool:
    return labels_of(obj).get(MANAGED_BY_LABEL) == MANAGED_BY


def stage_of(obj: Obj) -> str | None:
    return labels_of(obj).get(STAGE_LABEL) if is_ours(obj) else None


def is_terminating(obj: Obj) -> bool:
    return "deletionTimestamp" in obj["metadata"]


def condition(obj: Obj, condition_type: str) -> Obj:
    return next((c for c in dig(obj, "status", "conditions") or [] if c.get("type") == condition_type), {})


def compact_json(value: Any) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"))


def digest(value: Any) -> str:
    return hashlib.sha256(compact_json(value).encode()).hexdigest()[:16]
