"""A team's `per_user`: Kueue orders the jobs of a ClusterQueue by the recent use of their LocalQueues."""

from __future__ import annotations

from collections.abc import Mapping

from ..._cluster.cluster import Cluster
from ..._engine.context import Context
from ..._inventory.durations import seconds_in
from ..._inventory.settings import Settings
from ..._inventory.wording import join_truncated
from ..._kube.objects import Obj, dig
from ..._model.fleet import Fleet, Pool
from ..._model.releases import ADMISSION_FAIR_SHARING, rounds_usage_samples
from ..._model.shared_cards import size_resources

SECTION = "admissionFairSharing"
PER_USER_SPEC: Obj = {"admissionScope": {"admissionMode": "UsageBasedAdmissionFairSharing"}}
_HUGE_PAGES = [f"hugepages-{size}" for size in ("64Ki", "2Mi", "32Mi", "512Mi", "1Gi", "16Gi")]
PER_USER_CONFIG: Obj = {
    "usageHalfLifeTime": "4h",
    "usageSamplingInterval": "5m",
    # What is not listed weighs 1 for each unit, even a byte. A little weight on cores orders jobs without GPUs too.
    "resourceWeights": {"cpu": 0.001, **dict.fromkeys(("memory", "ephemeral-storage", "pods", *_HUGE_PAGES), 0)},
}
# Older releases cut each sample to thousandths. With more samples than this in a half-life, one GPU counts for little.
_MOST_SAMPLES = 50


def takes_turns(settings: Settings) -> bool:
    return any(team.per_user for team in settings.teams)


def device_weights(settings: Settings, cluster: Cluster, fleet: Fleet) -> Obj:
    """Return the configuration by which devices such as network cards do not count as a user's GPUs."""
    if not takes_turns(settings):
        return {}
    resources = {resource for node in cluster.nodes for resource in node.capacity}
    resources.update(resource for pool in settings.pools if pool.autoscale for resource in pool.autoscale.node)
    resources.update(size_resources(fleet.accelerators.among(resources), cluster.nodes, []))
    # A weight stays when its nodes go, as each change restarts Kueue.
    weights = dig(cluster.kueue.config, SECTION, "resourceWeights") or {}
    resources.update(name for name, weight in weights.items() if not weight)
    others = sorted(name for name in resources if "/" in name and name not in fleet.accelerators)
    return {SECTION: {"resourceWeights": dict.fromkeys(others, 0)}}


def check_per_user(context: Context, pools: Mapping[str, Pool]) -> None:
    kueue, problems = context.kueue, context.problems
    path = next((f"{team.path}.per_user" for team in context.settings.teams if team.per_user), None)
    if not (path and kueue.api.kinds):
        return
    if not kueue.has(ADMISSION_FAIR_SHARING):
        needed = ADMISSION_FAIR_SHARING
        problems.error(path, f"needs Kueue {needed.since} or later, or its feature gate {needed.gate}.")
    elif kueue.config is None:
        problems.warn(f"Kueue's configuration was not found. Users take turns only if it has {SECTION}.")
    elif not seconds_in(dig(kueue.config, SECTION, "usageHalfLifeTime")):
        cause = f"Kueue's configuration has no {SECTION} with a half-life, so it would not count who used what."
        problems.error(path, f"{cause} {context.kueue.how_to_configure(SECTION)}")
    else:
        _warn_of_distortions(context, kueue.config[SECTION], pools)


def _warn_of_distortions(context: Context, config: Obj, pools: Mapping[str, Pool]) -> None:
    resources = {resource for pool in pools.values() for resource in pool.capacity}
    unweighted = resources - set(config.get("resourceWeights") or ())
    if others := sorted(
        each for each in unweighted if not (each in context.accelerators or context.kueue.ignores(each))
    ):
        context.problems.warn(
            f"When users take turns, each unit of {join_truncated(others)} counts as much as a GPU. Give them the "
            f"weight 0 in {SECTION}.resourceWeights of Kueue's configuration, such as through gpufleet_kueue_config."
        )
    interval = seconds_in(config.get("usageSamplingInterval") or PER_USER_CONFIG["usageSamplingInterval"])
    if seconds_in(config["usageHalfLifeTime"]) > interval * _MOST_SAMPLES and rounds_usage_samples(
        context.kueue.version
    ):
        context.problems.warn(
            f"This Kueue rounds a user's recent GPUs down, as far as to nothing, when {SECTION} has a "
            f"usageHalfLifeTime of over {_MOST_SAMPLES} times its usageSamplingInterval. Raise the interval."
        )
