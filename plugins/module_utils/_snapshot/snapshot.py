"""A cluster as one run read it."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._core.kinds import KNOWN_KINDS, Kind
from .._core.kueue_api import KueueApi
from .._core.node import Node
from .._core.objects import Obj, Objects
from .._core.version import Version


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
    daemon_sets: list[Obj] = field(default_factory=list)
    # Every namespace, LimitRange, ServiceAccount, Kueue CRD and queueing object (as v1beta2). Else only ours.
    objects: Objects = field(default_factory=Objects)
    api: KueueApi = field(default_factory=KueueApi)
    kueue: Installation | None = None
    # Kinds that only a custom manifest brings.
    other_kinds: dict[str, Kind] = field(default_factory=dict)

    @property
    def kinds(self) -> dict[str, Kind]:
        return {**KNOWN_KINDS, **self.other_kinds, **self.api.kinds}

    def serves(self, kind: Kind) -> bool:
        group, _, version = kind.api_version.rpartition("/")
        return not group or version in self.groups.get(group, [])
