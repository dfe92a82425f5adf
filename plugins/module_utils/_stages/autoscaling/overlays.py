"""The inventory's node overlays: their objects, their conflicts, and the capacity that they add."""

from __future__ import annotations

from collections.abc import Iterable

from ..._inventory.autoscale_settings import InstanceType
from ..._inventory.problems import Problems
from ..._inventory.settings import PoolSettings, Settings
from ..._inventory.wording import suggest
from ..._kube.objects import Obj, dig, new_object
from ..._kube.quantity import Amounts, format_quantity
from ..._model.node_labels import INSTANCE_TYPE
from .kinds import NODE_OVERLAY_KIND
from .machines import OTHER, Labels, TooManyKinds
from .overlay_rules import Overlay, Target, Verdict, judge
from .requirements import NODE_POOL, one_of
from .template import launch_requirements, template_labels
from .variables import EVERY_POOL, NodeOverlay, node_overlays, plain_decimal

VARIABLE = "gpufleet_node_overlays"


def overlay_object(overlay: NodeOverlay, settings: Settings) -> Obj:
    spec = {
        "requirements": [*_scope(overlay, settings), *overlay.requirements],
        "weight": overlay.weight,
        "price": None if overlay.price is None else plain_decimal(overlay.price),
        "priceAdjustment": overlay.price_adjustment,
        "capacity": {resource: format_quantity(resource, amount) for resource, amount in overlay.capacity.items()}
        or None,
    }
    return new_object(
        NODE_OVERLAY_KIND, overlay.name, spec={key: value for key, value in spec.items() if value is not None}
    )


def _scope(overlay: NodeOverlay, settings: Settings) -> list[Obj]:
    """Return the requirements that confine an overlay to its pools and their instance types.

    Without the types, Karpenter would also find conflicts on some that the pools never launch and the plan cannot know.
    """
    if overlay.reaches_every_pool:
        return []
    listed = {pool.name: pool.autoscale.instance_types for pool in settings.pools if pool.autoscale}
    scope = [one_of(NODE_POOL, overlay.pools)]
    if all(listed.get(name) for name in overlay.pools):
        scope.append(one_of(INSTANCE_TYPE, (item.name for name in overlay.pools for item in listed[name])))
    return scope


def overlaid_nodes(settings: Settings, pools: Iterable[PoolSettings], problems: Problems) -> dict[str, Amounts]:
    """Return the resources of one node of each autoscaled pool.

    Where overlays make machines differ, the most counts.
    """
    nodes = {pool.name: dict(pool.autoscale.node) for pool in pools if pool.autoscale}
    if not any(overlay.capacity for overlay in node_overlays(settings)):
        return nodes
    outcomes = _verdict(settings, pools, [], [], problems).outcomes
    for name, node in nodes.items():
        here = [outcome.sizing for outcome in outcomes if outcome.pool == name]
        for resource in sorted({resource for sizing in here for resource in sizing}):
            sizes = (s[resource][0].capacity[resource] if resource in s else node.get(resource, 0) for s in here)
            node[resource] = max(sizes)
    return nodes


def check_overlays(
    settings: Settings, pools: Iterable[PoolSettings], staying: Iterable[Obj], problems: Problems
) -> Verdict:
    """Refuse overlays that conflict or name an unknown pool, and warn of those that match nothing.

    `staying` are the cluster's NodePools and overlays that the inventory does not describe.
    """
    node_pools, others = ([obj for obj in staying if obj["kind"] == kind] for kind in ("NodePool", "NodeOverlay"))
    known = {pool.name for pool in settings.pools_of("karpenter")} | {obj["metadata"]["name"] for obj in node_pools}
    paths = {overlay.name: overlay.path for overlay in node_overlays(settings)}
    verdict = _verdict(settings, pools, node_pools, others, problems)

    for conflict in verdict.conflicts:
        if path := paths.get(conflict.dropped) or paths.get(conflict.kept):
            dropped, kept = (
                f"'{name}'" if name in paths else f"'{name}' (not in the inventory)"
                for name in (conflict.dropped, conflict.kept)
            )
            problems.error(
                path,
                f"{dropped} and {kept} have the same weight, and both set {conflict.over} of "
                f"{machine_text(conflict.labels)} in the pool {conflict.pool}. Karpenter would drop "
                f"'{conflict.dropped}' in every pool. Give them different weights.",
            )
    active = {name for outcome in verdict.outcomes for name in outcome.overlays}
    active |= {conflict.dropped for conflict in verdict.conflicts}
    for overlay in node_overlays(settings):
        if unknown := [name for name in overlay.pools if name not in (*known, EVERY_POOL)]:
            cause = f"Karpenter has no pool '{unknown[0]}'. {suggest(unknown[0], known)}"
            problems.error(f"{overlay.path}.pools", cause)
        elif overlay.name not in active:
            problems.warn(f"Overlay {overlay.name} ({overlay.path}) reaches nothing that its pools can launch.")
    return verdict


