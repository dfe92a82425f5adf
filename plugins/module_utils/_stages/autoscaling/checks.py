"""Checks that span several of the settings for KAI, autoscalers and overlays."""

from __future__ import annotations

from dataclasses import fields, replace

from ..._inventory.autoscale_settings import EVERY_POOL, Autoscale, Exostellar, NodeOverlay, Shard
from ..._inventory.problems import Problems, some
from ..._inventory.settings import PoolSettings, Settings
from ..._kube.names import POOL_LABEL
from ..._kube.objects import dig
from ..._model.discovery.resources import is_accelerator
from .requirements import EXO_NODE_POOL, INSTANCE_TYPE, NODE_POOL, Allowed, by_label
from .variables import bad_karpenter_label

_FOR_ALL = ("provider", "max_nodes", "node", "place")
_OPTIONS_OF = {
    "external": (),
    "exostellar": ("exostellar", "instance_types", "requirements", "startup_taints", "disruption"),
    "karpenter": tuple(field.name for field in fields(Autoscale) if field.name != "exostellar"),
}
_FAMILY = "karpenter.k8s.exostellar/instance-family"
_SIZING_KEYS = ("karpenter.k8s.exostellar/instance-category", _FAMILY, INSTANCE_TYPE, "karpenter.k8s.aws/instance-cpu")
_NOT_IN_OVERLAYS = ("cpu", "memory", "ephemeral-storage", "pods")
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


def check_neighbours(settings: Settings, problems: Problems) -> None:
    for pool in settings.pools:
        if pool.shard and pool.scheduler != "kai" and not settings.damaged:
            problems.error(f"{pool.place}.shard", "only a pool with `scheduler: kai` has a shard.")
        elif pool.shard:
            _check_shard(pool.shard, f"{pool.place}.shard", problems)
        if pool.topology and pool.scheduler == "kai":
            problems.error(f"{pool.place}.topology", "is for Kueue, which does not schedule this pool.")
        if pool.autoscale:
            _check_autoscale(pool, pool.autoscale, problems)
    for overlay in settings.node_overlays:
        _check_overlay(overlay, problems)
    if settings.uses_kai:
        _check_kai(settings, problems)


def with_implied_selector(pool: PoolSettings) -> PoolSettings:
    """An autoscaled pool's nodes are those that its autoscaler launches."""
    if not pool.autoscale or pool.selector:
        return pool
    key = {"karpenter": NODE_POOL, "exostellar": EXO_NODE_POOL, "external": POOL_LABEL}[pool.autoscale.provider]
    return replace(pool, selector={"matchLabels": {key: pool.name}})


def _check_shard(shard: Shard, place: str, problems: Problems) -> None:
    if "consolidation" in shard.queue_depth and "spread" in shard.placement.values():
        problems.error(f"{place}.queue_depth.consolidation", "the placement spread turns this action off.")


def _check_kai(settings: Settings, problems: Problems) -> None:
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


def _check_autoscale(pool: PoolSettings, autoscale: Autoscale, problems: Problems) -> None:
    place, provider = autoscale.place, autoscale.provider
    for field in fields(autoscale):
        if getattr(autoscale, field.name) and field.name not in (*_FOR_ALL, *_OPTIONS_OF[provider]):
            problems.error(f"{place}.{field.name}", f"has no meaning for the provider {provider}.")
    for resource in ("cpu", "memory"):
        if not autoscale.node.get(resource):
            _require(f"{place}.node.{resource}", problems)
    for resource in autoscale.node:
        if "/" not in resource and resource not in _NOT_IN_OVERLAYS and not resource.startswith("hugepages-"):
            problems.error(f"{place}.node.{resource}", "is not a resource. Write its whole name, as in nvidia.com/gpu.")
    if pool.topology:
        cause = "Kueue places such jobs only on nodes that exist, so the pool would never grow."
        problems.error(f"{pool.place}.topology", cause)
    if provider == "external":
        return

    names = [item.name for item in autoscale.instance_types]
    if len(set(names)) < len(names):
        problems.error(f"{place}.instance_types", "lists a type twice.")
    for key, allowed in by_label(autoscale.requirements).items():
        wants_it_absent = all(r["operator"] == "DoesNotExist" for r in autoscale.requirements if r["key"] == key)
        own = names if key == INSTANCE_TYPE else [pool.labels[key]] if key in pool.labels else []
        if (allowed == Allowed() and not wants_it_absent) or (own and not any(map(allowed.admits, own))):
            problems.error(f"{place}.requirements", f"{key}: no node of the pool can meet this.")
    for key in pool.labels:
        if not key.startswith("gpufleet/") and (objection := bad_karpenter_label(key)):
            problems.error(f"{pool.place}.labels.{key}", objection)
    if {(t["key"], t["effect"]) for t in pool.taints} & {(t["key"], t["effect"]) for t in autoscale.startup_taints}:
        problems.error(f"{place}.startup_taints", "repeats one of the pool's taints.")
    if provider == "karpenter":
        _check_karpenter(pool, autoscale, problems)
    elif autoscale.exostellar:
        _check_exostellar(autoscale, autoscale.exostellar, problems)
    else:
        _require(f"{place}.exostellar", problems)


