"""A cluster as one run read it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from .._kube.kinds import KNOWN_KINDS, KindInfo
from .._kube.kueue_api import KueueApi
from .._kube.node import Node
from .._kube.objects import Obj, Objects
from .._kube.version import Version

if TYPE_CHECKING:
    from .workers import Worker


@dataclass
class Installation:
    """The Kueue controller that the cluster has, whoever installed it."""

    deployment: Obj
    version: Version | None
    # None when it cannot be found or read.
    config: Obj | None


@dataclass
class Snapshot:
    kubernetes: tuple[int, int] = (1, 34)
    # API group: its served versions, the preferred one first.
    groups: dict[str, list[str]] = field(default_factory=dict)
    nodes: list[Node] = field(default_factory=list)
    resource_slices: list[Obj] = field(default_factory=list)
    # None if they may not be listed.
    device_classes: list[Obj] | None = field(default_factory=list)
    daemon_sets: list[Obj] = field(default_factory=list)
    # Every namespace, LimitRange, ServiceAccount, Kueue CRD and queueing object (as v1beta2). Of other kinds, only
    # ours.
    objects: Objects = field(default_factory=Objects)
    api: KueueApi = field(default_factory=KueueApi)
    kueue: Installation | None = None
    # Kinds that only a stage, a custom manifest or a cloud provider brings, by their key.
    other_kinds: dict[str, KindInfo] = field(default_factory=dict)
    # The keys of the other kinds that were listed in full, not only our objects.
    listed_whole: set[str] = field(default_factory=set)
    # On a MultiKueue manager.
    workers: list[Worker] = field(default_factory=list)
    # What the stages need in Kueue's Configuration because of what the cluster has.
    needed_config: Obj = field(default_factory=dict)
    # Kinds that turned out to have no CRD, although others of their group have.
    unserved: set[str] = field(default_factory=set)

    @property
    def kinds(self) -> dict[str, KindInfo]:
        return {**KNOWN_KINDS, **self.other_kinds, **self.api.kinds}

    def serves(self, kind: KindInfo) -> bool:
        return not kind.group or (kind.version in self.groups.get(kind.group, []) and kind.key not in self.unserved)

    def has_crd(self, kind: KindInfo) -> bool:
        """Tell whether a kind that was listed whole exists. Its group alone may be served for other kinds."""
        return self.serves(kind) and kind.key in self.listed_whole
