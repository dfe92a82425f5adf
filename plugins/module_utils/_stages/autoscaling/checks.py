"""Checks that span several of the settings for autoscalers and overlays."""

from __future__ import annotations

from dataclasses import fields, replace

from ..._inventory.autoscale_settings import Autoscale, Exostellar
from ..._inventory.checks import check_unique_names
from ..._inventory.problems import Problems
from ..._inventory.settings import PoolSettings, Settings
from ..._inventory.wording import join_truncated
from ..._kube.names import POOL_LABEL
from ..._kube.objects import dig
from ..._model.discovery.resources import KNOWN
from ..._model.node_labels import INSTANCE_TYPE
from .requirements import EXO_NODE_POOL, NODE_POOL, Allowed, by_label
from .variables import EVERY_POOL, NodeOverlay, bad_karpenter_label, node_overlays

_FOR_ALL = ("provider", "max_nodes", "node", "path")
_OPTIONS_OF = {
    "external": (),
    "exostellar": ("exostellar", "instance_types", "requirements", "startup_taints", "disruption"),
    "karpenter": tuple(field.name for field in fields(Autoscale) if field.name != "exostellar"),
}
_FAMILY = "karpenter.k8s.exostellar/instance-family"
_SIZING_KEYS = ("karpenter.k8s.exostellar/instance-category", _FAMILY, INSTANCE_TYPE, "karpenter.k8s.aws/instance-cpu")
_NOT_IN_OVERLAYS = ("cpu", "memory", "ephemeral-storage", "pods")


def complete_autoscaling_settings(settings: Settings, problems: Problems) -> Settings:
    for pool in settings.pools:
        if pool.autoscale:
            _check_autoscale(pool, pool.autoscale, problems)
    for overlay in node_overlays(settings):
        _check_overlay(overlay, problems)
    check_unique_names(node_overlays(settings), problems)
    return replace(settings, pools=[_with_implied_selector(pool) for pool in settings.pools])


def _with_implied_selector(pool: PoolSettings) -> PoolSettings:
    """Give an autoscaled pool without a selector one for the nodes that its autoscaler launches."""
    if not pool.autoscale or pool.selector:
        return pool
    key = {"karpenter": NODE_POOL, "exostellar": EXO_NODE_POOL, "external": POOL_LABEL}[pool.autoscale.provider]
    return replace(pool, selector={"matchLabels": {key: pool.name}})


def _check_autoscale(pool: PoolSettings, autoscale: Autoscale, problems: Problems) -> None:
    path, provider = autoscale.path, autoscale.provider
    for field in fields(autoscale):
        if getattr(autoscale, field.name) and field.name not in (*_FOR_ALL, *_OPTIONS_OF[provider]):
            problems.error(f"{path}.{field.name}", f"has no meaning for the provider {provider}.")
    for resource in ("cpu", "memory"):
        if not autoscale.node.get(resource):
            _require(f"{path}.node.{resource}", problems)
    for resource in autoscale.node:
        if "/" not in resource and resource not in _NOT_IN_OVERLAYS and not resource.startswith("hugepages-"):
            problems.error(f"{path}.node.{resource}", "is not a resource. Write its whole name, as in nvidia.com/gpu.")
    if pool.topology:
        cause = "Kueue places such jobs only on nodes that exist, so the pool would never grow."
        problems.error(f"{pool.path}.topology", cause)
    if provider == "external":
        return

    names = [item.name for item in autoscale.instance_types]
    if len(set(names)) < len(names):
        problems.error(f"{path}.instance_types", "lists a type twice.")
    for key, allowed in by_label(autoscale.requirements).items():
        wants_it_absent = all(r["operator"] == "DoesNotExist" for r in autoscale.requirements if r["key"] == key)
        own = names if key == INSTANCE_TYPE else [pool.labels[key]] if key in pool.labels else []
        if (allowed == Allowed() and not wants_it_absent) or (own and not any(map(allowed.admits, own))):
            problems.error(f"{path}.requirements", f"{key}: no node of the pool can meet this.")
    for key in pool.labels:
        if not key.startswith("gpufleet/") and (objection := bad_karpenter_label(key)):
            problems.error(f"{pool.path}.labels.{key}", objection)
    if {(t["key"], t["effect"]) for t in pool.taints} & {(t["key"], t["effect"]) for t in autoscale.startup_taints}:
        problems.error(f"{path}.startup_taints", "repeats one of the pool's taints.")
    if provider == "karpenter":
        _check_karpenter(pool, autoscale, problems)
    elif autoscale.exostellar:
        _check_exostellar(autoscale, autoscale.exostellar, problems)
    else:
        _require(f"{path}.exostellar", problems)


