"""What every stage's planner is given."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from .._inventory.problems import Problems
from .._inventory.settings import Settings
from .._kube.objects import Obj, merged
from .._model.claims import Claims
from .._model.discovery.resources import Accelerators
from .._model.fleet import Fleet, define_pools, measure_pools
from .._model.kueue import Kueue, installed_kueue
from .._model.snapshot import Snapshot
from .._model.workers import worker_pools
from .settings import needed_kueue_config

if TYPE_CHECKING:
    from .stage import Stages


@dataclass
class Context:
    settings: Settings
    snapshot: Snapshot
    problems: Problems
    # All stages, and the names of those in this run.
    definitions: Stages
    stages: Collection[str] = ()
    uninstalling: bool = False
    # Kueue as it will be once the install stage has run.
    kueue: Kueue = field(init=False)

    def __post_init__(self) -> None:
        self.kueue = installed_kueue(self.snapshot)

    @property
    def running(self) -> Stages:
        return [definition for definition in self.definitions if definition.name in self.stages]

    @property
    def needed_kueue_config(self) -> Obj:
        return merged(needed_kueue_config(self.settings, self.definitions), self.snapshot.needed_config)

    def allows(self, risk: str) -> bool:
        return risk in self.settings.allow

    @cached_property
    def accelerators(self) -> Accelerators:
        return Accelerators(self.settings.accelerators)

    @cached_property
    def claims(self) -> Claims:
        """Read this and the fleet only once the install stage is planned, which decides what Kueue counts."""
        return Claims(self.snapshot.device_classes or (), self.kueue.claim_resources)

    @cached_property
    def fleet(self) -> Fleet:
        fleet = define_pools(self.settings, self.snapshot, self.problems)
        for definition in self.definitions:
            definition.prepare_pools(self, fleet)
        measure_pools(fleet, self.settings, self.snapshot, self.claims, self.problems)
        fleet.pools |= worker_pools(self.snapshot.workers, self.accelerators)
        return fleet
