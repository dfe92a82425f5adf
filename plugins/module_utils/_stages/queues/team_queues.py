"""The cohort, and each team's ClusterQueue and LocalQueues."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from ..._engine.context import Context
from ..._engine.namespaces import selector_of
from ..._inventory.kueue_objects import MAX_QUOTAS_PER_GROUP
from ..._inventory.settings import Team
from ..._inventory.wording import count, join_truncated, suggest
from ..._kube.names import COHORT, RENAMED_SUFFIX, TEAM_LABEL
from ..._kube.objects import Obj, dig, is_ours, new_object, with_metadata
from ..._kube.quantity import format_quantity
from ..._model.division import Division, team_tree
from ..._model.fleet import Pool
from ..._model.quota_tree import Grant, QuotaNode
from ..._model.releases import DEFAULT_LOCAL_QUEUE
from .fair_sharing import BALLAST_FLAVOR, ballast, ballast_flavor
from .placement import pools_by_queue
from .renaming import former_name
from .variables import SharingSettings

_RECLAIM = {"any": "Any", "lower_priority": "LowerPriority", "never": "Never"}
_STANDARD_RESOURCES = ("cpu", "memory")
_ENDLESS_PODS = 1_000_000


def check_pool_names(context: Context, pools: Iterable[str]) -> None:
    known = set(pools)
    for team in context.settings.teams:
        for option, per_pool in (("quota", team.quota), ("borrow", team.borrow), ("lend", team.lend)):
            if isinstance(per_pool, dict):
                for name in per_pool.keys() - known:
                    context.problems.error(f"{team.path}.{option}.{name}", f"unknown pool. {suggest(name, known)}")


def local_queue(name: str, namespace: str, cluster_queue: str) -> Obj:
    return new_object("LocalQueue", name, namespace, spec={"clusterQueue": cluster_queue})


def plan_team_queues(
    context: Context,
    pools: Mapping[str, Pool],
    divisions: Mapping[str, Division],
    flavors: Mapping[str, Obj],
    finishing: set[str],
) -> list[Obj]:
    """Return the teams' objects. `finishing` are the former ClusterQueues of renamed teams that still run jobs."""
    tree, objects = team_tree(context.settings.teams, divisions), []
    if grant := ballast(context, pools):
        tree.cohorts[COHORT].grants[BALLAST_FLAVOR] = grant
        objects.append(ballast_flavor())
    objects += [
        new_object("Cohort", name, spec=_quota_spec(context, c.grants, pools)) for name, c in tree.cohorts.items()
    ]
    kept = _kept_namespaces(context)
    _check_derived_resources(context, {resource for pool in pools.values() for resource in pool.capacity})
    for team in context.settings.teams:
        node, made = tree.queues[team.name], []
        order = sorted(node.grants, key=lambda name: _preference(pools[name], node.grants[name], flavors[name]))
        for queue, of_queue in pools_by_queue(context, team, pools).items():
            grants = _with_pod_quota(context, {name: node.grants[name] for name in order if name in of_queue}, pools)
            spec = {
                "cohortName": node.parent,
                "namespaceSelector": selector_of([*team.namespaces, *kept[queue]]),
                **_contention_spec(context, team, node),
            }
            former = former_name(team, queue)
            names = set(filter(None, [queue, former, "default" if team.default_queue and queue == team.name else None]))
            made += [local_queue(name, namespace, queue) for namespace in team.namespaces for name in names]
            if former and former in finishing:
                made += _while_renamed(context, (former, queue), spec, grants, pools)
            else:
                made.append(new_object("ClusterQueue", queue, spec={**spec, **_quota_spec(context, grants, pools)}))
        objects += [with_metadata(obj, "labels", {TEAM_LABEL: team.name}) for obj in made]
        _check_team(context, team, pools, node.grants)
    return objects


def _while_renamed(
    context: Context, names: tuple[str, str], spec: Obj, grants: dict[str, Grant], pools: Mapping[str, Pool]
) -> list[Obj]:
    """Return the former and the new ClusterQueue, in a cohort that has the team's limits and weight."""
    former, queue = names
    context.problems.warn(
        f"ClusterQueue {former} keeps the quota of {queue} while its jobs finish, and {queue} gets whatever is free of "
        "it. The first run after that removes it. Keep renamed_from for as long as any job names the former queue."
    )
    whole = {name: Grant(grant.nominal) for name, grant in grants.items()}
    nothing = {name: Grant(dict.fromkeys(grant.nominal, 0)) for name, grant in grants.items()}
    limits = {name: replace(grant, nominal=nothing[name].nominal) for name, grant in grants.items()}
    weight = {key: spec[key] for key in spec.keys() & {"fairSharing"}}
    cohort = {"parentName": spec["cohortName"], **weight, **_quota_spec(context, limits, pools)}
    inside = {**spec, "cohortName": queue + RENAMED_SUFFIX}
    # With these weights, the new queue's jobs never evict the former's for a fair share.
    heavy, light = ({"fairSharing": {"weight": each}} if weight else {} for each in ("1M", "1"))
    return [
        new_object("Cohort", queue + RENAMED_SUFFIX, spec=cohort),
        new_object("ClusterQueue", former, spec={**inside, **heavy, **_quota_spec(context, whole, pools)}),
        new_object("ClusterQueue", queue, spec={**inside, **light, **_quota_spec(context, nothing, pools)}),
    ]


