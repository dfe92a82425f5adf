"""Plans KAI's Config, and a shard with queues for each pool that KAI schedules."""

from __future__ import annotations

from ..._engine.context import Context
from ..._engine.desired import Desired, prunable_objects
from ..._inventory.settings import Team
from ..._inventory.wording import join_truncated
from ..._kube.names import DEPARTMENT_LABEL
from ..._kube.objects import Obj, Objects, Ref, dig, labels_of, stage_of
from ..._kube.quantity import Amounts
from ..._model.capacity import total
from ..._model.division import divide
from ..._model.fleet import Pool
from ..._model.namespaces import listed_namespaces
from ..._model.pool_record import fitted_size
from ..queues.reservations import accepted_reservations
from ..queues.team_queues import check_pool_names
from .api import CONFIG, GPUS, KAI_KINDS, KaiNames, parent_name, queue_amount, queue_name
from .config import plan_config
from .names import kai_names
from .queues import queues, shard
from .read import KaiFacts
from .team_rules import check_team_rules
from .variables import KaiSettings, kai_pools

_INSTALL = "gpufleet_kai_install"
_LONGEST_NAME = 63


def plan_kai(context: Context, facts: KaiFacts, objects: Objects) -> Desired:
    settings, fleet, plan = context.settings, context.fleet, Desired()
    if kai_pools(settings) and not settings.invalid:
        names = kai_names(context)
        pools = [pool for pool in fleet.pools.values() if not pool.uses_kueue]
        _check_operator(context, facts)
        _check_names(context, pools, names)
        check_pool_names(context, fleet.pools)
        plan = plan_config(context, facts)
        # Another release of the chart brings another CRD, which the server does not have yet.
        is_same_chart = facts.release and facts.history and facts.history.chart_version == facts.release.version
        if is_same_chart and settings.of(KaiSettings).kai_helm_values:
            plan.dry_run[CONFIG] = "gpufleet_kai_helm_values"
        for pool in pools:
            _check_pool(context, pool)
            others = _other_queues(context, pool, names)
            taken = {f"{Ref.of(queue)} (not in the inventory)": _quota(queue, pool) for queue in others}
            plan.divisions[pool.name] = division = divide(
                pool,
                settings,
                taken,
                context.problems,
                accepted_reservations(context),
                fitted_size(context.cluster.objects, pool),
            )
            beside = total(_quota(queue, pool) for queue in others if dig(queue, "spec", "parentQueue"))
            plan.objects += [shard(pool), *queues(pool, settings, division, beside, names)]
        check_team_rules(context, pools, plan.divisions)
    if settings.prune:
        plan.pruned = _prunable(context, plan.objects)
    plan.arriving = [obj for obj in facts.release.objects if obj["kind"] == "PriorityClass"] if facts.release else []
    if facts.release or CONFIG in map(Ref.of, plan.pruned):
        dropped = {ref for ref in facts.recorded if ref.kind == "PriorityClass"} - set(map(Ref.of, plan.arriving))
        plan.leaving = [obj for ref in dropped if (obj := context.cluster.objects.get(ref))]
    return plan


def plan_kai_removal(context: Context, facts: KaiFacts, objects: Objects) -> Desired:
    return Desired(pruned=_prunable(context, []))


def _prunable(context: Context, desired: list[Obj]) -> list[Obj]:
    """Return the objects to prune. Deleting the Config removes KAI, so it stays while others have shards or queues."""
    live = context.cluster.objects
    unwanted = prunable_objects(live, desired, "kai")
    others = [str(Ref.of(obj)) for kind in ("SchedulingShard", "Queue") for obj in live.of(kind) if not stage_of(obj)]
    if others and any(Ref.of(obj) == CONFIG for obj in unwanted):
        context.problems.warn(f"KAI is no longer needed, but stays for the sake of {join_truncated(others)}.")
        return [obj for obj in unwanted if Ref.of(obj) != CONFIG]
    return unwanted


