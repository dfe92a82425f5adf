"""A KAI pool's shard, and its queues: one parent, and a leaf for each team."""

from __future__ import annotations

from ..._inventory.settings import Settings, Shard
from ..._kube.names import POOL_LABEL, TEAM_LABEL
from ..._kube.objects import Obj, new_object, with_metadata
from ..._kube.quantity import Amounts
from ..._model.capacity import total
from ..._model.fleet import Pool
from ..._model.quota_tree import Grant, QuotaTree
from ..queues.variables import SharingSettings
from .api import DIMENSIONS, QUEUE_KIND, SHARD_KIND, UNLIMITED, KaiNames, in_kai_units, leaf_name, parent_name


def shard(pool: Pool) -> Obj:
    given = pool.settings.shard or Shard()
    tuning = {
        "placementStrategy": given.placement,
        "queueDepthPerAction": given.queue_depth,
        "minRuntime": {f"{action}MinRuntime": duration for action, duration in given.min_runtime.items()},
    }
    spec = {"partitionLabelValue": pool.name, **{field: value for field, value in tuning.items() if value}}
    obj = new_object(SHARD_KIND, pool.name, spec=spec)
    return pool.autoscale_limits.recorded_on(obj) if pool.autoscale_limits else obj


def queues(pool: Pool, settings: Settings, tree: QuotaTree, beside: Amounts, names: KaiNames) -> list[Obj]:
    """Render one pool's part of the tree. `beside` is the quota of the parent's other children.

    Every queue has the shard's label, as a shard drops one that lacks it, and with it the queue's children.
    """
    labels = {names.pool_label: pool.name, POOL_LABEL: pool.name}
    nodes = (*tree.cohorts.values(), *tree.queues.values())
    whole = total([beside, *(node.grants[pool.name].nominal for node in nodes if pool.name in node.grants)])
    parent = new_object(QUEUE_KIND, parent_name(pool.name), spec={"resources": _resources(Grant(whole), 1)})
    objects = [with_metadata(parent, "labels", labels)]
    for team in settings.teams:
        node = tree.queues[team.name]
        # Without fair sharing, `share` is the weight. At 0, the team's claim to idle GPUs would yield to all others.
        weight = node.weight if settings.of(SharingSettings).fair_sharing else team.weight or 1
        number = int(weight) if weight.denominator == 1 else float(weight)
        spec = {
            "parentQueue": parent_name(pool.name),
            "resources": _resources(node.grants[pool.name], number),
        }
        leaf = new_object(QUEUE_KIND, leaf_name(team.name, pool.name), spec=spec)
        objects.append(with_metadata(leaf, "labels", {**labels, TEAM_LABEL: team.name}))
    return objects


def _resources(grant: Grant, weight: float) -> Obj:
    """Return a queue's `resources` with every field set. KAI reads a missing limit as 0, which blocks every pod."""
    most: Amounts = {resource: grant.nominal.get(resource, 0) + cap for resource, cap in grant.borrowing.items()}
    return {
        dimension: {
            "quota": in_kai_units(dimension, grant.nominal),
            "limit": in_kai_units(dimension, most) if most.keys() & set(resources) else UNLIMITED,
            "overQuotaWeight": weight,
        }
        for dimension, (resources, _) in DIMENSIONS.items()
    }
