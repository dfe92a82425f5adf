"""The cohorts, and each team's ClusterQueues and LocalQueues."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime

from ..._engine.context import Context
from ..._inventory.fields import typed_keys
from ..._inventory.organisation import user_queue
from ..._inventory.settings import Team, TeamQueue
from ..._inventory.wording import join_truncated, suggest
from ..._kube.names import (
    ALLOWANCE_ANNOTATION,
    COHORT,
    DEFAULT_QUEUE,
    DEPARTMENT_LABEL,
    FOR_MANAGER_ANNOTATION,
    PREEMPTIBLE_ANNOTATION,
    RENAMED_SUFFIX,
    TEAM_LABEL,
)
from ..._kube.objects import Obj, compact_json, dig, is_ours, new_object, with_metadata
from ..._model.division import Division, team_tree
from ..._model.fleet import Pool
from ..._model.maintenance import closed_pools, with_closed_flavors
from ..._model.namespaces import selector_of
from ..._model.quota_tree import Grant, QuotaNode
from ..._model.releases import DEFAULT_LOCAL_QUEUE, HIERARCHICAL_COHORTS
from ..._multikueue.manager import SENDING_SPEC
from .empty_quotas import check_empty_quotas
from .fair_sharing import BALLAST_FLAVOR, ballast, ballast_flavor
from .per_user import PER_USER_SPEC
from .placement import pools_by_queue
from .quota_spec import flavor_preference, never_borrowing, quota_spec, with_pod_quota
from .renaming import former_name
from .team_spec import contention_spec, weight_spec, with_own_spec


def check_pool_names(context: Context, pools: Iterable[str]) -> None:
    known, settings = set(pools), context.settings
    named = {
        f"{owner.path}.{option}.{name}": name
        for owner in settings.owners
        for option, per_pool in (("quota", owner.quota), ("borrow", owner.borrow), ("lend", owner.lend))
        if isinstance(per_pool, dict)
        for name in typed_keys(per_pool)
    }
    for budget in filter(None, (team.budget for team in settings.teams)):
        named |= {f"{budget.path}.gpu_hours.{name}": name for name in typed_keys(budget.gpu_hours)}
    # A pool may be removed once its reservations are over.
    for each in (each for each in settings.reservations if settings.now and each.until > settings.now):
        named |= {f"{each.path}.quota.{name}": name for name in typed_keys(each.quota)}
        named |= {f"{each.path}.maintenance[{index}]": name for index, name in enumerate(each.maintenance)}
    for path, name in named.items():
        if name not in known:
            context.problems.error(path, f"unknown pool. {suggest(name, known)}")


def local_queue(name: str, namespace: str, cluster_queue: str) -> Obj:
    return new_object("LocalQueue", name, namespace, spec={"clusterQueue": cluster_queue})


@dataclass
class TeamQueues:
    context: Context
    pools: Mapping[str, Pool]
    flavors: Mapping[str, Obj]
    # The former ClusterQueues of renamed teams that still run jobs.
    finishing: set[str]
    # The ClusterQueues that have a `spec` of the inventory's, each with its path.
    with_spec: list[tuple[str, Obj]] = field(default_factory=list)

    def plan(self, divisions: Mapping[str, Division]) -> list[Obj]:
        context, pools = self.context, self.pools
        tree, objects = team_tree(context.settings, pools, divisions), []
        if grant := ballast(context, pools):
            tree.cohorts[COHORT].grants[BALLAST_FLAVOR] = grant
            objects.append(ballast_flavor())
        departments = {department.name for department in context.settings.departments}
        objects += [self._cohort(node, node.name in departments) for node in tree.cohorts.values()]
        _check_derived_resources(context, {resource for pool in pools.values() for resource in pool.capacity})
        kept = _kept_namespaces(context)
        # A name that is used twice has its own error, and only one place in the tree.
        for team in (t for t in context.settings.teams if all(queue.key in tree.queues for queue in t.all_queues)):
            made = [obj for queue in team.all_queues for obj in self._queue(team, queue, tree.queues[queue.key], kept)]
            if team.is_only_managers:
                made = [with_metadata(obj, "annotations", {FOR_MANAGER_ANNOTATION: "true"}) for obj in made]
            objects += [with_metadata(obj, "labels", {TEAM_LABEL: team.name}) for obj in made]
            _check_team(context, team, pools, {pool: each.grants[team.name] for pool, each in divisions.items()})
        check_empty_quotas(context, tree, divisions)
        return objects

    def _cohort(self, node: QuotaNode, is_department: bool) -> Obj:
        spec = quota_spec(self.context, node.grants, self.pools)
        if not node.parent:
            return new_object("Cohort", node.name, spec=spec)
        if not self.context.kueue.has(HIERARCHICAL_COHORTS):
            needed = HIERARCHICAL_COHORTS
            cause = f"departments and further queues need Kueue {needed.since} or later, with {needed.gate}."
            self.context.problems.error("gpufleet_departments" if is_department else "gpufleet_teams", cause)
        spec = {"parentName": node.parent, **weight_spec(self.context, node.weight), **spec}
        label = DEPARTMENT_LABEL if is_department else TEAM_LABEL
        return with_metadata(new_object("Cohort", node.name, spec=spec), "labels", {label: node.name})

    def _queue(self, team: Team, queue: TeamQueue, node: QuotaNode, kept: Mapping[str, list[str]]) -> list[Obj]:
        """Return a queue's ClusterQueue and LocalQueues, and those of its twin for autoscaled pools."""
        context, pools, made = self.context, self.pools, []
        lesser = _lesser_pools_asked_for(queue.quota or team.quota, node.grants, pools)
        order = sorted(
            node.grants,
            key=lambda name: flavor_preference(pools[name], node.grants[name], self.flavors[name], name in lesser),
        )
        owed = {
            name: node.grants[name] if queue.preemptible else never_borrowing(node.grants[name], pools[name])
            for name in order
        }
        for name, of_queue in pools_by_queue(context, queue.key, pools).items():
            closed = {pool: end for pool, end in closed_pools(context.settings, queue).items() if pool in of_queue}
            grants = with_pod_quota(context, {pool: owed[pool] for pool in order if pool in of_queue}, closed)
            spec = {
                "cohortName": node.parent,
                "namespaceSelector": selector_of([*team.namespaces, *kept[name]]),
                **contention_spec(context, team, queue, node.weight),
                **(SENDING_SPEC if context.settings.workers else {}),
                **(PER_USER_SPEC if team.per_user and name == team.name else {}),
            }
            names = _local_queue_names(team, queue, name)
            made += [local_queue(each, namespace, name) for namespace in team.namespaces for each in names]
            if (former := former_name(team, name)) and former in self.finishing:
                cohort, *queues = self._while_renamed((former, name), spec, grants)
                made.append(cohort)
            else:
                queues = [new_object("ClusterQueue", name, spec={**spec, **quota_spec(context, grants, pools)})]
            if team.budget and name == team.name:
                budget = {ALLOWANCE_ANNOTATION: compact_json(team.budget.record())}
                queues = [with_metadata(obj, "annotations", budget) for obj in queues]
            made += [self._completed(queue, obj, closed) for obj in queues]
        return made

    def _completed(self, queue: TeamQueue, obj: Obj, closed: dict[str, datetime]) -> Obj:
        if queue.spec:
            obj = with_own_spec(self.context, queue, obj, self.pools)
            self.with_spec.append((queue.path, obj))
        if not queue.preemptible:
            obj = with_metadata(obj, "annotations", {PREEMPTIBLE_ANNOTATION: "false"})
        return with_closed_flavors(obj, closed)

    def _while_renamed(self, names: tuple[str, str], spec: Obj, grants: dict[str, Grant]) -> list[Obj]:
        """Return a cohort that has the queue's limits and weight, and in it the former and the new ClusterQueue."""
        context, pools = self.context, self.pools
        former, queue = names
        context.problems.warn(
            f"ClusterQueue {former} keeps the quota of {queue} while its jobs finish, and {queue} gets whatever is "
            "free of it. The first run after that removes it. Keep renamed_from for as long as any job names the "
            "former queue."
        )
        whole = {name: Grant(grant.nominal) for name, grant in grants.items()}
        nothing = {name: Grant(dict.fromkeys(grant.nominal, 0)) for name, grant in grants.items()}
        limits = {name: replace(grant, nominal=nothing[name].nominal) for name, grant in grants.items()}
        weight = {key: spec[key] for key in spec.keys() & {"fairSharing"}}
        cohort = {"parentName": spec["cohortName"], **weight, **quota_spec(context, limits, pools)}
        inside = {**spec, "cohortName": queue + RENAMED_SUFFIX}
        # With these weights, the new queue's jobs never evict the former's for a fair share.
        heavy, light = ({"fairSharing": {"weight": each}} if weight else {} for each in ("1M", "1"))
        return [
            new_object("Cohort", queue + RENAMED_SUFFIX, spec=cohort),
            new_object("ClusterQueue", former, spec={**inside, **heavy, **quota_spec(context, whole, pools)}),
            new_object("ClusterQueue", queue, spec={**inside, **light, **quota_spec(context, nothing, pools)}),
        ]


