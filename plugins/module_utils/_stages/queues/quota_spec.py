"""The quotas of a team's ClusterQueue or of a Cohort, as Kueue's resource groups."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

from ..._engine.context import Context
from ..._inventory.kueue_objects import MAX_QUOTAS_PER_GROUP
from ..._inventory.wording import count
from ..._kube.objects import Obj, dig
from ..._kube.quantity import format_quantity
from ..._model.fleet import Pool
from ..._model.maintenance import ENDLESS_PODS
from ..._model.node_labels import without_platform
from ..._model.quota_tree import Grant

_STANDARD_RESOURCES = ("cpu", "memory")


def flavor_preference(pool: Pool, grant: Grant, flavor: Obj, wants_lesser: bool) -> tuple[int | str, ...]:
    """Return the sort key of a flavor in a team's ClusterQueue.

    Kueue takes the first flavor whose quota fits, whatever its nodes are like. CPU pools come first, to keep CPU jobs
    off GPU nodes. Whole cards on the usual platform come before slices and other platforms, unless the team's quota
    names only those (`wants_lesser`). Then the team's own pools come first, as nobody can reclaim those. Existing nodes
    come before those that an autoscaler would launch. A flavor without a model label may match any model, so it comes
    late. Large nodes come early, as any pod fits there.
    """
    owed = sum(grant.nominal.get(unit, 0) for unit in pool.units)
    if pool.is_cpu_only:
        # Pools of another platform follow all others, as most images cannot run there.
        return (2 if pool.is_foreign else 0, bool(pool.autoscale_limits), -owed, pool.name)
    return (
        3 if pool.is_foreign and not wants_lesser else 1,
        not wants_lesser,
        pool.is_sliced,
        not owed,
        bool(pool.autoscale_limits),
        len(without_platform(flavor["spec"]["nodeLabels"])) == 1,
        -pool.most_devices,
        -owed,
        pool.name,
    )


def quota_spec(context: Context, grants: dict[str, Grant], pools: Mapping[str, Pool]) -> Obj:
    """Return the quotas as one resource group, so that a job's CPU and memory come from the pool of its GPUs."""
    group = dig(context.kueue.api.schemas.get("ClusterQueue"), "properties", "spec", "properties", "resourceGroups")
    most_flavors, most_resources = (
        dig(group, "items", "properties", field, "maxItems") or 64 for field in ("flavors", "coveredResources")
    )

    def covered() -> list[str]:
        resources = {resource for grant in grants.values() for resource in grant.nominal}
        ordered = [*_STANDARD_RESOURCES, *sorted(resources.difference(_STANDARD_RESOURCES))]
        return [resource for resource in ordered if not context.kueue.ignores(resource)]

    def fits(resources: list[str]) -> bool:
        quotas = len(grants) * len(resources)
        return len(grants) <= most_flavors and len(resources) <= most_resources and quotas <= MAX_QUOTAS_PER_GROUP

    if not fits(resources := covered()):
        grants = {name: grant for name, grant in grants.items() if name not in pools or can_use(pools[name], grant)}
        if not fits(resources := covered()):
            context.problems.error(
                "gpufleet_pools",
                f"a queue would need {count(len(grants), 'pool')} and {count(len(resources), 'resource')}, but this "
                f"Kueue release allows {most_flavors} and {most_resources}, and {MAX_QUOTAS_PER_GROUP} pairs of them. "
                "Merge pools with a selector, exclude nodes, or list resources that need no quota under "
                "resources.excludeResourcePrefixes in gpufleet_kueue_config.",
            )
    if not grants:
        return {}
    flavors = [{"name": name, "resources": [_quota(r, grant) for r in resources]} for name, grant in grants.items()]
    return {"resourceGroups": [{"coveredResources": resources, "flavors": flavors}]}


def _quota(resource: str, grant: Grant) -> Obj:
    quota = {"name": resource, "nominalQuota": format_quantity(resource, grant.nominal.get(resource, 0))}
    for field, limits in (("borrowingLimit", grant.borrowing), ("lendingLimit", grant.lending)):
        if resource in limits:
            quota[field] = format_quantity(resource, limits[resource])
    return quota


def can_use(pool: Pool, grant: Grant) -> bool:
    return any(grant.nominal.get(unit) or grant.borrowing.get(unit) != 0 for unit in pool.units)


def with_pod_quota(context: Context, grants: dict[str, Grant], closed: Iterable[str]) -> dict[str, Grant]:
    """Add a quota of pods: none in the pools that are `closed`, and else an endless one unless pod slots are divided.

    Where Kueue places pods on nodes, a pod set needs a flavor, and one without requests gets a flavor only from a
    queue that counts pods.
    """
    if grants.keys() <= set(context.target.placed_pools) or closed:
        grants = {name: replace(each, nominal={"pods": ENDLESS_PODS, **each.nominal}) for name, each in grants.items()}
    return grants | {name: _without_pods(grants[name]) for name in closed}


def _without_pods(grant: Grant) -> Grant:
    lending = {resource: limit for resource, limit in grant.lending.items() if resource != "pods"}
    return Grant({**grant.nominal, "pods": 0}, {**grant.borrowing, "pods": 0}, lending)


def never_borrowing(grant: Grant, pool: Pool) -> Grant:
    """Return a grant that is never exceeded, as Kueue may evict from a queue that borrows anything at all.

    Devices such as network cards have no cap. So the queue's quota is the whole pool's, of which it lends its part.
    """
    uncapped = {r: n for r, n in pool.capacity.items() if r not in grant.borrowing and n > grant.nominal.get(r, 0)}
    lent = {resource: grant.lending.get(resource, grant.nominal.get(resource, 0)) for resource in uncapped}
    return Grant({**grant.nominal, **uncapped}, dict.fromkeys(grant.nominal, 0), {**grant.lending, **lent})