def _check_operator(context: Context, facts: KaiFacts) -> None:
    settings, cluster, problems = context.settings.of(KaiSettings), context.cluster, context.problems
    if (namespace := facts.namespace) in listed_namespaces(context.settings):
        problems.error("gpufleet_kai_config.namespace", f"'{namespace}' has queues, which would hold KAI's own pods.")
    if settings.kai_install == "helm":
        return
    if settings.kai_helm_values or settings.kai_version:
        problems.warn(f"gpufleet_kai_version and gpufleet_kai_helm_values have no effect, as {_INSTALL} is external.")
    missing = [kind.crd_name for kind in KAI_KINDS if not cluster.has_crd(kind)]
    if missing:
        cause = f"is external, but the cluster has no CRD {join_truncated(missing)}."
        problems.error(_INSTALL, f"{cause} Install KAI Scheduler's Helm chart, or set this variable to helm.")
    elif not facts.operator:
        problems.warn("KAI's CRDs are there, but its operator was not found. No shard starts without it.")


def _check_names(context: Context, pools: list[Pool], names: KaiNames) -> None:
    problems, owners = context.problems, dict[str, str]()
    if names.pool_label == names.queue_label:
        problems.error("gpufleet_kai_config", f"{names.pool_label} cannot name both the pool and the queue.")
    for pool in pools:
        if len(service := f"{names.scheduler_name}-{pool.name}") > _LONGEST_NAME or not service[0].isalpha():
            cause = f"KAI would name a Service '{service}', which must start with a letter and have at most 63."
            problems.error(f"{pool.settings.path}.name", cause)
        for team in (*context.settings.departments, *context.settings.teams):
            noun = "team" if isinstance(team, Team) else "department"
            name, owner = queue_name(team.name, pool.name), f"the {noun} {team.name} in the pool {pool.name}"
            if len(name) > _LONGEST_NAME:
                problems.error(f"{team.path}.name", f"jobs cannot name its queue '{name}' in a label. Shorten it.")
            elif owners.setdefault(name, owner) != owner:
                problems.error(f"{team.path}.name", f"'{name}' is the queue of both {owners[name]} and {owner}.")


def _check_pool(context: Context, pool: Pool) -> None:
    path, problems = f"{pool.settings.path}.scheduler", context.problems
    if uncounted := [unit for unit in pool.units if unit not in (*GPUS, "cpu")]:
        problems.error(
            path,
            f"KAI's quota is planned for {join_truncated(GPUS)} only, and the pool has {join_truncated(uncounted)}.",
        )
    for other in context.cluster.objects.of("SchedulingShard"):
        if dig(other, "spec", "partitionLabelValue") == pool.name and other["metadata"]["name"] != pool.name:
            problems.error(path, f"{Ref.of(other)} already schedules this pool. Two would place the same pods.")
    label, members = kai_names(context).pool_label, {node.name for node in pool.nodes}
    outside = [n.name for n in context.cluster.nodes if n.name in members and n.labels.get(label) != pool.name]
    if outside and "node_pools" not in context.stages:
        problems.warn(f"KAI cannot use {join_truncated(outside)} until the role node_pools has labelled them.")
    if pool.autoscale_limits:
        problems.warn(f"Pool {pool.name}: a pod that KAI holds back for its quota can still make the pool grow.")


def _other_queues(context: Context, pool: Pool, names: KaiNames) -> list[Obj]:
    """Return the other queues that stay and hold quota in the pool, without those whose parent already counts it."""
    parent = parent_name(pool.name)
    planned = {
        parent,
        *(queue_name(team.name, pool.name) for team in (*context.settings.departments, *context.settings.teams)),
    }
    queues = [q for q in context.cluster.objects.of("Queue") if labels_of(q).get(names.pool_label) == pool.name]
    # A department that is no longer listed holds only what its remaining teams do.
    departments = {Ref.of(queue).name for queue in queues if DEPARTMENT_LABEL in labels_of(queue)}
    return [
        queue
        for queue in queues
        if Ref.of(queue).name not in planned | departments and not (stage_of(queue) and context.settings.prune)
        if dig(queue, "spec", "parentQueue") in (None, "", parent, *departments)
    ]


def _quota(queue: Obj, pool: Pool) -> Amounts:
    return {resource: queue_amount(queue, resource, "quota") or 0 for resource in (*pool.units, "cpu", "memory")}
