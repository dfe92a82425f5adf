"""What the inventory says of an autoscaled pool, after validation."""

from __future__ import annotations

from dataclasses import dataclass, field
from decimal import Decimal

from .._kube.objects import Obj
from .._kube.quantity import Amounts


@dataclass(frozen=True)
class InstanceType:
    name: str
    labels: dict[str, str] = field(default_factory=dict)
    zones: list[str] = field(default_factory=list)
    # By capacity type.
    prices: dict[str, Decimal] = field(default_factory=dict)


@dataclass(frozen=True)
class Exostellar:
    # The spec of the ExoNodeClass.
    node_class: Obj
    workload_optimizer: bool
    infrastructure_optimizer: bool
    resources: Obj = field(default_factory=dict)
    namespace: str | None = None


@dataclass(frozen=True)
class Autoscale:
    provider: str
    max_nodes: int
    node: Amounts
    path: str = ""
    node_class: Obj | None = None
    instance_types: list[InstanceType] = field(default_factory=list)
    requirements: list[Obj] = field(default_factory=list)
    startup_taints: list[Obj] = field(default_factory=list)
    annotations: dict[str, str] = field(default_factory=dict)
    expire_after: str | None = None
    termination_grace_period: str | None = None
    disruption: Obj = field(default_factory=dict)
    weight: int | None = None
    exostellar: Exostellar | None = None
