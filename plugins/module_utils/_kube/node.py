"""The part of a Node that planning needs, so that a large fleet stays small in memory."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .quantity import Amounts, amounts


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    labels: dict[str, str] = field(default_factory=dict)
    # Only this collection's own annotations.
    annotations: dict[str, str] = field(default_factory=dict)
    taints: list[dict[str, Any]] = field(default_factory=list)
    capacity: Amounts = field(default_factory=dict)
    allocatable: Amounts = field(default_factory=dict)
    ready: bool = True
    cordoned: bool = False

    @classmethod
    def from_object(cls, obj: dict[str, Any]) -> Node:
        metadata, spec, status = obj["metadata"], obj.get("spec") or {}, obj.get("status") or {}
        annotations = metadata.get("annotations") or {}
        return cls(
            name=metadata["name"],
            labels=metadata.get("labels") or {},
            annotations={key: value for key, value in annotations.items() if key.startswith("gpufleet/")},
            taints=spec.get("taints") or [],
            capacity=amounts(status.get("capacity")),
            allocatable=amounts(status.get("allocatable")),
            ready=any(c.get("type") == "Ready" and c.get("status") == "True" for c in status.get("conditions") or []),
            cordoned=bool(spec.get("unschedulable")),
        )
