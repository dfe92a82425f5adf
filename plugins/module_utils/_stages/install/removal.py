"""What an uninstall removes, and whether other people can do without it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from ..._engine.context import Context
from ..._engine.desired import Marks, owned_keys, taint_id
from ..._engine.installation import VERSION_ANNOTATION, crd_release
from ..._inventory.problems import some
from ..._inventory.settings import OPTIONAL_STAGES
from ..._kube.helm.history import HelmHistory
from ..._kube.kinds import KUEUE_GROUP
from ..._kube.kueue_api import QUEUEING_KINDS, flavor_names
from ..._kube.names import MANAGED_BY, MANAGED_BY_LABEL, MANAGED_NAMESPACE_LABEL, STAGE_LABEL
from ..._kube.node import Node
from ..._kube.objects import Obj, Objects, Ref, annotations_of, dig, is_ours, is_terminating, labels_of, stage_of
from ..._kube.readiness import not_rolled_out
from .helm import is_in_release
from .upgrade import CRD

KUEUE_FINALIZER = f"{KUEUE_GROUP}/resource-in-use"
_KEEP_KUEUE = "To remove only what site.yml made and keep Kueue, set gpufleet_kueue_install to external."


@dataclass
class Removal:
    # What the stages for Kueue made, after `install`.
    objects: list[Obj]
    marks: list[Marks] = field(default_factory=list)
    # The rest is empty when Kueue stays.
    kueue: list[Obj] = field(default_factory=list)
    crds: list[Obj] = field(default_factory=list)
    # CRDs of a Helm release that stay, and become ours so that either method can use them again.
    kept_crds: list[Marks] = field(default_factory=list)
    helm_records: list[Obj] = field(default_factory=list)


def plan_uninstall(context: Context, history: HelmHistory, recorded: Iterable[Ref]) -> Removal:
    """`recorded` are the objects of the Helm release."""
    live = context.snapshot.objects
    ours = [obj for obj in live if stage_of(obj) and obj["kind"] not in ("Namespace", CRD)]
    removal = Removal([obj for obj in ours if stage_of(obj) not in ("install", *OPTIONAL_STAGES)])
    foreign = [obj for kind in QUEUEING_KINDS for obj in live.of(kind) if not stage_of(obj)]
    if _owns_kueue(context, history):
        by_helm = [obj for ref in recorded if (obj := live.get(ref)) and ref.kind not in ("Namespace", CRD)]
        removal.kueue = [obj for obj in ours if stage_of(obj) == "install"] + by_helm
        removal.helm_records = history.records
        _plan_crds(context, history, removal)
        _check_others_can_do_without(context, foreign, removal)
    elif context.settings.kueue_delete_crds and live.of(CRD):
        context.problems.warn("gpufleet_kueue_delete_crds is ignored, because Kueue itself stays.")
    _check_not_in_use(context, foreign, removal.objects)
    _check_finalizers_clear(context, [*removal.objects, *(foreign if removal.crds else ())])

    still_queued = {obj["metadata"]["namespace"] for obj in foreign if obj["kind"] == "LocalQueue"}
    removal.marks = [_node_marks(node) for node in context.snapshot.nodes]
    removal.marks += [_namespace_marks(obj, still_queued) for obj in live.of("Namespace") if not is_terminating(obj)]
    return removal


def _owns_kueue(context: Context, history: HelmHistory) -> bool:
    installed = context.snapshot.kueue
    if context.settings.kueue_install == "external":
        return False
    theirs = not history.is_ours if history.records else installed and stage_of(installed.deployment) != "install"
    if theirs:
        context.problems.warn("Kueue stays, because someone else has installed it.")
    return not theirs


def _plan_crds(context: Context, history: HelmHistory, removal: Removal) -> None:
    crds = context.snapshot.objects.of(CRD)
    by_helm = [crd for crd in crds if history.is_ours and is_in_release(crd, history)]
    if context.settings.kueue_delete_crds:
        removal.crds = [crd for crd in crds if stage_of(crd) == "install"] + by_helm
        if left := [crd["metadata"]["name"] for crd in crds if not is_ours(crd) and crd not in by_helm]:
            context.problems.warn(f"These CRDs stay, because someone else has installed them: {some(left)}.")
        return
    labels = {MANAGED_BY_LABEL: MANAGED_BY, STAGE_LABEL: "install"}
    for crd in by_helm:
        version = crd_release(crd)
        removal.kept_crds.append(Marks(Ref.of(crd), labels, {VERSION_ANNOTATION: str(version)} if version else {}))


def _check_others_can_do_without(context: Context, foreign: list[Obj], removal: Removal) -> None:
    names = some((str(Ref.of(obj)) for obj in foreign), 10)
    queues = some((str(Ref.of(obj)) for obj in foreign if obj["kind"] in ("ClusterQueue", "LocalQueue")), 10)
    if foreign and removal.crds:
        cause = f"would also delete {names}, which site.yml did not make. Delete them first, or keep the CRDs."
        context.problems.error("gpufleet_kueue_delete_crds", cause)
    elif queues and removal.kueue:
        context.problems.error(queues, f"not made by site.yml, and would lose Kueue. Delete them first. {_KEEP_KUEUE}")
    elif foreign and removal.kueue:
        context.problems.warn(
            f"These stay, because site.yml did not make them: {names}. Those with Kueue's finalizer cannot be "
            "deleted until Kueue is installed again."
        )


def _check_not_in_use(context: Context, foreign: list[Obj], going: list[Obj]) -> None:
    doomed = Objects(going)
    for obj in foreign:
        used = [Ref("ResourceFlavor", "", name) for name in sorted(flavor_names(obj))]
        used.append(Ref("Topology", "", dig(obj, "spec", "topologyName") or ""))
        if held := [str(ref) for ref in used if ref in doomed]:
            cause = f"uses {some(held)}, which would hang in Terminating. Remove that use first."
            context.problems.error(f"{Ref.of(obj)} (not made by site.yml)", cause)


def _check_finalizers_clear(context: Context, going: list[Obj]) -> None:
    installed = context.snapshot.kueue
    held = [str(Ref.of(obj)) for obj in going if KUEUE_FINALIZER in (obj["metadata"].get("finalizers") or [])]
    if held and not (installed and dig(installed.deployment, "status", "availableReplicas")):
        why = not_rolled_out(installed.deployment) if installed else "it is not installed"
        context.problems.error(
            "Kueue's controller",
            f"is not running ({why}), so {some(held, 3)} would hang in Terminating. Repair it first, "
            "for example with site.yml --tags install.",
        )


def _is_our_key(key: str) -> bool:
    return key.startswith("gpufleet/") or ".gpufleet/" in key


def _node_marks(node: Node) -> Marks:
    taints = [taint_id(taint) for taint in node.taints if _is_our_key(taint["key"])]
    return Marks(
        Ref("Node", "", node.name),
        dict.fromkeys([*filter(_is_our_key, node.labels), *owned_keys(node.annotations, "labels")]),
        dict.fromkeys(filter(_is_our_key, node.annotations)),
        dict.fromkeys([*taints, *owned_keys(node.annotations, "taints")]),
    )


def _namespace_marks(namespace: Obj, still_queued: set[str]) -> Marks:
    labels = {*filter(_is_our_key, labels_of(namespace)), *owned_keys(annotations_of(namespace), "labels")}
    if stage_of(namespace):
        labels.add(MANAGED_BY_LABEL)
    if namespace["metadata"]["name"] in still_queued:
        # Without it, Kueue would stop looking at someone else's jobs.
        labels.discard(MANAGED_NAMESPACE_LABEL)
    annotations = filter(_is_our_key, annotations_of(namespace))
    return Marks(Ref.of(namespace), dict.fromkeys(sorted(labels)), dict.fromkeys(annotations))
