"""A cluster as one run read it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from .._kube.kinds import KNOWN_KINDS, Kind
from .._kube.kueue_api import KueueApi
from .._kube.node import Node
from .._kube.objects import Obj, Objects, Ref
from .._kube.version import Version

if TYPE_CHECKING:
    from .._kube.helm.history import HelmHistory
    from .._stages.kai.release import KaiRelease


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
    # Kinds that only a custom manifest, a cloud provider or Exostellar brings.
    other_kinds: dict[str, Kind] = field(default_factory=dict)
    # Those of the neighbours' kinds of which `objects` holds all.
    listed_whole: set[str] = field(default_factory=set)
    # What was looked for, and is known not to exist.
    missing: set[Ref] = field(default_factory=set)
    # Karpenter's Deployment, for its feature gates.
    karpenter: Obj | None = None
    kai_operator: Obj | None = None
    kai_services: list[Obj] = field(default_factory=list)
    # Where this run may install or remove KAI with Helm: its records, what they list, and the chart.
    kai_history: HelmHistory | None = None
    kai_recorded: list[Ref] = field(default_factory=list)
    kai_release: KaiRelease | None = None

    @property
    def kinds(self) -> dict[str, Kind]:
        return {**KNOWN_KINDS, **self.other_kinds, **self.api.kinds}

    def serves(self, kind: Kind) -> bool:
        group, _, version = kind.api_version.rpartition("/")
        return not group or version in self.groups.get(group, [])
