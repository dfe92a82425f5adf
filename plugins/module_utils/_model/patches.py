"""Labels, annotations and taints on nodes and namespaces, and the record of which of them are ours."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from .._kube.names import OWNED_ANNOTATION
from .._kube.objects import Obj, Ref, compact_json

T = TypeVar("T")


@dataclass(frozen=True)
class MetadataPatch:
    """Labels, annotations and taints on a node or namespace, which is never ours as a whole. None removes a key."""

    ref: Ref
    labels: Mapping[str, str | None] = field(default_factory=dict)
    annotations: Mapping[str, str | None] = field(default_factory=dict)
    # By taint_id.
    taints: Mapping[str, Obj | None] = field(default_factory=dict)
    # Whether a missing namespace is created.
    create: bool = False


def taint_id(taint: Obj) -> str:
    return f"{taint['key']}:{taint['effect']}"


def overlaid(current: Mapping[str, T], changes: Mapping[str, T | None]) -> dict[str, T]:
    return {key: value for key, value in {**current, **changes}.items() if value is not None}


def with_taints(taints: list[Obj], changes: Mapping[str, Obj | None]) -> list[Obj]:
    return list(overlaid({taint_id(taint): taint for taint in taints}, changes).values())


def owned_keys(annotations: Mapping[str, str], section: str) -> list[str]:
    """Return the keys of the `labels` or `taints` that we added. An invalid record counts as empty."""
    try:
        keys: Any = json.loads(annotations[OWNED_ANNOTATION])[section]
    except (KeyError, ValueError, TypeError):
        return []
    return [key for key in keys if isinstance(key, str)] if isinstance(keys, list) else []


def owned_record(labels: Iterable[str], taints: Iterable[str] = ()) -> dict[str, str | None]:
    record = {section: keys for section, keys in (("labels", sorted(labels)), ("taints", sorted(taints))) if keys}
    return {OWNED_ANNOTATION: compact_json(record) if record else None}


def is_our_key(key: str) -> bool:
    return key.startswith("gpufleet/") or ".gpufleet/" in key
