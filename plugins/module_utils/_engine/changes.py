"""Changes, and the steps in which a stage makes them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from .._kube.kinds import Kind
from .._kube.objects import Obj, Ref


@dataclass
class Change:
    """One difference, as people see it, and the request that removes it."""

    # create, update, replace or delete. For what only follows from those: evict, suspend, drain or terminate.
    action: str
    ref: Ref
    before: Obj | None
    after: Obj | None
    # For _apply/writes.py: `op`, `path`, and what that operation needs.
    write: dict[str, Any]


@dataclass
class Stage:
    """Steps are plain data, because they travel from the module that plans to the one that applies."""

    steps: list[dict[str, Any]] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)

    def write(self, changes: Iterable[Change], shown: bool = True) -> None:
        """Add writes that may run at the same time. Those not shown only serve a change that is."""
        listed = list(changes)
        if listed:
            self.steps.append({"writes": [change.write for change in listed]})
        if shown:
            self.changes += listed

    def wait(self, check: str, what: str, **arguments: Any) -> None:
        """Add a wait by its name in _apply/waits.py. `what` completes "waiting for"."""
        self.steps.append({"wait": check, "what": what, "arguments": arguments})

    def wait_for_objects(self, check: str, what: str, kind: Kind, refs: Iterable[Ref]) -> None:
        if names := sorted([ref.namespace, ref.name] for ref in refs):
            self.wait(check, what, kind=list(kind), names=names)


def in_order(changes: Iterable[Change], order: Iterable[Iterable[str]]) -> list[list[Change]]:
    """Group changes by kind. The group "*" takes every kind that no other group names."""
    groups = [tuple(kinds) for kinds in order]
    rank = {kind: index for index, kinds in enumerate(groups) for kind in kinds}
    grouped: list[list[Change]] = [[] for _ in groups]
    for change in sorted(changes, key=lambda change: change.ref):
        grouped[rank[change.ref.kind] if change.ref.kind in rank else rank["*"]].append(change)
    return grouped
