"""The consent `shrink`: the cluster or the inventory has lost so much that it is probably an accident."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from functools import cache

from .._engine.context import Context
from .._inventory.problems import Risk
from .._inventory.settings import DEFAULT_TEAM_PATH
from .._inventory.wording import join_truncated
from .._kube.names import AUTOSCALER_LABEL, DEFAULT_TEAM, FOR_MANAGER_ANNOTATION, POOL_LABEL, TEAM_LABEL
from .._kube.objects import annotations_of, is_ours, labels_of
from .._kube.quantity import Amounts, format_quantity
from .._model.autoscale_limits import recorded_autoscale_limits
from .._model.capacity import installed_resources, total
from .._model.claims import OTHER_NAME
from .._model.pool_record import PoolRecord
from .._model.portions import card_count

LARGEST_SILENT_LOSS = Fraction(1, 4)
_ADVICE = "If this is meant, add `shrink` to gpufleet_allow."


def shrunken_pools(context: Context) -> Iterator[Risk]:
    fleet, listed = context.fleet, {pool.name for pool in context.settings.pools}
    before = PoolRecord.stored(context.cluster.objects) or PoolRecord()
    is_redefined = before.inventory != PoolRecord.of(context.settings, fleet).inventory
    installed = cache(lambda: _under_both_names(_still_installed(context)))
    for name, had in before.pools.items():
        if name in fleet.pools and fleet.pools[name].autoscale_limits:
            # An autoscaled pool's size comes from the inventory, not from its nodes.
            continue
        pool = fleet.pools.get(name)
        # Devices that are only out of service are still there.
        has = _under_both_names(total([pool.counted, *pool.out_of_service.values()]) if pool else {})
        lost = card_count(had) - card_count({resource: has.get(resource, 0) for resource in had})
        if not lost:
            continue
        gone = card_count({r: max(0, before.cluster.get(r, 0) - installed().get(r, 0)) for r in had})
        if is_redefined:
            # The pools' definitions have changed, so only devices that left the cluster count as lost.
            lost = min(lost, gone) if name in listed or name not in before.declared else Fraction(0)
        is_one_node = pool and pool.nodes and lost <= min(gone, (card_count(had) - lost) / len(pool.nodes))
        if lost > card_count(had) * LARGEST_SILENT_LOSS and not is_one_node:
            numbers = join_truncated(
                f"{r} from {format_quantity(r, n)} to {format_quantity(r, has.get(r, 0))}" for r, n in had.items()
            )
            fate = "lose over a quarter of what it had" if name in fleet.pools else "vanish"
            cause = f"would {fate} ({numbers}), and the inventory does not ask for that."
            yield Risk("shrink", f"Pool {name}", f"{cause} Check its nodes and their device plugin. {_ADVICE}")


def lost_teams(context: Context) -> Iterator[Risk]:
    """Guard the teams' queues against an inventory that lists no team, as when a file of variables is not found."""
    settings = context.settings
    is_listed = any(team.path != DEFAULT_TEAM_PATH and not team.is_only_managers for team in settings.teams)
    if not settings.prune or settings.invalid or (is_listed and not settings.membership.lists_no_teams):
        return
    written, staying = {queue.name for queue in settings.cluster_queues}, {team.name for team in settings.teams}
    ours = {
        obj["metadata"]["name"]
        for obj in context.cluster.objects.of("ClusterQueue")
        if is_ours(obj) and (TEAM_LABEL in labels_of(obj) or not written)
        if labels_of(obj).get(TEAM_LABEL) not in staying
        if settings.membership.lists_no_teams or FOR_MANAGER_ANNOTATION not in annotations_of(obj)
    }
    if lost := sorted(ours - written - {DEFAULT_TEAM}):
        cause = f"is empty, but an earlier run made the queues {join_truncated(lost)}, which would all be removed."
        yield Risk("shrink", "gpufleet_teams", f"{cause} Check that the inventory's variables were loaded. {_ADVICE}")


def _under_both_names(amounts: Amounts) -> Amounts:
    """Count each device under its device plugin's name and under DRA's, as one that moves between them is not lost."""
    return total([amounts, {OTHER_NAME[r]: amount for r, amount in amounts.items() if r in OTHER_NAME}])


def _still_installed(context: Context) -> Amounts:
    """Total the nodes that no autoscaler runs, and those that this run's inventory hands to one."""
    fleet, autoscaled = context.fleet, recorded_autoscale_limits(context.cluster.objects)
    lasting_before = {
        node.name
        for node in context.cluster.nodes
        if AUTOSCALER_LABEL not in node.labels and node.labels.get(POOL_LABEL) not in (None, *autoscaled)
    }
    names = lasting_before | {node.name for node in fleet.lasting(fleet.nodes)}
    return total(installed_resources(node) for node in fleet.nodes if node.name in names)
