"""The order in which Kueue is installed."""

from __future__ import annotations

from collections.abc import Iterable

from ..._engine.changes import Change, Stage, in_order
from ..._engine.comparer import Comparer
from ..._engine.context import HelmPlan
from ..._engine.helm_steps import add_helm_step, is_recorded
from ..._kube.names import FIELD_MANAGER
from ..._kube.objects import Obj, Ref, compact_json, dig
from ..._kube.readiness import not_established, not_rolled_out
from ..._run.planning import Plan
from .helm import is_in_release
from .upgrade import CRD, needs_new_controller
from .webhooks import WEBHOOK_KINDS

# The API server calls the controller for these.
CALLING_KINDS = (*WEBHOOK_KINDS, "APIService")
# The controller needs its webhook configurations to exist, to put its CA into them.
_ORDER = (("Namespace", CRD), ("*",), WEBHOOK_KINDS, ("Deployment", "APIService"))


def install_stage(plan: Plan, comparer: Comparer, needed_next: bool) -> Stage:
    """`needed_next` says that a later stage of this run writes objects that Kueue's webhook must accept."""
    stage, context = Stage(), plan.context
    dropped: list[Obj] = []
    if desired := plan.desired.get("install"):
        objects = context.helm.objects if context.helm else desired.objects
        wanted = {Ref.of(obj) for obj in objects}
        leftovers = {Ref.of(obj): obj for obj in (*plan.pruned["install"], *context.helm_leftovers)}
        dropped = [obj for ref, obj in leftovers.items() if ref not in wanted]
        stage.write(comparer.marks(desired.marks))
        # The new controller would not answer them.
        stage.write(comparer.deleting(obj) for obj in dropped if obj["kind"] in CALLING_KINDS)
        helm = context.helm if context.helm and not is_recorded(context.helm) else None
        changes = _changes(objects, comparer, helm)
        if helm:
            _write_with_helm(stage, comparer, changes, helm)
        else:
            _write(stage, comparer, changes)
        unsettled = [ref for ref in wanted if ref.kind == CRD and not_established(comparer.live.get(ref) or {})]
        stage.wait_for_objects("established", "Kueue's CRDs to be established", comparer.kinds[CRD], unsettled)

    installed, deployment = context.snapshot.kueue, context.kueue.deployment
    ours = desired is not None
    unready = bool(stage.changes) or not installed or not_rolled_out(installed.deployment)
    if deployment and unready and (context.settings.wait or (needed_next and ours)):
        stage.wait_for_objects(
            "rollout", "Kueue's controller to roll out", comparer.kinds["Deployment"], [Ref.of(deployment)]
        )
        stage.wait("webhook", "Kueue's webhook to answer", kind=list(comparer.kinds["ResourceFlavor"]))
    # The old pod needs its roles until the new one has taken over. Helm's records go last: they list what is left.
    rest = (comparer.deleting(obj) for obj in dropped if obj["kind"] not in CALLING_KINDS)
    for group in in_order(rest, (("*",), ("Secret",))):
        stage.write(group)
    return stage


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
    """Webhooks that the release lacks and an apply would leave, because an earlier installer wrote them too."""
    names = {hook["name"] for hook in wanted.get("webhooks") or []}
    others = [entry for entry in live["metadata"].get("managedFields") or [] if entry["manager"] != FIELD_MANAGER]
    shared = {
        key for entry in others for key, owned in (dig(entry, "fieldsV1", "f:webhooks") or {}).items() if "." in owned
    }
    hooks = [hook for hook in live.get("webhooks") or [] if hook["name"] not in names]
    return [hook for hook in hooks if f"k:{compact_json({'name': hook['name']})}" in shared]


def _write(stage: Stage, comparer: Comparer, changes: list[Change]) -> None:
    # Written earlier, they would leave an interrupted run unable to read the queues, and so to finish.
    late = {
        change.ref
        for change in changes
        if change.ref.kind == CRD and needs_new_controller(comparer.live.get(change.ref), change.after or {})
    }
    for group in in_order((change for change in changes if change.ref not in late), _ORDER):
        replace_first(stage, comparer, _replaced(group))
        stage.write(group)
    stage.write(change for change in changes if change.ref in late)


def _write_with_helm(stage: Stage, comparer: Comparer, changes: list[Change], helm: HelmPlan) -> None:
    """Helm patches CRDs and APIServices from its own records alone, so it misses hand edits and what it takes over."""
    updates = [change for change in changes if change.action == "update"]
    stage.write((change for change in updates if change.ref.kind == CRD), shown=False)
    replace_first(stage, comparer, _replaced(changes))
    add_helm_step(stage, helm, comparer)
    stage.write((change for change in updates if change.ref.kind != CRD), shown=False)
    stage.changes += [change for group in in_order(changes, _ORDER) for change in group]


def _replaced(changes: Iterable[Change]) -> list[Ref]:
    return [change.ref for change in changes if change.action == "replace"]


def replace_first(stage: Stage, comparer: Comparer, refs: list[Ref]) -> None:
    """Delete objects that are made again later in the stage, and wait until they are gone."""
    stage.write((comparer.deleting(live) for ref in refs if (live := comparer.live.get(ref))), shown=False)
    for kind in sorted({ref.kind for ref in refs}):
        of_kind = [ref for ref in refs if ref.kind == kind]
        stage.wait_for_objects("gone", f"the old {kind} to be deleted", comparer.kinds[kind], of_kind)
