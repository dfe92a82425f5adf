"""Plans the flavors, cohorts, queues, namespaces and members' rights."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from ..._engine.context import Context
from ..._engine.desired import Desired, prunable_objects
from ..._inventory.instants import format_instant
from ..._inventory.kueue_objects import checked_object
from ..._inventory.problems import Problems
from ..._inventory.wording import count, join_truncated
from ..._kube.kinds import QUEUEING_KINDS
from ..._kube.kueue_api import nominal_quotas
from ..._kube.names import BY_QUOTA_ANNOTATION, COHORT, PREEMPTIBLE_ANNOTATION, SETTINGS_ANNOTATION, SYSTEM_NAMESPACE
from ..._kube.objects import Obj, Objects, Ref, annotations_of, is_ours, new_object, with_metadata
from ..._kube.quantity import Amounts
from ..._model.division import Division, divide
from ..._model.fleet import Fleet, Pool
from ..._model.pool_record import PoolRecord, fitted_size, size_key
from ..._model.pooling import unlabelled_nodes
from ..._model.references import held_objects
from ..._multikueue.manager import is_of_connection, managers_flavor, plan_connections, secret_ref
from ..._multikueue.worker import plan_account
from ..._multikueue.workers import known_workers
from ..install.checks import check_kueue
from .budgets import budget_lines, check_budgets, with_restricted_queues
from .claims import check_claims
from .fair_sharing import check_fair_sharing, fair_sharing_lines
from .flavors import plan_flavors
from .member_views import plan_member_views
from .namespaces import plan_namespaces
from .pausing import with_paused_queues
from .per_user import check_per_user
from .placement import check_placement, empty_requests, placement_lines, pools_by_queue
from .read import QueueFacts
from .renaming import former_names, leftovers
from .reservations import (
    accepted_reservations,
    before_the_boundary,
    check_maintenance,
    next_boundary,
    reservation_lines,
    with_reservation_record,
)
from .start_timeout import check_start_timeout
from .team_queues import TeamQueues, check_pool_names
from .tenancy import plan_tenancy
from .written_queues import (
    check_cohort_cycles,
    check_references,
    check_required_objects,
    plan_written,
    written_local_queues,
)


def plan_queues(context: Context, facts: QueueFacts | None, earlier: Objects) -> Desired:
    facts = facts or QueueFacts()
    check_budgets(context)
    plan = _plan(context, facts, earlier)
    plan.objects = with_paused_queues(context, with_restricted_queues(context, plan.objects))
    plan.summary += budget_lines(facts.spending)
    plan.results["budgets"] = facts.spending.rows
    if not context.problems.errors and (settings := before_the_boundary(context.settings, context.cluster.objects)):
        as_before = replace(context, target=replace(context.target, settings=settings), problems=Problems())
        unreserved = _plan(as_before, facts, earlier)
        plan.before_boundary = earlier.changed(unreserved.objects, unreserved.pruned)
    return plan


def _plan(context: Context, facts: QueueFacts, earlier: Objects) -> Desired:
    settings, fleet, pools = context.settings, context.fleet, context.target.kueue_pools
    workers = known_workers(settings, context.cluster)
    check_kueue(context)
    written = plan_written(context)
    flavors = plan_flavors(context, [pool for pool in pools.values() if not pool.parts])
    flavors += [managers_flavor(pool) for pool in pools.values() if pool.parts]
    objects = [*flavors, *written.values(), *written_local_queues(context), *_priority_classes(context)]

    divisions = {}
    if not settings.invalid & {"pools", "exclude_nodes"}:
        check_pool_names(context, [*fleet.pools, *(p for w in workers for p in w.offer.other_pools)])
        taken, accepted = _taken_by_other_queues(context, pools, written), accepted_reservations(context)
        divisions = {
            name: divide(
                pool, settings, taken[name], context.problems, accepted, fitted_size(context.cluster.objects, pool)
            )
            for name, pool in pools.items()
        }
    by_name = {obj["metadata"]["name"]: obj for obj in flavors if obj["kind"] == "ResourceFlavor"}
    of_teams = TeamQueues(context, pools, by_name, facts.finishing)
    if settings.teams:
        objects += of_teams.plan(divisions)
    objects += plan_tenancy(settings.teams, context.cluster, context.problems)
    objects += empty_requests(context, earlier.changed(objects))
    objects += plan_member_views(settings.teams, objects)
    objects += [*plan_connections(context, workers), *plan_account(context, facts.job_kinds)]
    objects += [new_object("Namespace", SYSTEM_NAMESPACE), _record(context, divisions)]

    pruned = _prunable(context, objects, {secret_ref(context, worker) for worker in workers})
    after = earlier.changed(objects, pruned)
    namespaces = plan_namespaces(context, after)
    check_cohort_cycles(context, after)
    if not settings.invalid:
        check_references(context, written, after, namespaces.patches)
        check_required_objects(context, of_teams.with_spec, after)
    _check_readiness(context, fleet, objects)
    if not settings.workers:
        check_placement(context, pools, after)
        check_claims(context, pools)
    check_start_timeout(context)
    check_fair_sharing(context)
    check_per_user(context, pools)
    check_maintenance(context, after)
    summary = [*reservation_lines(settings), *placement_lines(context.target.placement), *fair_sharing_lines(context)]
    boundary = next_boundary(settings)
    results = {"next_boundary": format_instant(boundary[0])} if boundary else {}
    return replace(namespaces, objects=objects, pruned=pruned, divisions=divisions, summary=summary, results=results)


def _record(context: Context, divisions: Mapping[str, Division]) -> Obj:
    settings, placement = context.settings, context.target.placement
    record = replace(PoolRecord.of(settings, context.fleet), fitted=_fitted(context, divisions)).object()
    notes = {SETTINGS_ANNOTATION: context.target.settings_digest}
    notes |= {BY_QUOTA_ANNOTATION: placement.cause} if placement.is_kept else {}
    return with_metadata(with_reservation_record(settings, record), "annotations", notes)


def _fitted(context: Context, divisions: Mapping[str, Division]) -> dict[str, Amounts]:
    """Return the sizes for the record of the pools. It covers those of other schedulers too."""
    settings, sizes = context.settings, {}
    promised = {name for owner in settings.owners for name in owner.quota}
    promised |= {name for reservation in settings.reservations for name in reservation.quota}
    for name, pool in context.fleet.pools.items():
        if name in promised and not pool.autoscale_limits:
            before = fitted_size(context.cluster.objects, pool)
            if size := (divisions.get(name) or divide(pool, settings, {}, Problems(), fitted=before)).fitted:
                sizes[size_key(pool)] = size
    return sizes


def _priority_classes(context: Context) -> list[Obj]:
    objects = []
    for item in context.settings.priority_classes:
        description = {"description": item.description} if item.description else {}
        objects.append(new_object("WorkloadPriorityClass", item.name, value=item.value, **description))
        checked_object(objects[-1], context.kueue.api, item.path, context.problems)
    return objects


def _taken_by_other_queues(
    context: Context, pools: Mapping[str, Pool], written: dict[str, Obj]
) -> dict[str, dict[str, Amounts]]:
    """Return the quota that does not come from a team, by flavor and then by the queue or cohort that holds it."""
    settings, holders = context.settings, dict(written)
    names = [name for team in settings.teams for q in team.all_queues for name in pools_by_queue(context, q.key, pools)]
    names += [*(queue.name for queue in settings.cluster_queues), *former_names(settings)]
    replaced = {Ref("ClusterQueue", "", name) for name in names}
    replaced |= {Ref("Cohort", "", cohort.name) for cohort in settings.cohorts}
    if settings.teams:
        replaced |= {Ref("Cohort", "", name) for name in (COHORT, *(each.name for each in settings.departments))}
    for obj in (*context.cluster.objects.of("ClusterQueue"), *context.cluster.objects.of("Cohort")):
        if Ref.of(obj) not in replaced and not (settings.prune and is_ours(obj)):
            holders[f"{Ref.of(obj)} (not in the inventory)"] = obj
    taken: dict[str, dict[str, Amounts]] = defaultdict(dict)
    for holder, obj in holders.items():
        never_borrows = annotations_of(obj).get(PREEMPTIBLE_ANNOTATION) == "false"
        for flavor, resource, amount in nominal_quotas(obj):
            # Such a queue has the whole pool's network cards as its quota, without taking them from anyone.
            if not (never_borrows and flavor in pools and "/" in resource and resource not in pools[flavor].units):
                taken[flavor].setdefault(holder, {})[resource] = amount
    return taken


def _prunable(context: Context, objects: list[Obj], tokens: set[Ref]) -> list[Obj]:
    """Return the objects to prune. A flavor or topology that others use stays, as it would hang in Terminating."""
    live = context.cluster.objects
    unwanted = {ref: obj for obj in prunable_objects(live, objects, "queues") if (ref := Ref.of(obj)) not in tokens}
    if not context.settings.prune:
        going = {ref for ref, obj in unwanted.items() if is_of_connection(obj)}
        return [unwanted[ref] for ref in sorted(going | (leftovers(context.settings, live) & unwanted.keys()))]
    planned = {Ref.of(obj) for obj in objects}
    # Flavors come last, as one that stays keeps its topology.
    for user in (*live.of("ClusterQueue"), *live.of("Cohort"), *live.of("ResourceFlavor")):
        if Ref.of(user) not in unwanted and Ref.of(user) not in planned:
            for ref in held_objects(user):
                if unwanted.pop(ref, None):
                    context.problems.warn(f"{ref} is no longer needed, but stays: {Ref.of(user)} uses it.")
    return list(unwanted.values())


def _check_readiness(context: Context, fleet: Fleet, objects: list[Obj]) -> None:
    served = context.kueue.api.kinds.keys()
    if served:
        for kind in sorted({obj["kind"] for obj in objects} & QUEUEING_KINDS.keys() - served):
            context.problems.error("gpufleet_kueue_install", f"the cluster has no CRD for Kueue's {kind}. Install it.")
    if context.settings.teams and not fleet.pools:
        context.problems.warn("No node belongs to a pool, so the teams get no quota.")
    if "node_pools" not in context.stages and (nodes := unlabelled_nodes(fleet, context.cluster.nodes)):
        context.problems.warn(
            f"{count(len(nodes), 'node')} ({join_truncated(nodes)}) cannot get jobs until the role node_pools has "
            "labelled them."
        )
