"""What every stage's planner is given: the cluster as it is, and the target that the settings make of it."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from .._cluster.cluster import Cluster
from .._inventory.problems import Problems
from .._inventory.settings import Settings
from .._kube.names import SETTINGS_ANNOTATION
from .._kube.objects import dig
from .._model.discovery.resources import Accelerators
from .._model.fleet import Fleet, Pool
from .._model.kueue import Kueue
from .._model.pool_record import RECORD
from .._model.restriction import Restriction


@dataclass(frozen=True)
class Placement:
    on_nodes: bool = False
    # Why the default is `quota`, if that is worth saying, and whether later runs keep to that.
    cause: str = ""
    is_kept: bool = False


@dataclass(frozen=True)
class Target:
    """What the settings mean on this cluster. `_stages/resolve.py` works it out once, before any stage plans."""

    # With the default team, the namespaces of renamed teams, and the effects of spent budgets.
    settings: Settings
    # The Kueue that runs after this run.
    kueue: Kueue
    # Empty in a run that needs no pools.
    fleet: Fleet
    # The pools that get a flavor of Kueue, and those of them on whose nodes Kueue places pods.
    kueue_pools: Mapping[str, Pool] = field(default_factory=dict)
    placed_pools: Sequence[str] = ()
    # What a spent budget does to each team.
    restrictions: Mapping[str, Restriction] = field(default_factory=dict)
    placement: Placement = Placement()
    shares_fairly: bool = False
    # Changes with an edit of what Kueue schedules by, but not with time, budgets or hardware.
    settings_digest: str = ""
    # The labels by which the cluster's Prometheus selects what it scrapes.
    monitor_labels: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Context:
    cluster: Cluster
    target: Target
    # The names of the stages in this run.
    stages: Collection[str]
    # Takes the errors and warnings for the user. It is the only thing here that a planner adds to.
    problems: Problems

    @property
    def settings(self) -> Settings:
        return self.target.settings

    @property
    def kueue(self) -> Kueue:
        return self.target.kueue

    @property
    def fleet(self) -> Fleet:
        return self.target.fleet

    @property
    def is_edit(self) -> bool:
        """Whether the inventory asks for anything that the last finished run did not apply."""
        applied = dig(self.cluster.objects.get(RECORD), "metadata", "annotations", SETTINGS_ANNOTATION)
        return "queues" not in self.stages or applied != self.target.settings_digest

    @property
    def accelerators(self) -> Accelerators:
        return self.target.fleet.accelerators