def _require(place: str, problems: Problems, cause: str = "is required.") -> None:
    """A value that could not be read has its own error."""
    if not any(error.startswith((f"{place}:", f"{place}.", f"{place}[")) for error in problems.errors):
        problems.error(place, cause)


def _check_karpenter(pool: PoolSettings, autoscale: Autoscale, problems: Problems) -> None:
    if pool.selector:
        problems.error(f"{pool.place}.selector", "cannot be given: the pool's nodes are those of its NodePool.")
    if pool.name == EVERY_POOL:
        problems.error(f"{pool.place}.name", f"'{EVERY_POOL}' stands for every pool in an overlay. Choose another.")
    if not autoscale.node_class:
        _require(f"{autoscale.place}.node_class", problems)
    elif ("group" in autoscale.node_class) != ("kind" in autoscale.node_class):
        problems.error(f"{autoscale.place}.node_class", "needs both group and kind, or neither.")
    for index, budget in enumerate(autoscale.disruption.get("budgets", [])):
        if ("schedule" in budget) != ("duration" in budget):
            problems.error(f"{autoscale.place}.disruption.budgets[{index}]", "needs both schedule and duration.")


def _check_exostellar(autoscale: Autoscale, exostellar: Exostellar, problems: Problems) -> None:
    place, spec = f"{autoscale.place}.exostellar", exostellar.node_class
    for option, field in (("subnet", "subnet"), ("security_group", "securityGroup")):
        terms = spec[f"{field}SelectorTerms"]
        if not terms or not all(any(term.values()) for term in terms):
            _require(f"{place}.{option}_selector_terms", problems, "needs terms that each select by something.")
    families = set[str]()
    for option, field in (("instance_types", "instanceTypes"), ("spot_types", "spotTypes")):
        listed = [entry.partition(":")[0] for entry in dig(spec, "xcompute", "worker", field) or []]
        families.update(name.partition(".")[0] for name in listed)
        if len(set(listed)) < len(listed):
            problems.error(f"{place}.xcompute.worker.{option}", "lists a family twice.")
    if "budgets" in autoscale.disruption or autoscale.disruption.get("consolidationPolicy") == "Balanced":
        problems.error(f"{autoscale.place}.disruption", "Exostellar documents neither budgets nor Balanced.")
    for requirement in autoscale.requirements:
        key, where = requirement["key"], f"{autoscale.place}.requirements"
        if key in _SIZING_KEYS and requirement["operator"] not in ("In", "NotIn"):
            problems.error(where, f"{key}: Exostellar takes only In and NotIn.")
        elif "minValues" in requirement:
            problems.error(where, f"{key}: Exostellar has no min_values.")
        elif (key, requirement["operator"]) == (_FAMILY, "In") and families and set(requirement["values"]) - families:
            problems.warn(f"{where}: {key} names a family that the workers lack. They have {some(sorted(families))}.")
    if any(map(is_accelerator, autoscale.node)):
        problems.warn(f"{autoscale.place}.node has accelerators, for which Exostellar documents no support.")


def _check_overlay(overlay: NodeOverlay, problems: Problems) -> None:
    place = overlay.place
    if overlay.price is not None and overlay.price_adjustment:
        problems.error(place, "has both price and price_adjustment. Keep one.")
    damaged = any(error.startswith(f"{place}.") for error in problems.errors)
    if overlay.price is None and not (overlay.price_adjustment or overlay.capacity or damaged):
        problems.error(place, "changes nothing. Give it a price, a price_adjustment or a capacity.")
    if (not overlay.pools and not damaged) or (EVERY_POOL in overlay.pools and not overlay.reaches_every_pool):
        problems.error(f"{place}.pools", f"must name some pools, or be just `{EVERY_POOL}`.")
    for resource in overlay.capacity:
        if "/" not in resource and not resource.startswith("hugepages-"):
            problems.error(f"{place}.capacity.{resource}", "an overlay takes only extended resources and hugepages.")
