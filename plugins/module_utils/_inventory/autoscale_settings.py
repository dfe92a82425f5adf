"""What the inventory says of KAI, autoscalers and overlays, after validation."""

from __future__ import annotations

from dataclasses import dataclass, field
from decimal import Decimal

from .._kube.objects import Obj
from .._kube.quantity import Amounts

EVERY_POOL = "all"


@dataclass(frozen=True)
class KaiConfig:
    """None leaves a setting at KAI's default, or as an existing installation has it."""

    namespace: str | None = None
    replicas: int | None = None
    scheduler_name: str | None = None
    pool_label: str | None = None
    queue_label: str | None = None
    json_logs: bool | None = None
    service_annotations: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Shard:
    placement: dict[str, str] = field(default_factory=dict)
    queue_depth: dict[str, int] = field(default_factory=dict)
    min_runtime: dict[str, str] = field(default_factory=dict)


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
    place: str = ""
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


@dataclass(frozen=True)
class NodeOverlay:
    name: str
    pools: list[str]
    place: str = ""
    requirements: list[Obj] = field(default_factory=list)
    weight: int | None = None
    price: Decimal | None = None
    price_adjustment: str | None = None
    capacity: Amounts = field(default_factory=dict)

    @property
    def reaches_every_pool(self) -> bool:
        return self.pools == [EVERY_POOL]
