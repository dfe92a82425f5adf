"""Resolves the settings and a cluster into the Target that every stage plans by. Nothing here reads or writes."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._cluster.cluster import Cluster
from .._engine.context import Target
from .._engine.stage import Stages, needs_pools
from .._guards.consent import decide
from .._inventory.problems import Problems
from .._inventory.settings import DEFAULT_TEAM_PATH, Settings, Team
from .._kube.names import DEFAULT_TEAM
from .._kube.objects import Obj, merged
from .._model.claims import Claims
from .._model.discovery.resources import Accelerators
from .._model.fleet import Fleet
from .._model.kueue import Kueue
from .._model.outages import Outages
from .._model.outside_pods import with_outside_pods
from .._model.pooling import define_pools, measure_pools
from .._model.settings_digest import settings_digest
from .._multikueue.workers import Worker, known_workers, managers_config, offered_pools
from .autoscaling.launched import with_declared_nodes
from .install.target import target_kueue
from .kai.names import with_shard_labels
from .monitoring.variables import MonitoringSettings
from .queues.budgets import restrictions_of, with_restricted_teams
from .queues.claims import claims_config
from .queues.default_placement import choose_placement
from .queues.fair_sharing import shares_fairly
from .queues.per_user import device_weights
from .queues.placement import placed_pools
from .queues.renaming import with_former_namespaces


def resolve(
    settings: Settings,
    cluster: Cluster,
    facts: Mapping[str, Any],
    stages: Stages,
    names: Collection[str],
    problems: Problems,
) -> Target:
    """`names` are those of the stages in this run, and `facts` what each of them has read."""
    written_settings, settings, restrictions = settings, _with_teams(settings, cluster), {}
    if queues := facts.get("queues"):
        restrictions = restrictions_of(settings, cluster.objects, queues.spending, problems)
        settings = with_restricted_teams(settings, restrictions)
    uses_pools = needs_pools([stage for stage in stages if stage.name in names])
    # A run that only installs Kueue may need the pools for its Configuration, but does not check them.
    pools = define_pools(settings, cluster.nodes, cluster.resource_slices, problems if uses_pools else Problems())
    workers = known_workers(settings, cluster)
    needed = needed_kueue_config(settings, stages, workers)
    if not settings.workers:
        needed = merged(needed, claims_config(settings, cluster, pools))
    needed = merged(needed, device_weights(settings, cluster, pools))
    release = facts["install"].release if "install" in facts else None
    kueue = target_kueue(settings, cluster, release, needed, problems)
    fleet = _measured(pools, settings, cluster, kueue, names, problems) if uses_pools else Fleet(pools.accelerators)
    fleet = replace(fleet, pools=fleet.pools | offered_pools(workers, fleet.accelerators))
    # Without teams, a hand-written flavor may take a pool's name.
    written = {flavor.name for flavor in settings.resource_flavors}
    kueue_pools = {name: pool for name, pool in fleet.pools.items() if pool.uses_kueue and name not in written}
    placement, is_fair = choose_placement(settings, cluster.objects, kueue, kueue_pools), shares_fairly(settings, kueue)
    placed = placed_pools(cluster.objects, kueue_pools) if placement.on_nodes else []
    kueue_pools = {
        name: pool if pool.autoscale_limits else with_outside_pods(pool, cluster.outside_pods, name in placed, problems)
        for name, pool in kueue_pools.items()
    }
    fleet = replace(fleet, pools=fleet.pools | kueue_pools)
    applied = settings_digest(written_settings, placement.on_nodes, is_fair)
    labels = settings.of(MonitoringSettings).alert_labels
    return Target(settings, kueue, fleet, kueue_pools, placed, restrictions, placement, is_fair, applied, labels)


def resolve_removal(settings: Settings, cluster: Cluster) -> Target:
    return Target(settings, target_kueue(settings, cluster, None, {}, Problems()), Fleet())


def resolve_fleet(settings: Settings, cluster: Cluster, problems: Problems) -> Fleet:
    """Return the pools as site.yml would make them, for the modules that only read."""
    pools = define_pools(settings, cluster.nodes, cluster.resource_slices, problems)
    fleet = _measured(pools, settings, cluster, cluster.kueue, (), problems)
    decide(fleet.risks, settings.allow, problems)
    return fleet


def needed_kueue_config(settings: Settings, stages: Stages, workers: Sequence[Worker]) -> Obj:
    """Return what a run needs in Kueue's Configuration, whatever nodes the cluster has."""
    config: Obj = {}
    for stage in stages:
        config = merged(config, stage.kueue_config(settings) or {})
    return merged(config, managers_config(workers))


def outages_of(settings: Settings, cluster: Cluster) -> Outages:
    return Outages(settings.now or cluster.read_at, Accelerators(settings.accelerators), cluster.held_on_cordoned)


def _with_teams(settings: Settings, cluster: Cluster) -> Settings:
    if not (settings.teams or settings.cluster_queues or settings.invalid):
        settings = replace(settings, teams=[Team(DEFAULT_TEAM, DEFAULT_TEAM_PATH)])
    return with_former_namespaces(settings, cluster.objects)


def _measured(
    fleet: Fleet, settings: Settings, cluster: Cluster, kueue: Kueue, stages: Collection[str], problems: Problems
) -> Fleet:
    fleet = replace(fleet, claims=Claims(cluster.device_classes or (), kueue.claim_resources))
    fleet = with_declared_nodes(with_shard_labels(fleet, settings, cluster, stages), settings, cluster.nodes, problems)
    return measure_pools(fleet, settings, cluster.nodes, cluster.daemon_sets, outages_of(settings, cluster), problems)