def _require(path: str, problems: Problems, cause: str = "is required.") -> None:
    """Report a missing value, unless it is missing because it was invalid and has an error already."""
    if not problems.has_error_at(path):
        problems.error(path, cause)


def _check_karpenter(pool: PoolSettings, autoscale: Autoscale, problems: Problems) -> None:
    if pool.selector:
        problems.error(f"{pool.path}.selector", "cannot be given: the pool's nodes are those of its NodePool.")
    if pool.name == EVERY_POOL:
        problems.error(f"{pool.path}.name", f"'{EVERY_POOL}' stands for every pool in an overlay. Choose another.")
    if not autoscale.node_class:
        _require(f"{autoscale.path}.node_class", problems)
    elif ("group" in autoscale.node_class) != ("kind" in autoscale.node_class):
        problems.error(f"{autoscale.path}.node_class", "needs both group and kind, or neither.")
    for index, budget in enumerate(autoscale.disruption.get("budgets", [])):
        if ("schedule" in budget) != ("duration" in budget):
            problems.error(f"{autoscale.path}.disruption.budgets[{index}]", "needs both schedule and duration.")


def _check_exostellar(autoscale: Autoscale, exostellar: Exostellar, problems: Problems) -> None:
    path, spec = f"{autoscale.path}.exostellar", exostellar.node_class
    for option, field in (("subnet", "subnet"), ("security_group", "securityGroup")):
        terms = spec[f"{field}SelectorTerms"]
        if not terms or not all(any(term.values()) for term in terms):
            _require(f"{path}.{option}_selector_terms", problems, "needs terms that each select by something.")
    families = set[str]()
    for option, field in (("instance_types", "instanceTypes"), ("spot_types", "spotTypes")):
        listed = [entry.partition(":")[0] for entry in dig(spec, "xcompute", "worker", field) or []]
        families.update(name.partition(".")[0] for name in listed)
        if len(set(listed)) < len(listed):
            problems.error(f"{path}.xcompute.worker.{option}", "lists a family twice.")
    if "budgets" in autoscale.disruption or autoscale.disruption.get("consolidationPolicy") == "Balanced":
        problems.error(f"{autoscale.path}.disruption", "Exostellar documents neither budgets nor Balanced.")
    for requirement in autoscale.requirements:
        key, where = requirement["key"], f"{autoscale.path}.requirements"
        if key in _SIZING_KEYS and requirement["operator"] not in ("In", "NotIn"):
            problems.error(where, f"{key}: Exostellar takes only In and NotIn.")
        elif "minValues" in requirement:
            problems.error(where, f"{key}: Exostellar has no min_values.")
        elif (key, requirement["operator"]) == (_FAMILY, "In") and families and set(requirement["values"]) - families:
            problems.warn(
                f"{where}: {key} names a family that the workers lack. They have {join_truncated(sorted(families))}."
            )
    if KNOWN.among(autoscale.node):
        problems.warn(f"{autoscale.path}.node has accelerators, for which Exostellar documents no support.")


def _check_overlay(overlay: NodeOverlay, problems: Problems) -> None:
    path = overlay.path
    if overlay.price is not None and overlay.price_adjustment:
        problems.error(path, "has both price and price_adjustment. Keep one.")
    invalid = problems.has_error_at(path)
    if overlay.price is None and not (overlay.price_adjustment or overlay.capacity or invalid):
        problems.error(path, "changes nothing. Give it a price, a price_adjustment or a capacity.")
    if (not overlay.pools and not invalid) or (EVERY_POOL in overlay.pools and not overlay.reaches_every_pool):
        problems.error(f"{path}.pools", f"must name some pools, or be just `{EVERY_POOL}`.")
    for resource in overlay.capacity:
        if "/" not in resource and not resource.startswith("hugepages-"):
            problems.error(f"{path}.capacity.{resource}", "an overlay takes only extended resources and hugepages.")