def _lesser_pools_asked_for(named: Iterable[str], grants: Mapping[str, Grant], pools: Mapping[str, Pool]) -> set[str]:
    """Return the pools in which `quota` gives devices, if all are slices or foreign although better ones exist."""
    best = {name for name, pool in pools.items() if not (pool.is_cpu_only or pool.is_foreign or pool.is_sliced)}
    owed = {
        name
        for name in named
        if name in grants and not pools[name].is_cpu_only and any(map(grants[name].nominal.get, pools[name].units))
    }
    is_mixed = best or not any(pools[name].is_foreign for name in owed)
    return owed if is_mixed and not owed & best else set()


def _local_queue_names(team: Team, queue: TeamQueue, cluster_queue: str) -> list[str]:
    if queue.team:
        return [cluster_queue.removeprefix(f"{team.name}.")]
    names = [cluster_queue, former_name(team, cluster_queue)]
    if cluster_queue == team.name:
        names += [
            DEFAULT_QUEUE if team.default_queue else None,
            *team.managers_queues,
            *map(user_queue, team.members.users if team.per_user else ()),
        ]
    return sorted(set(filter(None, names)))


def _kept_namespaces(context: Context) -> dict[str, list[str]]:
    """Return the namespaces that each ClusterQueue must keep admitting because, without pruning, LocalQueues stay."""
    kept = defaultdict(list)
    if not context.settings.prune:
        for queue in filter(is_ours, context.cluster.objects.of("LocalQueue")):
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


def _check_team(context: Context, team: Team, pools: Mapping[str, Pool], grants: Mapping[str, Grant]) -> None:
    if team.default_queue and not context.kueue.has(DEFAULT_LOCAL_QUEUE):
        cause = f"needs Kueue {DEFAULT_LOCAL_QUEUE.since} or later, or its feature gate {DEFAULT_LOCAL_QUEUE.gate}."
        context.problems.error(f"{team.path}.default_queue", cause)
    for name, portion in team.quota.items():
        if portion.percent and name in grants and not any(grants[name].nominal.get(u) for u in pools[name].units):
            context.problems.warn(f"{portion.path}: {float(portion.percent):g}% of the pool rounds down to nothing.")
