"""The order in which Kueue is installed."""

from __future__ import annotations

from collections.abc import Collection

from ..._engine.changes import Change, Steps
from ..._engine.comparer import Comparer
from ..._engine.comparison import Comparison
from ..._engine.context import Context
from ..._engine.ordering import delete_replaced, in_order, replaced, write_in_order
from ..._engine.waits import WaitForWebhook
from ..._kube.helm.history import is_in_release
from ..._kube.kinds import CRD, QUEUEING_KINDS
from ..._kube.kueue_api import is_held_for_reshaping, is_held_for_restart, is_stopped
from ..._kube.names import FIELD_MANAGER
from ..._kube.objects import Obj, Objects, Ref, compact_json, condition, dig, is_terminating, kind_of, stage_of
from ..._kube.readiness import not_active, not_established, not_rolled_out
from .helm import HelmPlan
from .helm_steps import add_helm_step, is_recorded
from .plan import InstallPlan, is_restart_pending
from .read import InstallFacts
from .restart_hold import HoldQueues, ReleaseQueues, RemoveProbe, WaitUntilQueuesLoaded
from .started_work import MarkWorkStarted, RecountPlacedWork
from .upgrade import needs_new_controller
from .webhooks import WEBHOOK_KINDS

# The API server calls the controller for these.
SERVED_BY_CONTROLLER = (*WEBHOOK_KINDS, "APIService")


def install_steps(comparison: Comparison, facts: InstallFacts, desired: InstallPlan) -> Steps:
    steps, comparer = Steps(), comparison.comparer
    steps.write(comparer.patches(desired.patches))
    # Dropped webhooks and APIServices are deleted first, as the new controller would not answer them.
    steps.write(comparer.deleting(obj) for obj in desired.pruned if obj["kind"] in SERVED_BY_CONTROLLER)
    if facts.release:
        _mark_work_started(steps, comparison)
    objects = desired.helm.objects if desired.helm else desired.objects
    held = _hold_queues(steps, comparison, objects)
    if desired.helm and not is_recorded(desired.helm):
        _write_with_helm(steps, comparer, _changes(objects, comparer, desired.helm), desired.helm)
    else:
        _write(steps, comparer, _changes(objects, comparer, None))
    crds = [ref for ref in map(Ref.of, objects) if ref.kind == CRD and not_established(comparer.live.get(ref) or {})]
    steps.wait_until_ready("Kueue's CRDs to be established", comparer.kinds[CRD], crds)
    is_held = bool(held) or any(map(is_held_for_restart, comparer.live.of("ClusterQueue")))
    _wait_for_controller(steps, comparison, is_ours=facts.release is not None, needed=is_held)
    if held and awaits_new_queues(comparison.context):
        names = sorted(Ref.of(queue).name for queue in held)
        steps.add(ReleaseQueues(comparer.kinds["ClusterQueue"], names, [], only_on_failure=True))
    else:
        release_queues(steps, comparison, held, comparison.context.settings.wait)
    # The old pod needs its roles until the new one has taken over. Helm's records go last: they list what is left.
    rest = [comparer.deleting(obj) for obj in desired.pruned if obj["kind"] not in SERVED_BY_CONTROLLER]
    for is_secret in (False, True):
        steps.write(sorted((c for c in rest if (c.ref.kind == "Secret") == is_secret), key=lambda change: change.ref))
    return steps


def awaits_new_queues(context: Context) -> bool:
    """Tell whether the hold must last through the stage `queues`.

    Kueue would else apply its new rule of sharing to the old queues, and evict jobs that the plan has not named.
    """
    before, after = (dig(kueue.config, "fairSharing") for kueue in (context.cluster.kueue, context.kueue))
    return "queues" in context.stages and before != after and "Workload" in context.cluster.api.kinds


def _mark_work_started(steps: Steps, comparison: Comparison) -> None:
    """If this run turns waitForPodsReady on or changes it, add the step that keeps that from evicting at once."""
    context, before = comparison.context, comparison.context.cluster.kueue
    workloads = context.cluster.api.kinds.get("Workload")
    is_same = dig(before.config, "waitForPodsReady") == dig(context.kueue.config, "waitForPodsReady")
    was_on = before.waits_for_pods and is_same and not is_restart_pending(context.cluster)
    if not workloads or not context.kueue.waits_for_pods or was_on:
        return
    if any(item.cluster_queue for item in comparison.work):
        steps.add(MarkWorkStarted(workloads))
        after = {"conditions": "PodsReady, so that the time limit on starting spares them"}
        steps.changes.append(Change("update", Ref("Workload", "", "(those that are admitted)"), None, after))


def _hold_queues(steps: Steps, comparison: Comparison, objects: list[Obj]) -> list[Obj]:
    """If Kueue restarts while jobs run, hold our ClusterQueues. Return those that this stage is to release."""
    cluster = comparison.context.cluster
    queues = [queue for queue in cluster.objects.of("ClusterQueue") if not is_terminating(queue)]
    # An interrupted run may have left the tree of cohorts half moved, which only the stage `queues` can finish.
    is_last = "queues" not in comparison.context.stages
    left = [queue for queue in queues if is_last and is_held_for_restart(queue) and not is_held_for_reshaping(queue)]
    # A queue can be edited only while Kueue's webhook answers.
    can_hold = cluster.installation and dig(cluster.installation.deployment, "status", "availableReplicas")
    new = [queue for queue in queues if stage_of(queue) and not is_stopped(queue)]
    is_at_risk = new and "Workload" in cluster.api.kinds and _restarts(comparison, objects)
    if not (can_hold and is_at_risk and any(item.cluster_queue for item in comparison.work)):
        new = []
    if new:
        steps.add(HoldQueues(cluster.api.kinds["ClusterQueue"], sorted(Ref.of(queue).name for queue in new)))
    if new or left:
        after = {"stopPolicy": "Hold until Kueue has restarted and loaded every queue, and then None"}
        steps.changes.append(Change("update", Ref("ClusterQueue", "", "(those of the inventory)"), None, after))
    return [*left, *new]


