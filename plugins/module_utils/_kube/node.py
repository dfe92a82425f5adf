"""The part of a Node that planning needs, so that a large fleet stays small in memory."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .names import DEVICES_DOWN_ANNOTATION, HOSTNAME_LABEL, TOKENS
from .objects import condition, dig
from .pod_spec import without_tokens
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
    # When `ready` last changed, and when it was cordoned and got DEVICES_DOWN_ANNOTATION. Empty if that is unknown.
    ready_changed: str = ""
    cordoned_at: str = ""
    devices_down_at: str = ""
    # Tokens are no hardware, so `capacity` and `allocatable` leave them out.
    has_tokens: bool = False

    @property
    def hostname(self) -> str:
        """The name by which Kueue pins pods to it."""
        return self.labels.get(HOSTNAME_LABEL, self.name)

    @classmethod
    def from_object(cls, obj: dict[str, Any]) -> Node:
        metadata, spec, status = obj["metadata"], obj.get("spec") or {}, obj.get("status") or {}
        annotations = metadata.get("annotations") or {}
        ready, cordoned = condition(obj, "Ready"), bool(spec.get("unschedulable"))
        is_marked = DEVICES_DOWN_ANNOTATION in annotations
        capacity, allocatable = (amounts(status.get(section)) for section in ("capacity", "allocatable"))
        return cls(
            name=metadata["name"],
            labels=metadata.get("labels") or {},
            annotations={key: value for key, value in annotations.items() if key.startswith("gpufleet/")},
            taints=spec.get("taints") or [],
            capacity=without_tokens(capacity),
            allocatable=without_tokens(allocatable),
            ready=ready.get("status") == "True",
            cordoned=cordoned,
            ready_changed=ready.get("lastTransitionTime") or "",
            cordoned_at=_written_at(metadata, "spec", "unschedulable") if cordoned else "",
            devices_down_at=_written_at(metadata, "metadata", "annotations", DEVICES_DOWN_ANNOTATION)
            if is_marked
            else "",
            has_tokens=bool(allocatable.get(TOKENS[0])),
        )


def _written_at(metadata: dict[str, Any], *path: str) -> str:
    """Return the time of the last write by a field's manager. The field has been set for at least that long."""
    fields = [f"f:{name}" for name in path]
    entries = (each for each in metadata.get("managedFields") or [] if dig(each, "fieldsV1", *fields) is not None)
    return min((each.get("time") or "" for each in entries), default="")
