"""The order in which Kueue is installed."""

from __future__ import annotations

from .._core.objects import Ref
from .._core.readiness import not_established, not_rolled_out
from .._plan.plan import Plan
from .changes import Stage, in_order
from .comparer import Comparer

_CRD = "CustomResourceDefinition"
_WEBHOOKS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
# The controller needs its webhook configurations to exist, to put its CA into them.
_ORDER = (("Namespace", _CRD), ("*",), _WEBHOOKS, ("Deployment", "APIService"))


def install_stage(plan: Plan, comparer: Comparer, needed_next: bool) -> Stage:
    """`needed_next` says that a later stage of this run writes objects that Kueue's webhook must accept."""
    stage, context = Stage(), plan.context
    if desired := plan.desired.get("install"):
        stage.write(comparer.marks(desired.marks))
        changes = comparer.objects(desired.objects)
        replace_first(stage, comparer, [change.ref for change in changes if change.action == "replace"])
        for group in in_order(changes, _ORDER):
            stage.write(group)
        crds = [Ref.of(obj) for obj in desired.objects if obj["kind"] == _CRD]
        unsettled = [ref for ref in crds if not_established(comparer.live.get(ref) or {})]
        stage.wait_for_objects("established", "Kueue's CRDs to be established", comparer.kinds[_CRD], unsettled)
        stage.write(comparer.deleting(obj) for obj in plan.pruned["install"])

    installed, deployment = context.snapshot.kueue, context.kueue.deployment
    ours = desired is not None
    unready = bool(stage.changes) or not installed or not_rolled_out(installed.deployment)
    if deployment and unready and (context.settings.wait or (needed_next and ours)):
        stage.wait_for_objects(
            "rollout", "Kueue's controller to roll out", comparer.kinds["Deployment"], [Ref.of(deployment)]
        )
        stage.wait("webhook", "Kueue's webhook to answer", kind=list(comparer.kinds["ResourceFlavor"]))
    return stage


def replace_first(stage: Stage, comparer: Comparer, refs: list[Ref]) -> None:
    """Delete objects that are made again later in the stage, and wait until they are gone."""
    stage.write((comparer.deleting(live) for ref in refs if (live := comparer.live.get(ref))), shown=False)
    for kind in sorted({ref.kind for ref in refs}):
        of_kind = [ref for ref in refs if ref.kind == kind]
        stage.wait_for_objects("gone", f"the old {kind} to be deleted", comparer.kinds[kind], of_kind)
