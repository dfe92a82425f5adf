"""The variables that stages share, after validation, with their defaults."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, TypeVar, cast

from .._kube.objects import Obj
from .._kube.quantity import Amounts
from .autoscale_settings import Autoscale


@dataclass(frozen=True)
class Portion:
    """Part of a pool as the user wrote it. Only the pool says which resource it counts."""

    path: str
    quantity: Any = None
    percent: Fraction | None = None
    by_resource: dict[str, Portion] = field(default_factory=dict)


@dataclass(frozen=True)
class Shard:
    placement: dict[str, str] = field(default_factory=dict)
    queue_depth: dict[str, int] = field(default_factory=dict)
    min_runtime: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class PoolSettings:
    name: str
    path: str = ""
    selector: Obj | None = None
    taint: bool = False
    taints: list[Obj] = field(default_factory=list)
    tolerate: list[str] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)
    topology: list[str] = field(default_factory=list)
    reserve: Amounts = field(default_factory=dict)
    scheduler: str = "kueue"
    shard: Shard | None = None
    autoscale: Autoscale | None = None

    @property
    def provider(self) -> str | None:
        return self.autoscale.provider if self.autoscale else None


@dataclass(frozen=True)
class Members:
    users: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    # As `name` or `namespace/name`.
    service_accounts: list[str] = field(default_factory=list)
    cluster_roles: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class NamespaceLimits:
    objects: dict[str, int] = field(default_factory=dict)
    storage: int | None = None
    default_requests: Amounts = field(default_factory=dict)


@dataclass(frozen=True)
class Team:
    name: str
    path: str = ""
    namespaces: list[str] = field(default_factory=list)
    quota: dict[str, Portion] = field(default_factory=dict)
    share: Fraction | None = None
    borrow: bool | dict[str, bool | Portion] = True
    # None is 1, and is kept apart because it needs fair sharing.
    borrow_weight: Fraction | None = None
    lend: bool | dict[str, bool | Portion] = True
    reclaim: str = "any"
    preempt_lower_priority: bool = False
    strict_order: bool = False
    default_queue: bool = False
    # None follows gpufleet_admission_mode.
    admission_mode: str | None = None
    pod_security: str | None = None
    renamed_from: str | None = None
    members: Members = field(default_factory=Members)
    limits: NamespaceLimits = field(default_factory=NamespaceLimits)

    def __post_init__(self) -> None:
        object.__setattr__(self, "namespaces", list(dict.fromkeys(self.namespaces or [self.name])))
        # Kueue holds freed GPUs for a blocked job only in a queue that cannot reclaim from every borrower.
        if self.strict_order and self.reclaim == "any":
            object.__setattr__(self, "reclaim", "lower_priority")

    @property
    def weight(self) -> Fraction:
        if self.share is not None:
            return self.share
        return Fraction(0 if self.quota else 1)


@dataclass(frozen=True)
class PriorityClass:
    name: str
    value: int
    path: str = ""
    description: str = ""


@dataclass(frozen=True)
class WrittenObject:
    name: str
    path: str = ""
    spec: Obj = field(default_factory=dict)


@dataclass(frozen=True)
class QueueNamespace:
    name: str
    path: str = ""
    local_queue: str | None = None
    spec: Obj = field(default_factory=dict)


@dataclass(frozen=True)
class WrittenQueue:
    name: str
    spec: Obj
    path: str = ""
    namespaces: list[QueueNamespace] = field(default_factory=list)


Own = TypeVar("Own")


@dataclass(frozen=True)
class Settings:
    """One attribute for each shared variable, without its prefix `gpufleet_`."""

    pools: list[PoolSettings] = field(default_factory=list)
    # False excludes no node at all.
    exclude_nodes: Obj | bool | None = None
    capacity: str = "installed"
    teams: list[Team] = field(default_factory=list)
    when_short: str = "refuse"
    strict_isolation: bool = False
    protect_running: bool = False
    priority_classes: list[PriorityClass] = field(default_factory=list)
    topologies: list[WrittenObject] = field(default_factory=list)
    resource_flavors: list[WrittenObject] = field(default_factory=list)
    cohorts: list[WrittenObject] = field(default_factory=list)
    cluster_queues: list[WrittenQueue] = field(default_factory=list)
    wait: bool = True
    wait_timeout: int = 300
    prune: bool = True
    require_plan: bool = False
    allow: list[str] = field(default_factory=list)
    # Variables with an entry that could not be read.
    # Checks that need an invalid entry are skipped, to avoid follow-on errors.
    invalid: frozenset[str] = frozenset()
    # The variables that the inventory sets, without their prefix.
    given: frozenset[str] = field(default=frozenset(), compare=False)
    # Each stage's own settings, by their class.
    of_stages: Mapping[type, Any] = field(default_factory=dict)

    def of(self, own: type[Own]) -> Own:
        return cast("Own", self.of_stages[own])

    def pools_of(self, provider: str) -> list[PoolSettings]:
        return [pool for pool in self.pools if pool.provider == provider]
