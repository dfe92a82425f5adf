"""Topologies, flavors, cohorts and queues that the inventory spells out by hand."""

from __future__ import annotations

from collections.abc import Iterable

from ..._engine.context import Context
from ..._engine.projection import project
from ..._inventory.kueue_objects import checked_object
from ..._inventory.wording import suggest
from ..._kube.kueue_api import flavor_quotas
from ..._kube.names import COHORT
from ..._kube.objects import Obj, Objects, Ref, dig, is_ours, new_object
from ..._kube.quantity import amount
from ..._kube.selectors import selector_matches
from ..._model.namespaces import labels_after, selector_of
from ..._model.patches import MetadataPatch
from ..._model.quota_tree import QuotaNode, QuotaTree
from ..._model.references import required_objects
from .flavors import PLAIN_TOPOLOGY
from .team_queues import local_queue


def plan_written(context: Context) -> dict[str, Obj]:
    """Return the cluster-wide objects that Kueue would accept, by their path in the inventory."""
    written: dict[str, Obj] = {}
    for kind, entries in (
        ("Topology", context.settings.topologies),
        ("ResourceFlavor", context.settings.resource_flavors),
        ("Cohort", context.settings.cohorts),
    ):
        written |= {entry.path: new_object(kind, entry.name, spec=entry.spec) for entry in entries}
    _check_names(context)
    for queue in context.settings.cluster_queues:
        spec = queue.spec
        # Without a selector, Kueue admits from no namespace at all.
        if spec.get("namespaceSelector") is None and queue.namespaces:
            spec = {**spec, "namespaceSelector": selector_of([namespace.name for namespace in queue.namespaces])}
        elif spec.get("namespaceSelector") is None:
            context.problems.warn(f"{queue.path} has no namespaces and no namespaceSelector, so it admits nothing.")
        written[queue.path] = new_object("ClusterQueue", queue.name, spec=spec)
    checked = {path: checked_object(obj, context.kueue.api, path, context.problems) for path, obj in written.items()}
    return {path: _as_found(obj, context.cluster.objects) for path, obj in checked.items() if obj}


def _as_found(obj: Obj, objects: Objects) -> Obj:
    """Keep the live notation of equal values, so that adopting an object does not rewrite its spec."""
    live = objects.get(Ref.of(obj))
    if live and not obj.get("spec") and not live.get("spec"):
        return {key: value for key, value in obj.items() if key != "spec"}
    if not live or is_ours(live):
        return obj
    found = {(f["name"], quota["name"]): quota for f in flavor_quotas(live) for quota in f.get("resources") or []}
    for flavor in flavor_quotas(obj):
        for quota in flavor["resources"]:
            resource, live_quota = quota["name"], found.get((flavor["name"], quota["name"]), {})
            for field in (quota.keys() & live_quota.keys()) - {"name"}:
                if amount(resource, live_quota[field]) == amount(resource, quota[field]):
                    quota[field] = live_quota[field]
    return obj


def _check_names(context: Context) -> None:
    settings = context.settings
    of_pools = {pool.name for pool in settings.pools if pool.topology}
    for topology in settings.topologies:
        if of_pools and topology.name in {*of_pools, PLAIN_TOPOLOGY}:
            context.problems.error(f"{topology.path}.name", f"'{topology.name}' is also the topology of a pool.")
    for flavor in settings.resource_flavors if settings.teams else ():
        if (pool := context.fleet.pools.get(flavor.name)) and pool.uses_kueue:
            context.problems.error(
                f"{flavor.path}.name", f"'{flavor.name}' is also a pool, whose flavor has that name."
            )
    for cohort in settings.cohorts:
        if settings.teams and cohort.name == COHORT:
            context.problems.error(f"{cohort.path}.name", f"'{COHORT}' is the teams' cohort. Choose another name.")


def check_cohort_cycles(context: Context, after: Objects) -> None:
    """Refuse a cycle that passes through one of the inventory's cohorts. Kueue would admit nothing under it."""
    tree = QuotaTree(QuotaNode(Ref.of(obj).name, _parent_after_apply(obj, context)) for obj in after.of("Cohort"))
    for cohort in context.settings.cohorts:
        if cycle := tree.cycle_through(cohort.name):
            context.problems.error(
                f"{cohort.path}.spec.parentName", f"makes '{cohort.name}' its own ancestor: {cycle}."
            )


def _parent_after_apply(cohort: Obj, context: Context) -> str | None:
    """Return the cohort's parent. One that someone else has set survives an apply that names none."""
    parent: str | None = dig(cohort, "spec", "parentName")
    live = context.cluster.objects.get(Ref.of(cohort))
    if not parent and live and not dig(project(live, cohort), "spec", "parentName"):
        parent = dig(live, "spec", "parentName")
    return parent


def written_local_queues(context: Context) -> list[Obj]:
    objects = []
    for queue in context.settings.cluster_queues:
        for namespace in queue.namespaces:
            obj = local_queue(namespace.local_queue or queue.name, namespace.name, queue.name)
            if namespace.spec.get("clusterQueue", queue.name) != queue.name:
                context.problems.error(f"{namespace.path}.spec.clusterQueue", f"is '{queue.name}'. Leave it out.")
            elif namespace.spec:
                whole = {**obj, "spec": {**obj["spec"], **namespace.spec}}
                obj = checked_object(whole, context.kueue.api, namespace.path, context.problems) or obj
            objects.append(obj)
    return objects


def check_required_objects(context: Context, objects: Iterable[tuple[str, Obj]], after: Objects) -> None:
    """Refuse references to missing objects. Each object comes with its path in the inventory."""
    # An object that the inventory lists but that is invalid has its own error.
    declared = {Ref("ResourceFlavor", "", flavor.name) for flavor in context.settings.resource_flavors}
    declared |= {Ref("Topology", "", topology.name) for topology in context.settings.topologies}
    for path, obj in objects:
        for ref in (ref for ref in required_objects(obj) if ref not in declared and ref not in after):
            cause = (
                f"names the {ref.kind} '{ref.name}', which does not exist. {suggest(ref.name, after.names(ref.kind))}"
            )
            context.problems.error(f"{path}.spec", cause)


def check_references(
    context: Context, written: dict[str, Obj], after: Objects, namespaces: list[MetadataPatch]
) -> None:
    """Refuse references to missing objects, and listed namespaces that a queue does not select.

    Kueue accepts such a queue, and then admits nothing from it.
    """
    check_required_objects(context, written.items(), after)
    labels = {patch.ref.name: labels_after(patch, context.cluster.objects) for patch in namespaces}
    for queue in context.settings.cluster_queues:
        selector = dig(written.get(queue.path), "spec", "namespaceSelector") or {}
        for namespace in queue.namespaces:
            if not selector_matches(selector, labels[namespace.name]):
                cause = (
                    f"the queue's namespaceSelector does not select '{namespace.name}', so its jobs would never start."
                )
                context.problems.error(namespace.path, cause)
