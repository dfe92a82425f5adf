"""What a stage wants the cluster to hold."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from .._inventory.problems import Risk
from .._kube.objects import Obj, Objects, Ref, stage_of
from .._model.division import Division
from .._model.patches import MetadataPatch


@dataclass
class Desired:
    objects: list[Obj] = field(default_factory=list)
    patches: list[MetadataPatch] = field(default_factory=list)
    # Patches that take something out of management. They are written after the stage's objects are pruned.
    unmanage: list[MetadataPatch] = field(default_factory=list)
    # Live objects that are to be deleted.
    pruned: list[Obj] = field(default_factory=list)
    # Objects that Helm creates or deletes in this stage's steps, and that later stages plan by.
    arriving: list[Obj] = field(default_factory=list)
    leaving: list[Obj] = field(default_factory=list)
    # Objects that only the server can validate, each with the path of the variable that it comes from.
    dry_run: dict[Ref, str] = field(default_factory=dict)
    # How the pools were divided between the teams, by pool.
    divisions: dict[str, Division] = field(default_factory=dict)
    # If a reservation begins or ends with this run: the cluster's objects as the stage would leave them without that.
    before_boundary: Objects | None = None
    risks: list[Risk] = field(default_factory=list)
    # Further lines for the plan's summary, and further return values of the module `plan`.
    summary: list[str] = field(default_factory=list)
    results: dict[str, Any] = field(default_factory=dict)


def prunable_objects(live: Objects, desired: Iterable[Obj], stage: str) -> list[Obj]:
    """Return the objects that an earlier run of the stage made and this one does not want.

    Namespaces and CRDs are never among them.
    """
    wanted = {Ref.of(obj) for obj in desired}
    return [
        obj
        for obj in live
        if stage_of(obj) == stage
        and obj["kind"] not in ("Namespace", "CustomResourceDefinition")
        and Ref.of(obj) not in wanted
    ]