def warn_of_smaller_machines(verdict: Verdict, pool: PoolSettings, counted: Amounts, problems: Problems) -> None:
    """Warn if a machine of the pool may have less than its quota counts, which is the most that an overlay gives."""
    declared = pool.autoscale.node if pool.autoscale else {}
    for resource, amount in counted.items():
        for outcome in (outcome for outcome in verdict.outcomes if outcome.pool == pool.name):
            winner = next(iter(outcome.sizing.get(resource, ())), None)
            if (has := winner.capacity[resource] if winner else declared.get(resource, 0)) < amount:
                why = f"because of the overlay {winner.name}" if winner else "where no overlay sets it"
                problems.warn(
                    f"Pool {pool.name}: quota counts {format_quantity(resource, amount)} {resource} for each node, "
                    f"but Karpenter may reckon with {format_quantity(resource, has)} on "
                    f"{machine_text(outcome.labels)}, {why}. Jobs may then be admitted and get no node."
                )
                break


def machine_text(labels: Labels) -> str:
    """Describe a machine, as in `g5.xlarge, spot` or `any type, instance-family g5`."""
    name = labels.get(INSTANCE_TYPE)
    parts = ["any type" if name == OTHER else str(name)]
    for key, value in labels.items():
        short = key.rpartition("/")[2]
        if short == "capacity-type":
            parts.append(str(value))
        elif key != INSTANCE_TYPE:
            parts.append(f"no {short}" if value is None else f"other {short}" if value == OTHER else f"{short} {value}")
    return ", ".join(parts)


def _verdict(
    settings: Settings, pools: Iterable[PoolSettings], node_pools: list[Obj], others: list[Obj], problems: Problems
) -> Verdict:
    ours = [(pool, pool.autoscale) for pool in pools if pool.autoscale and pool.provider == "karpenter"]
    targets = [Target(pool.name, template_labels(pool), launch_requirements(autoscale)) for pool, autoscale in ours]
    for obj in node_pools:
        template = obj["spec"]["template"]
        labels, requirements = dig(template, "metadata", "labels") or {}, dig(template, "spec", "requirements") or []
        targets.append(Target(obj["metadata"]["name"], labels, requirements))
    objects = [*(overlay_object(overlay, settings) for overlay in node_overlays(settings)), *others]
    declared = _catalogue(item for _, autoscale in ours for item in autoscale.instance_types)
    try:
        return judge(map(Overlay.from_object, objects), targets, declared) if objects else Verdict()
    except TooManyKinds:
        if node_overlays(settings):
            problems.error(VARIABLE, "tell too many kinds of machine apart. List instance_types, with their labels.")
        return Verdict()


def _catalogue(items: Iterable[InstanceType]) -> list[InstanceType]:
    """Merge what the pools declare about each instance type, as a type is the same in every pool."""
    types: dict[str, InstanceType] = {}
    for item in items:
        first = types.get(item.name, item)
        labels, prices = {**item.labels, **first.labels}, {**item.prices, **first.prices}
        types[item.name] = InstanceType(item.name, labels, first.zones or item.zones, prices)
    return list(types.values())
