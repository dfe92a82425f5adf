"""The variables that stages share, after validation, with their defaults."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from fractions import Fraction
from functools import cached_property
from typing import Any, TypeVar, cast

from .._kube.objects import Obj
from .._kube.quantity import Amounts
from .autoscale_settings import Autoscale
from .budgets import Budget
from .schedule import Schedule
from .workload_defaults import MultiNode, WorkloadDefaults

# Stands in messages for the team that an inventory without any gets.
DEFAULT_TEAM_PATH = "The default team"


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
    access: str = "jobs"


@dataclass(frozen=True)
class NamespaceLimits:
    objects: dict[str, int] = field(default_factory=dict)
    storage: int | None = None
    default_requests: Amounts = field(default_factory=dict)


@dataclass(frozen=True)
class Owner:
    """Whatever is owed a part of each pool: a department, a team, or one of a team's queues."""

    name: str
    path: str = ""
    # The department above it.
    department: str | None = None
    quota: dict[str, Portion] = field(default_factory=dict)
    share: Fraction | None = None
    borrow: bool | dict[str, bool | Portion] = True
    # None is 1, and is kept apart because it needs fair sharing.
    borrow_weight: Fraction | None = None
    lend: bool | dict[str, bool | Portion] = True

    @property
    def key(self) -> str:
        """Return a name that no other owner has."""
        return self.name

    @property
    def weight(self) -> Fraction:
        if self.share is not None:
            return self.share
        return Fraction(0 if self.quota else 1)


@dataclass(frozen=True)
class Department(Owner):
    pass


@dataclass(frozen=True)
class TeamQueue(Owner):
    """One of a team's queues. Its name is that of its LocalQueues, and its key that of its ClusterQueue."""

    # What is None follows the team. Times are in seconds.
    preemptible: bool | None = None
    max_gpus: int | None = None
    max_runtime: int | None = None
    default_runtime: int | None = None
    max_idle: int | None = None
    spec: Obj = field(default_factory=dict)
    # Set for a further queue, but not for the team's own.
    team: str = ""

    @property
    def key(self) -> str:
        return f"{self.team}.{self.name}" if self.team else self.name

    @property
    def weight(self) -> Fraction:
        return Fraction(0)


@dataclass(frozen=True)
class Team(Owner):
    namespaces: list[str] = field(default_factory=list)
    reclaim: str = "any"
    preempt_lower_priority: bool = False
    strict_order: bool = False
    # True, False or `drain`.
    paused: bool | str = False
    default_queue: bool = False
    preemptible: bool = True
    max_gpus: int | None = None
    max_runtime: int | None = None
    default_runtime: int | None = None
    max_idle: int | None = None
    per_user: bool = False
    budget: Budget | None = None
    # For a team with further queues: what its own queue may borrow, from them or others. A spent budget sets it.
    own_queue_borrow: bool | dict[str, bool | Portion] = True
    multi_node: MultiNode | None = None
    # True follows gpufleet_workload_defaults, and False has none.
    workload_defaults: WorkloadDefaults | bool = True
    queues: list[TeamQueue] = field(default_factory=list)
    spec: Obj = field(default_factory=dict)
    # None follows gpufleet_admission_mode.
    admission_mode: str | None = None
    pod_security: str | None = None
    renamed_from: str | None = None
    members: Members = field(default_factory=Members)
    limits: NamespaceLimits = field(default_factory=NamespaceLimits)
    # On a worker: the names of the manager's queues of this team, and whether only the manager has the team.
    managers_queues: tuple[str, ...] = ()
    is_only_managers: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "namespaces", list(dict.fromkeys(self.namespaces or [self.name])))
        if not self.preemptible:
            object.__setattr__(self, "borrow", False)

    @cached_property
    def all_queues(self) -> list[TeamQueue]:
        """Return the team's own queue, and then its further ones with what they inherit filled in."""
        own = self._completed(TeamQueue(self.name, self.path, default_runtime=self.default_runtime, spec=self.spec))
        return [own, *(replace(self._completed(queue), team=self.name) for queue in self.queues)]

    def _completed(self, queue: TeamQueue) -> TeamQueue:
        preemptible = self.preemptible if queue.preemptible is None else queue.preemptible
        # A queue that is set apart for services does not inherit a limit on time.
        most, usual = (None, None) if queue.preemptible is False else (self.max_runtime, self.default_runtime)
        most = queue.max_runtime or most
        return replace(
            queue,
            preemptible=preemptible,
            borrow=queue.borrow if preemptible else False,
            max_gpus=self.max_gpus if queue.max_gpus is None else queue.max_gpus,
            max_runtime=most,
            max_idle=(queue.max_idle or self.max_idle) if preemptible else None,
            default_runtime=queue.default_runtime or (usual and min(usual, most or usual)),
        )