def _restarts(comparison: Comparison, objects: list[Obj]) -> bool:
    deployment = comparison.context.kueue.deployment
    wanted = Objects(objects).get(Ref.of(deployment)) if deployment else None
    change = comparison.comparer.object(wanted) if wanted else None
    return bool(change and dig(change.before, "spec", "template") != dig(change.after, "spec", "template"))


def release_queues(
    steps: Steps, comparison: Comparison, held: list[Obj], wait: bool, stopped: Collection[str] = ()
) -> None:
    if held:
        kind = comparison.comparer.kinds["ClusterQueue"]
        steps.add(WaitUntilQueuesLoaded("Kueue to load the queues", kind))
        if any(dig(flavor, "spec", "topologyName") for flavor in comparison.comparer.live.of("ResourceFlavor")):
            steps.add(RecountPlacedWork(comparison.comparer.kinds["Workload"]))
        steps.add(RemoveProbe("Kueue to remove an empty queue", kind))
        names = {Ref.of(queue).name for queue in held}
        steps.add(ReleaseQueues(kind, sorted(names.difference(stopped)), sorted(names.intersection(stopped))))
        # One that was inactive for another reason is for the stage `queues` to repair.
        were_active = (q for q in held if not not_active(q) or condition(q, "Active").get("reason") == "Stopped")
        if wait:
            steps.wait_until_ready("the queues to be Active again", kind, map(Ref.of, were_active))


def _wait_for_controller(steps: Steps, comparison: Comparison, is_ours: bool, needed: bool) -> None:
    context, kinds = comparison.context, comparison.comparer.kinds
    installed, deployment = context.cluster.installation, context.kueue.deployment
    unready = bool(steps.changes) or not installed or not_rolled_out(installed.deployment)
    if deployment and unready and (context.settings.wait or needed or (is_ours and _is_webhook_needed(comparison))):
        steps.wait_until_ready("Kueue's controller to roll out", kinds["Deployment"], [Ref.of(deployment)])
        steps.add(WaitForWebhook("Kueue's webhook to answer", kinds["ResourceFlavor"]))


def _is_webhook_needed(comparison: Comparison) -> bool:
    """Tell whether a later stage of this run writes objects that Kueue's webhook must accept."""
    wanted = (obj for desired in comparison.plan.desired.values() for obj in desired.objects)
    return any(comparison.comparer.object(obj) for obj in wanted if kind_of(obj) in QUEUEING_KINDS)


def _changes(objects: list[Obj], comparer: Comparer, helm: HelmPlan | None) -> list[Change]:
    changes = []
    for obj in objects:
        change, live = comparer.object(obj), comparer.live.get(Ref.of(obj))
        left_to_helm = live and helm and is_in_release(live, helm.history)
        if live and not left_to_helm and (stale := _shared_stale_webhooks(live, obj)):
            before = {**((change and change.before) or obj)}
            before["webhooks"] = [*(hook for hook in before.get("webhooks", []) if hook not in stale), *stale]
            change = comparer.applying("replace", obj, before)
        if change:
            changes.append(change)
    return changes


def _shared_stale_webhooks(live: Obj, wanted: Obj) -> list[Obj]:
    """Return the webhooks that the release lacks and an apply would keep, as an earlier installer also owns them."""
    names = {hook["name"] for hook in wanted.get("webhooks") or []}
    others = [entry for entry in live["metadata"].get("managedFields") or [] if entry["manager"] != FIELD_MANAGER]
    shared = {
        key for entry in others for key, owned in (dig(entry, "fieldsV1", "f:webhooks") or {}).items() if "." in owned
    }
    hooks = [hook for hook in live.get("webhooks") or [] if hook["name"] not in names]
    return [hook for hook in hooks if f"k:{compact_json({'name': hook['name']})}" in shared]


def _write(steps: Steps, comparer: Comparer, changes: list[Change]) -> None:
    # CRDs that need the new controller come last, or an interrupted run could not read the queues and so not finish.
    late = {
        change.ref
        for change in changes
        if change.ref.kind == CRD and needs_new_controller(comparer.live.get(change.ref), change.after or {})
    }
    write_in_order(steps, comparer, (change for change in changes if change.ref not in late))
    steps.write(change for change in changes if change.ref in late)


def _write_with_helm(steps: Steps, comparer: Comparer, changes: list[Change], helm: HelmPlan) -> None:
    """Add the Helm call, and apply the updates directly as well.

    Helm patches CRDs and APIServices from its own records alone, so it misses hand edits and what it takes over.
    """
    updates = [change for change in changes if change.action == "update"]
    steps.write((change for change in updates if change.ref.kind == CRD), shown=False)
    delete_replaced(steps, comparer, replaced(changes))
    add_helm_step(steps, helm, comparer)
    steps.write((change for change in updates if change.ref.kind != CRD), shown=False)
    steps.changes += [change for group in in_order(comparer, changes, lambda change: change.ref) for change in group]
