"""What an uninstall removes of Kueue itself, and the checks that nobody else still needs it."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..._cluster.installation import VERSION_ANNOTATION, crd_release
from ..._engine.context import Context
from ..._engine.desired import Desired, prunable_objects
from ..._inventory.wording import join_truncated
from ..._kube.helm.history import HelmHistory, is_in_release
from ..._kube.kinds import CRD, QUEUEING_KINDS
from ..._kube.names import MANAGED_BY, MANAGED_BY_LABEL, STAGE_LABEL
from ..._kube.objects import Obj, Objects, Ref, is_ours, stage_of
from ..._model.patches import MetadataPatch
from .read import InstallFacts
from .variables import InstallSettings

_KEEP_KUEUE = "To remove only what site.yml made and keep Kueue, set gpufleet_kueue_install to external."


@dataclass
class Removal(Desired):
    """`pruned` is Kueue's controller and what belongs to it. Every field is empty when Kueue stays."""

    crds: list[Obj] = field(default_factory=list)
    # CRDs of a Helm release that stay, and become ours so that either method can use them again.
    kept_crds: list[MetadataPatch] = field(default_factory=list)
    helm_records: list[Obj] = field(default_factory=list)


def plan_kueue_removal(context: Context, facts: InstallFacts, objects: Objects) -> Removal:
    removal = Removal()
    if _owns_kueue(context, facts.history):
        by_helm = [obj for ref in facts.recorded if (obj := objects.get(ref)) and ref.kind not in ("Namespace", CRD)]
        removal.pruned = [*prunable_objects(objects, [], "install"), *by_helm]
        removal.helm_records = facts.history.records
        _plan_crds(context, facts.history, removal)
        _check_foreign_objects(context, foreign_queueing_objects(objects), removal)
    elif context.settings.of(InstallSettings).kueue_delete_crds and objects.of(CRD):
        context.problems.warn("gpufleet_kueue_delete_crds is ignored, because Kueue itself stays.")
    return removal


def foreign_queueing_objects(objects: Objects) -> list[Obj]:
    return [obj for kind in QUEUEING_KINDS for obj in objects.of(kind) if not stage_of(obj)]


def _owns_kueue(context: Context, history: HelmHistory) -> bool:
    installed = context.cluster.installation
    if context.kueue.is_external:
        return False
    theirs = not history.is_ours if history.records else installed and stage_of(installed.deployment) != "install"
    if theirs:
        context.problems.warn("Kueue stays, because someone else has installed it.")
    return not theirs


def _plan_crds(context: Context, history: HelmHistory, removal: Removal) -> None:
    crds = context.cluster.objects.of(CRD)
    by_helm = [crd for crd in crds if history.is_ours and is_in_release(crd, history)]
    if context.settings.of(InstallSettings).kueue_delete_crds:
        removal.crds = [crd for crd in crds if stage_of(crd) == "install"] + by_helm
        if left := [crd["metadata"]["name"] for crd in crds if not is_ours(crd) and crd not in by_helm]:
            context.problems.warn(f"These CRDs stay, because someone else has installed them: {join_truncated(left)}.")
        return
    labels = {MANAGED_BY_LABEL: MANAGED_BY, STAGE_LABEL: "install"}
    for crd in by_helm:
        version = crd_release(crd)
        removal.kept_crds.append(
            MetadataPatch(Ref.of(crd), labels, {VERSION_ANNOTATION: str(version)} if version else {})
        )


def _check_foreign_objects(context: Context, foreign: list[Obj], removal: Removal) -> None:
    names = join_truncated((str(Ref.of(obj)) for obj in foreign), 10)
    queues = join_truncated((str(Ref.of(obj)) for obj in foreign if obj["kind"] in ("ClusterQueue", "LocalQueue")), 10)
    if foreign and removal.crds:
        cause = f"would also delete {names}, which site.yml did not make. Delete them first, or keep the CRDs."
        context.problems.error("gpufleet_kueue_delete_crds", cause)
    elif queues and removal.pruned:
        context.problems.error(queues, f"not made by site.yml, and would lose Kueue. Delete them first. {_KEEP_KUEUE}")
    elif foreign and removal.pruned:
        context.problems.warn(
            f"These stay, because site.yml did not make them: {names}. Those with Kueue's finalizer cannot be "
            "deleted until Kueue is installed again."
        )