@dataclass(frozen=True)
class Reservation:
    """A team's least quota for a time, or a window of maintenance."""

    name: str
    start: datetime
    until: datetime
    path: str = ""
    team: str | None = None
    quota: dict[str, Portion] = field(default_factory=dict)
    # The teams and departments that give way. Empty is all.
    taken_from: list[str] = field(default_factory=list)
    maintenance: list[str] = field(default_factory=list)
    # In seconds.
    lead_time: int = 86_400

    @property
    def pools(self) -> list[str]:
        return [*self.quota, *self.maintenance]

    def holds_at(self, time: datetime) -> bool:
        return self.start <= time < self.until


@dataclass(frozen=True)
class PriorityClass:
    name: str
    value: int
    path: str = ""
    description: str = ""
    default: bool = False
    # Teams and departments. None is everyone.
    teams: list[str] | None = None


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


@dataclass(frozen=True)
class Membership:
    """What the action plugin has learnt from the other hosts of a MultiKueue fleet."""

    # On a worker: its manager's name, and the variables that give that one's teams.
    manager: str = ""
    variables: Mapping[str, Any] = field(default_factory=dict)
    # On a manager: the offer of each worker that this run has converged, and the options that connect to it.
    offers: Mapping[str, Obj] = field(default_factory=dict)
    connections: Mapping[str, Obj] = field(default_factory=dict)

    @property
    def lists_no_teams(self) -> bool:
        """Whether this is a worker whose manager lists no teams."""
        return bool(self.manager) and not self.variables.get("gpufleet_teams")


Own = TypeVar("Own")


@dataclass(frozen=True)
class Settings:
    """One attribute for each shared variable, without its prefix `gpufleet_`."""

    pools: list[PoolSettings] = field(default_factory=list)
    # False excludes no node at all.
    exclude_nodes: Obj | bool | None = None
    capacity: str = "working"
    accelerators: list[str] = field(default_factory=list)
    departments: list[Department] = field(default_factory=list)
    teams: list[Team] = field(default_factory=list)
    reservations: list[Reservation] = field(default_factory=list)
    # The time for which the run plans. It is None only without reservations.
    now: datetime | None = None
    when_short: str = "scale"
    strict_isolation: bool = True
    protect_running: bool = True
    priority_classes: list[PriorityClass] = field(default_factory=list)
    topologies: list[WrittenObject] = field(default_factory=list)
    resource_flavors: list[WrittenObject] = field(default_factory=list)
    cohorts: list[WrittenObject] = field(default_factory=list)
    cluster_queues: list[WrittenQueue] = field(default_factory=list)
    workers: list[str] = field(default_factory=list)
    worker_server: str | None = None
    # In seconds.
    worker_token_lifetime: int = 30 * 86_400
    membership: Membership = field(default_factory=Membership, repr=False, compare=False)
    # A CronJob, or `external`.
    schedule: Schedule | str | None = None
    # Whether this is one of that CronJob's runs.
    is_scheduled: bool = False
    wait: bool = True
    wait_timeout: int = 300
    prune: bool = True
    require_plan: bool = False
    plan_file: str | None = None
    allow: list[str] = field(default_factory=list)
    # The variables gpufleet_prometheus_* as they were given. They are read only where Prometheus is needed.
    prometheus: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)
    # All variables as they were given, for the scheduled runs.
    variables: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)
    # Variables with an entry that could not be read.
    # Checks that need an invalid entry are skipped, to avoid follow-on errors.
    invalid: frozenset[str] = frozenset()
    # The variables that the inventory sets, without their prefix.
    given: frozenset[str] = field(default=frozenset(), compare=False)
    # Each stage's own settings, by their class.
    of_stages: Mapping[type, Any] = field(default_factory=dict)

    def of(self, own: type[Own]) -> Own:
        return cast("Own", self.of_stages[own])

    @property
    def cron_job(self) -> Schedule | None:
        return self.schedule if isinstance(self.schedule, Schedule) else None

    @property
    def owners(self) -> list[Owner]:
        return [*self.departments, *self.teams, *(queue for team in self.teams for queue in team.all_queues[1:])]

    def pools_of(self, provider: str) -> list[PoolSettings]:
        return [pool for pool in self.pools if pool.provider == provider]
