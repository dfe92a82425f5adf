"""Checks that span several of KAI's settings."""

from __future__ import annotations

from ..._inventory.problems import Problems
from ..._inventory.settings import Settings, Shard
from ..._kube.names import POOL_LABEL
from ..._kube.objects import dig
from .variables import KaiSettings, kai_pools

# Values of KAI's chart that would give a setting a second owner, and where each is set instead.
_TAKEN_VALUES = {
    "kaiConfig.render": "the collection writes the Config.",
    "kaiConfigDeployer.enabled": "the collection writes the Config.",
    "defaultShard.enabled": "each pool with `scheduler: kai` gets its own shard.",
    "defaultQueue.createDefaultQueue": "the queues come from gpufleet_teams.",
    "global.jsonLog": "set gpufleet_kai_config.json_logs.",
    "global.nodePoolLabelKey": "set gpufleet_kai_config.pool_label.",
    "global.serviceAnnotations": "the chart has no such value. Set gpufleet_kai_config.service_annotations.",
    "operator.replicaCount": "set gpufleet_kai_config.replicas.",
    "podgrouper.queueLabelKey": "set gpufleet_kai_config.queue_label.",
}


def check_kai_settings(settings: Settings, problems: Problems) -> Settings:
    for pool in settings.pools:
        if pool.shard and pool.scheduler != "kai" and not settings.invalid:
            problems.error(f"{pool.path}.shard", "only a pool with `scheduler: kai` has a shard.")
        elif pool.shard:
            _check_shard(pool.shard, f"{pool.path}.shard", problems)
        if pool.topology and pool.scheduler == "kai":
            problems.error(f"{pool.path}.topology", "is for Kueue, which does not schedule this pool.")
    if kai_pools(settings):
        _check_kai(settings.of(KaiSettings), problems)
    return settings


def _check_shard(shard: Shard, path: str, problems: Problems) -> None:
    if "consolidation" in shard.queue_depth and "spread" in shard.placement.values():
        problems.error(f"{path}.queue_depth.consolidation", "the placement spread turns this action off.")


def _check_kai(settings: KaiSettings, problems: Problems) -> None:
    for path, remedy in _TAKEN_VALUES.items():
        if dig(settings.kai_helm_values, *path.split(".")) is not None:
            problems.error(f"gpufleet_kai_helm_values.{path}", f"cannot be given here: {remedy}")
    config = settings.kai_config
    if config.service_annotations.get("prometheus.io/scrape", "true") != "true":
        cause = "KAI's operator keeps setting this to true on the schedulers' Services."
        problems.error("gpufleet_kai_config.service_annotations.prometheus.io/scrape", cause)
    if config.scheduler_name == "default-scheduler":
        problems.error("gpufleet_kai_config.scheduler_name", "is the name of Kubernetes' own scheduler.")
    for option, key in (("pool_label", config.pool_label), ("queue_label", config.queue_label)):
        if key and key.startswith("gpufleet/") and (option, key) != ("pool_label", POOL_LABEL):
            problems.error(f"gpufleet_kai_config.{option}", f"'{key}' has the prefix gpufleet/, which is reserved.")
