"""What an uninstall removes of the queues and namespaces, and in which order."""

from __future__ import annotations

from ..._engine.changes import Steps
from ..._engine.comparison import Comparison
from ..._engine.context import Context
from ..._engine.desired import Desired, prunable_objects
from ..._engine.ordering import delete_in_order
from ..._guards.drain import QUEUE_KINDS, Drain
from ..._guards.vacating import Vacating
from ..._inventory.wording import join_truncated
from ..._kube.kueue_api import KUEUE_FINALIZER
from ..._kube.names import MANAGED_BY_LABEL
from ..._kube.objects import Obj, Objects, Ref, annotations_of, dig, is_terminating, labels_of, stage_of
from ..._kube.readiness import not_rolled_out
from ..._model.patches import MetadataPatch, is_our_key, owned_keys
from ..._model.references import held_objects
from ..install.removal import foreign_queueing_objects
from .steps import stopped_queue


def plan_queue_removal(context: Context, facts: object, objects: Objects) -> Desired:
    pruned, foreign = prunable_objects(objects, [], "queues"), foreign_queueing_objects(objects)
    _check_not_in_use(context, foreign, pruned)
    _check_finalizers_clear(context, pruned)
    still_queued = {obj["metadata"]["namespace"] for obj in foreign if obj["kind"] == "LocalQueue"}
    namespaces = [obj for obj in objects.of("Namespace") if not is_terminating(obj)]
    return Desired(pruned=pruned, unmanage=[_unmanaged(obj, still_queued) for obj in namespaces])


def queue_removal_steps(comparison: Comparison, facts: object, desired: Desired) -> Steps:
    steps, context, comparer = Steps(), comparison.context, comparison.comparer
    vacating = Vacating.of(list(map(Ref.of, desired.pruned)), comparer.live.of("LocalQueue"))
    if vacating and "Workload" in comparer.kinds:
        queues = [obj for obj in desired.pruned if obj["kind"] in QUEUE_KINDS and not is_terminating(obj)]
        drain = Drain(steps, comparer, "drain" in context.settings.allow)
        steps.risks += drain.vacate(vacating, vacating.holding(comparison.work), map(stopped_queue, queues))
    # Always wait if the controller is removed too, or a terminating object would keep its finalizer forever.
    wait = context.settings.wait or bool(comparison.plan.desired["install"].pruned)
    delete_in_order(steps, comparer, desired.pruned, wait)
    steps.write(comparer.patches(desired.unmanage))
    return steps


def _check_not_in_use(context: Context, foreign: list[Obj], going: list[Obj]) -> None:
    deleted = Objects(going)
    for obj in foreign:
        if held := [str(ref) for ref in held_objects(obj) if ref in deleted]:
            cause = f"uses {join_truncated(held)}, which would hang in Terminating. Remove that use first."
            context.problems.error(f"{Ref.of(obj)} (not made by site.yml)", cause)


def _check_finalizers_clear(context: Context, going: list[Obj]) -> None:
    installed = context.cluster.installation
    held = [str(Ref.of(obj)) for obj in going if KUEUE_FINALIZER in (obj["metadata"].get("finalizers") or [])]
    if held and not (installed and dig(installed.deployment, "status", "availableReplicas")):
        why = not_rolled_out(installed.deployment) if installed else "it is not installed"
        context.problems.error(
            "Kueue's controller",
            f"is not running ({why}), so {join_truncated(held, 3)} would hang in Terminating. Repair it first, "
            "for example with site.yml --tags install.",
        )


def _unmanaged(namespace: Obj, still_queued: set[str]) -> MetadataPatch:
    labels = {*filter(is_our_key, labels_of(namespace)), *owned_keys(annotations_of(namespace), "labels")}
    if stage_of(namespace):
        labels.add(MANAGED_BY_LABEL)
    if namespace["metadata"]["name"] in still_queued:
        # Without these labels, Kueue would stop looking at someone else's jobs.
        labels = {key for key in labels if "kueue" not in key}
    annotations = filter(is_our_key, annotations_of(namespace))
    return MetadataPatch(Ref.of(namespace), dict.fromkeys(sorted(labels)), dict.fromkeys(annotations))