def _with_pod_quota(context: Context, grants: dict[str, Grant], pools: Mapping[str, Pool]) -> dict[str, Grant]:
    """Add a quota of pods that never runs out, where Kueue places pods on nodes and pod slots are not divided.

    There, a pod set needs a flavor, and one without requests gets a flavor only from a queue that counts pods.
    """
    if not context.settings.of(SharingSettings).places_on_nodes or any(pools[n].autoscale_limits for n in grants):
        return grants
    return {name: replace(grant, nominal={"pods": _ENDLESS_PODS, **grant.nominal}) for name, grant in grants.items()}


def _contention_spec(context: Context, team: Team, node: QuotaNode) -> Obj:
    """Return the fields of a ClusterQueue that decide who waits and who is evicted when the pools are full."""
    spec: Obj = {
        # By default, Kueue would sooner send an owner to borrow other hardware than take back its own.
        "flavorFungibility": {"whenCanPreempt": "TryNextFlavor" if team.reclaim == "never" else "MayStopSearch"},
        "preemption": {
            "reclaimWithinCohort": _RECLAIM[team.reclaim],
            "withinClusterQueue": "LowerPriority" if team.preempt_lower_priority else "Never",
        },
    }
    if team.strict_order:
        spec["queueingStrategy"] = "StrictFIFO"
    if context.settings.of(SharingSettings).fair_sharing:
        weight = node.weight
        spec["fairSharing"] = {"weight": str(weight) if weight.denominator == 1 else f"{weight * 1000}m"}
    return spec


def _kept_namespaces(context: Context) -> dict[str, list[str]]:
    """Return the namespaces that each ClusterQueue must keep admitting because, without pruning, LocalQueues stay."""
    kept = defaultdict(list)
    if not context.settings.prune:
        for queue in filter(is_ours, context.snapshot.objects.of("LocalQueue")):
            kept[dig(queue, "spec", "clusterQueue")].append(queue["metadata"]["namespace"])
    return kept


def _check_derived_resources(context: Context, covered: set[str]) -> None:
    """Report resources that Kueue is configured to charge for, but that no node has and so no team has quota for."""
    resources = dig(context.kueue.config, "resources") or {}
    if resources.get("quotaCheckStrategy") == "IgnoreUndeclared":
        return
    for rule in resources.get("transformations") or []:
        outputs = set(dig(rule, "outputs") or ()) - covered
        if outputs and dig(rule, "input") in covered and not context.kueue.ignores(rule["input"]):
            context.problems.error(
                "resources.transformations in Kueue's configuration",
                f"charges {join_truncated(sorted(outputs))} for {rule['input']}. Teams have no quota for that, so "
                "their jobs would never start. Remove the transformation, or write the queues in "
                "gpufleet_cluster_queues.",
            )
    if classes := sorted({str(dig(item, "name")) for item in resources.get("deviceClassMappings") or []} - covered):
        context.problems.warn(
            f"Teams have no quota for {join_truncated(classes)}, so their jobs that claim it will not start."
        )


def _preference(pool: Pool, grant: Grant, flavor: Obj) -> tuple[int | str, ...]:
    """Return the sort key of a flavor in a team's ClusterQueue.

    Kueue takes the first flavor whose quota fits, whatever its nodes are like. CPU pools come first, to keep CPU jobs
    off GPU nodes. The team's own pools follow, as nobody can reclaim those. Existing nodes come before those that an
    autoscaler would launch. A flavor without a model label may match any model, so it comes late. Large nodes come
    early, as any pod fits there.
    """
    owed = sum(grant.nominal.get(unit, 0) for unit in pool.units)
    if pool.is_cpu_only:
        # Pools of another architecture follow `cpu`, as most images cannot run there.
        return (
            0,
            pool.name.startswith("cpu-") and not pool.settings.selector,
            bool(pool.autoscale_limits),
            -owed,
            pool.name,
        )
    return (
        1,
        not owed,
        bool(pool.autoscale_limits),
        len(flavor["spec"]["nodeLabels"]) == 1,
        -pool.most_devices,
        -owed,
        pool.name,
    )


def _quota_spec(context: Context, grants: dict[str, Grant], pools: Mapping[str, Pool]) -> Obj:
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
        grants = {name: grant for name, grant in grants.items() if name not in pools or _can_use(pools[name], grant)}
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


def _can_use(pool: Pool, grant: Grant) -> bool:
    return any(grant.nominal.get(unit) or grant.borrowing.get(unit) != 0 for unit in pool.units)


def _check_team(context: Context, team: Team, pools: Mapping[str, Pool], grants: Mapping[str, Grant]) -> None:
    if team.default_queue and not context.kueue.has(DEFAULT_LOCAL_QUEUE):
        cause = f"needs Kueue {DEFAULT_LOCAL_QUEUE.since} or later, or its feature gate {DEFAULT_LOCAL_QUEUE.gate}."
        context.problems.error(f"{team.path}.default_queue", cause)
    if (
        grants
        and all(pool.uses_kueue for pool in context.fleet.pools.values())
        and not any(_can_use(pools[name], grant) for name, grant in grants.items())
    ):
        context.problems.warn(f"Team {team.name} has no quota and may not borrow, so none of its jobs can start.")
    for name, portion in team.quota.items():
        if portion.percent and name in grants and not any(grants[name].nominal.get(u) for u in pools[name].units):
            context.problems.warn(f"{portion.path}: {float(portion.percent):g}% of the pool rounds down to nothing.")
