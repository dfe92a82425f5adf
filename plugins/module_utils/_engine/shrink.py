"""Notices when the cluster or the inventory has lost so much that it is probably an accident."""

from __future__ import annotations

import json
from fractions import Fraction
from typing import Any

from .._inventory.wording import join_truncated
from .._kube.names import (
    AUTOSCALER_LABEL,
    DEFAULT_TEAM,
    FOR_MANAGER_ANNOTATION,
    POOL_LABEL,
    SYSTEM_NAMESPACE,
    TEAM_LABEL,
)
from .._kube.objects import Obj, Objects, Ref, annotations_of, compact_json, dig, digest, is_ours, labels_of, new_object
from .._kube.quantity import Amounts, format_quantity
from .._model.autoscale_limits import recorded_autoscale_limits
from .._model.capacity import installed_resources, total
from .._model.claims import OTHER_NAME
from .._model.fleet import Fleet
from .._model.portions import card_count
from .context import Context

RECORD = Ref("ConfigMap", SYSTEM_NAMESPACE, "gpufleet-pools")
RECORD_FORMAT = 1
LARGEST_SILENT_LOSS = Fraction(1, 4)
_ADVICE = "If this is meant, add `shrink` to gpufleet_allow."


def pool_record(context: Context, fleet: Fleet) -> Obj:
    """Return the ConfigMap with the pools' sizes, which the next run compares with."""
    return new_object(
        RECORD.kind, RECORD.name, RECORD.namespace, data={"pools.json": compact_json(_record_content(context, fleet))}
    )


def recorded_pools(objects: Objects) -> dict[str, Amounts]:
    """Return what each pool counted at the last run. Without a readable record there are none."""
    try:
        return dict(_parsed(dig(objects.get(RECORD), "data", "pools.json") or "")["pools"])
    except ValueError:
        return {}


def check_record_format(context: Context) -> None:
    """Refuse a record that a later release wrote, which this run would misread and overwrite."""
    if (found := _stored_format(context)) > RECORD_FORMAT:
        cause = f"pools.json has the format {found}, and this release of gpufleet.kueue reads {RECORD_FORMAT}."
        context.problems.error(str(RECORD), f"{cause} A later release has written it, so upgrade the collection.")


def check_shrink(context: Context, fleet: Fleet) -> None:
    before, installed = _recorded(context), _under_both_names(_still_installed(context, fleet))
    for name, had in before.get("pools", {}).items():
        if name in fleet.pools and fleet.pools[name].autoscale_limits:
            # An autoscaled pool's size comes from the inventory, not from its nodes.
            continue
        has = _under_both_names(fleet.pools[name].counted if name in fleet.pools else {})
        lost = card_count(had) - card_count({resource: has.get(resource, 0) for resource in had})
        if before["inventory"] != _inventory_digest(context):
            # The pools' definitions have changed, so only devices that left the cluster count as lost.
            gone = {r: max(0, before["cluster"].get(r, 0) - installed.get(r, 0)) for r in had}
            lost = min(lost, card_count(gone)) if _still_wanted(name, before, context) else Fraction(0)
        if lost > card_count(had) * LARGEST_SILENT_LOSS:
            numbers = join_truncated(
                f"{r} from {format_quantity(r, n)} to {format_quantity(r, has.get(r, 0))}" for r, n in had.items()
            )
            fate = "lose over a quarter of what it had" if name in fleet.pools else "vanish"
            context.problems.error(
                f"Pool {name}",
                f"would {fate} ({numbers}), and the inventory does not ask for that. "
                f"Check its nodes and their device plugin. {_ADVICE}",
                consent="shrink",
            )


def _under_both_names(amounts: Amounts) -> Amounts:
    """Devices that move between the device plugin and DRA are not lost."""
    return total([amounts, {OTHER_NAME[r]: amount for r, amount in amounts.items() if r in OTHER_NAME}])


def check_teams_remain(context: Context) -> None:
    """Refuse to remove every team's queue when the inventory lists no team, as when a variables file is not found."""
    written = {queue.name for queue in context.settings.cluster_queues}
    staying = {team.name for team in context.settings.teams}
    ours = {
        obj["metadata"]["name"]
        for obj in context.snapshot.objects.of("ClusterQueue")
        if is_ours(obj) and (TEAM_LABEL in labels_of(obj) or not written)
        if labels_of(obj).get(TEAM_LABEL) not in staying
        if context.settings.membership.lists_no_teams or FOR_MANAGER_ANNOTATION not in annotations_of(obj)
    }
    if lost := sorted(ours - written - {DEFAULT_TEAM}):
        context.problems.error(
            "gpufleet_teams",
            f"is empty, but an earlier run made the queues {join_truncated(lost)}, which would all be removed. "
            f"Check that the inventory's variables were loaded. {_ADVICE}",
            consent="shrink",
        )


def _record_content(context: Context, fleet: Fleet) -> dict[str, Any]:
    pools = {name: {unit: pool.counted.get(unit, 0) for unit in pool.units} for name, pool in fleet.pools.items()}
    units = {unit for counted in pools.values() for unit in counted}
    return {
        "format": RECORD_FORMAT,
        "inventory": _inventory_digest(context),
        "declared": sorted(pool.name for pool in context.settings.pools if pool.selector),
        "pools": pools,
        "cluster": {resource: amount for resource, amount in _installed(fleet).items() if resource in units},
    }


def _inventory_digest(context: Context) -> str:
    settings = context.settings
    declared = [(pool.name, pool.selector) for pool in settings.pools if pool.selector]
    return digest([declared, settings.exclude_nodes, settings.capacity, *sorted(settings.workers)])


def _installed(fleet: Fleet) -> Amounts:
    return total(map(installed_resources, fleet.lasting(fleet.nodes)))


def _still_installed(context: Context, fleet: Fleet) -> Amounts:
    """Total the lasting nodes, including those that this run's inventory hands to an autoscaler."""
    autoscaled = recorded_autoscale_limits(context.snapshot.objects)
    lasting_before = {
        node.name
        for node in context.snapshot.nodes
        if AUTOSCALER_LABEL not in node.labels and node.labels.get(POOL_LABEL) not in (None, *autoscaled)
    }
    names = lasting_before | {node.name for node in fleet.lasting(fleet.nodes)}
    return total(installed_resources(node) for node in fleet.nodes if node.name in names)


def _still_wanted(name: str, before: dict[str, Any], context: Context) -> bool:
    return name not in before["declared"] or any(pool.name == name for pool in context.settings.pools)


def _stored_text(context: Context) -> str | None:
    text: str | None = dig(context.snapshot.objects.get(RECORD), "data", "pools.json")
    return text


def _stored_format(context: Context) -> int:
    """Return 0 for a record that is missing or unreadable."""
    try:
        return int(json.loads(_stored_text(context) or "")["format"])
    except (ValueError, KeyError, TypeError, OverflowError):
        return 0


def _recorded(context: Context) -> dict[str, Any]:
    text = _stored_text(context)
    if text is None or _stored_format(context) > RECORD_FORMAT:
        return {}
    try:
        return _parsed(text)
    except ValueError:
        context.problems.warn(f"{RECORD} is damaged, so this run cannot tell whether a pool has shrunk.")
        return {}


def _parsed(text: str) -> dict[str, Any]:
    try:
        record = json.loads(text)
        return {
            "inventory": record["inventory"],
            "declared": list(record["declared"]),
            "pools": {name: {r: int(n) for r, n in had.items()} for name, had in record["pools"].items()},
            "cluster": {resource: int(amount) for resource, amount in record["cluster"].items()},
        }
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(error) from error
