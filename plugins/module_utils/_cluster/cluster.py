"""A cluster as one run has read it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from .._kube.kinds import KNOWN_KINDS, KindInfo
from .._kube.kueue_api import KueueApi
from .._kube.names import KUEUE_NAMESPACE
from .._kube.node import Node
from .._kube.objects import Obj, Objects, Ref
from .._kube.pod_spec import BoundPod
from .._kube.quantity import Amounts
from .._kube.version import Version
from .._model.kueue import Kueue


@dataclass(frozen=True)
class Installation:
    """The Kueue controller that the cluster has, whoever installed it."""

    deployment: Obj
    version: Version | None
    # None when it cannot be found or read.
    config: Obj | None


@dataclass(frozen=True)
class Cluster:
    kubernetes: tuple[int, int] = (1, 34)
    # API group: its served versions, the preferred one first.
    groups: Mapping[str, list[str]] = field(default_factory=dict)
    nodes: Sequence[Node] = ()
    # What pods request on each node that has long been cordoned, apart from those of DaemonSets.
    held_on_cordoned: Mapping[str, Amounts] = field(default_factory=dict)
    # The pods that request devices, are on a node, and belong to no queue and no DaemonSet.
    outside_pods: Sequence[BoundPod] = ()
    resource_slices: Sequence[Obj] = ()
    # None if they may not be listed.
    device_classes: Sequence[Obj] | None = ()
    daemon_sets: Sequence[Obj] = ()
    # Every namespace, LimitRange, ServiceAccount, Kueue CRD and queueing object (as v1beta2). Of other kinds, only
    # ours.
    objects: Objects = field(default_factory=Objects)
    api: KueueApi = field(default_factory=KueueApi)
    installation: Installation | None = None
    # Kinds that only a stage, a custom manifest or a cloud provider brings, by their key.
    other_kinds: Mapping[str, KindInfo] = field(default_factory=dict)
    # The keys of the kinds that were listed in full, not only our objects.
    listed_whole: frozenset[str] = frozenset()
    # The keys of the kinds that turned out to have no CRD, although others of their group have.
    unserved: frozenset[str] = frozenset()
    # The resourceVersion of the runs' lock before anything else was read, and the settings of its last holder.
    lock_revision: str = ""
    last_settings_id: str | None = None
    read_at: datetime = field(default_factory=lambda: datetime.now(UTC))

    @property
    def kinds(self) -> dict[str, KindInfo]:
        return {**KNOWN_KINDS, **self.other_kinds, **self.api.kinds}

    @property
    def kueue(self) -> Kueue:
        """Kueue as it runs now."""
        if not (installed := self.installation):
            return Kueue(self.api)
        return Kueue(self.api, installed.version, installed.config, installed.deployment)

    @property
    def kueue_namespace(self) -> str:
        return Ref.of(self.installation.deployment).namespace if self.installation else KUEUE_NAMESPACE

    def serves(self, kind: KindInfo) -> bool:
        return not kind.group or (kind.version in self.groups.get(kind.group, []) and kind.key not in self.unserved)

    def has_crd(self, kind: KindInfo) -> bool:
        """Tell whether a kind that was listed whole exists. Its group alone may be served for other kinds."""
        return kind.key in self.listed_whole
