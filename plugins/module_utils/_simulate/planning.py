"""Plans an inventory as site.yml would on an empty cluster, with the default release of Kueue."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from .._engine.context import Context
from .._engine.plan import Plan
from .._guards.consent import decide
from .._inventory.problems import Problems
from .._inventory.settings import Settings
from .._kube.kinds import QUEUEING_KINDS
from .._kube.kueue_api import KueueApi
from .._kube.objects import Objects
from .._model.fleet import Pool
from .._model.releases import PINNED_KUEUE
from .._model.scheduling.situation import Situation
from .._run.planning import make_plan
from .._stages.install.read import InstallFacts
from .._stages.install.release import Release
from .._stages.install.variables import InstallSettings
from .._stages.queues.reservations import next_boundary
from .._stages.registry import STAGES
from .._stages.resolve import resolve
from .hardware import Hardware

_STAGES = [stage for stage in STAGES if stage.name in ("node_pools", "queues")]
# Without schemas, which only a real Kueue has.
_API = KueueApi(QUEUEING_KINDS, {name: {} for name in QUEUEING_KINDS})


@dataclass(frozen=True)
class Planned:
    """The queues from one time until the next boundary of a reservation."""

    plan: Plan

    @property
    def settings(self) -> Settings:
        return self.plan.context.settings

    @cached_property
    def pools(self) -> dict[str, Pool]:
        """The pools of accelerators that Kueue schedules."""
        pools = self.plan.context.target.kueue_pools
        return {name: pool for name, pool in pools.items() if pool.most_devices}

    @cached_property
    def situation(self) -> Situation:
        context = self.plan.context
        return Situation(context.kueue, self.plan.after, Objects(), context.fleet.nodes, {})

    @property
    def until(self) -> datetime | None:
        return boundary[0] if (boundary := next_boundary(self.settings)) else None

    def quotas(self, team: str) -> dict[str, int]:
        """Return the team's GPUs in each pool."""
        grants = ((pool, self.plan.divisions[name].grants[team]) for name, pool in self.pools.items())
        return {pool.name: sum(grant.nominal.get(unit, 0) for unit in pool.units) for pool, grant in grants}


def plan_at(settings: Settings, hardware: Hardware, time: datetime, problems: Problems) -> Planned:
    """Return the plan, or raise one Failure that holds every error."""
    if settings.workers:
        problems.error("gpufleet_workers", "a manager cannot be simulated. Simulate each worker with its own jobs.")
    problems.raise_errors()
    settings = replace(hardware.with_pools(settings), now=time)
    version = settings.of(InstallSettings).kueue_version or PINNED_KUEUE
    release = Release(version, [], {"metadata": {"name": "kueue"}}, {}, {"apiVersion": "config.kueue.x-k8s.io/v1beta2"})
    names, facts = ["install", *(stage.name for stage in _STAGES)], {"install": InstallFacts(release)}
    target = resolve(settings, hardware.cluster, facts, STAGES, names, problems)
    target = replace(target, kueue=replace(target.kueue, api=_API))
    plan = make_plan(Context(hardware.cluster, target, names, problems), {}, _STAGES)
    decide(plan.risks, settings.allow, problems)
    problems.raise_errors()
    return Planned(plan)
