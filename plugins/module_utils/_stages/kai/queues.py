"""A KAI pool's shard, and its queues: one parent, and below it the departments and teams."""

from __future__ import annotations

from ..._inventory.settings import Settings, Shard, Team
from ..._kube.names import DEPARTMENT_LABEL, POOL_LABEL, TEAM_LABEL
from ..._kube.objects import Obj, new_object, with_metadata
from ..._kube.quantity import Amounts
from ..._model.capacity import total
from ..._model.division import Division, borrow_weight
from ..._model.fleet import Pool
from ..._model.maintenance import closed_pools
from ..._model.quota_tree import Grant
from ..queues.variables import SharingSettings
from .api import DIMENSIONS, QUEUE_KIND, SHARD_KIND, UNLIMITED, KaiNames, in_kai_units, parent_name, queue_name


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


def queues(pool: Pool, settings: Settings, division: Division, beside: Amounts, names: KaiNames) -> list[Obj]:
    """Render one pool's tree. `beside` is the quota of the parent's other children.

    Unlike a cohort's, a KAI queue's quota includes its children's. Every queue has the shard's label, as a shard drops
    one that lacks it, and with it the queue's children.
    """
    labels = {names.pool_label: pool.name, POOL_LABEL: pool.name}
    resources = _resources(Grant(total([beside, division.spare, *division.remainders.values()])), 1)
    if pool.name in closed_pools(settings, None):
        resources = {dimension: {**fields, "limit": 0} for dimension, fields in resources.items()}
    parent = new_object(QUEUE_KIND, parent_name(pool.name), spec={"resources": resources})
    objects = [with_metadata(parent, "labels", labels)]
    for owner in (*settings.departments, *settings.teams):
        # Without fair sharing, `share` is the weight. At 0, the owner's claim to idle GPUs would yield to all others.
        weight = borrow_weight(owner) if settings.of(SharingSettings).fair_sharing else owner.weight or 1
        number = int(weight) if weight.denominator == 1 else float(weight)
        spec = {
            "parentQueue": queue_name(owner.department, pool.name) if owner.department else parent_name(pool.name),
            "resources": _resources(division.grants[owner.key], number),
        }
        queue = new_object(QUEUE_KIND, queue_name(owner.name, pool.name), spec=spec)
        label = TEAM_LABEL if isinstance(owner, Team) else DEPARTMENT_LABEL
        objects.append(with_metadata(queue, "labels", {**labels, label: owner.name}))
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
