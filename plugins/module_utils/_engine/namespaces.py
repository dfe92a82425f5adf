"""Which namespaces Kueue manages."""

from __future__ import annotations

from .._inventory.checks import RESERVED_NAMESPACES
from .._inventory.settings import Settings
from .._inventory.wording import join_truncated
from .._kube.names import MANAGED_BY, MANAGED_BY_LABEL, MANAGED_NAMESPACE_LABEL, TEAM_LABEL
from .._kube.objects import Obj, Objects, Ref, annotations_of, dig, is_terminating, labels_of
from .._kube.selectors import selector_matches
from .._model.patches import MetadataPatch, overlaid, owned_keys, owned_record
from .context import Context

NAME_LABEL = "kubernetes.io/metadata.name"


def selector_of(namespaces: list[str]) -> Obj:
    return {"matchExpressions": [{"key": NAME_LABEL, "operator": "In", "values": sorted(set(namespaces))}]}


def listed_namespaces(settings: Settings) -> dict[str, str | None]:
    """Return the inventory's namespaces, each with its team if it has one."""
    return {
        **{namespace.name: None for queue in settings.cluster_queues for namespace in queue.namespaces},
        **{namespace: team.name for team in settings.teams for namespace in team.namespaces},
    }


def keep_in_scope(context: Context) -> list[MetadataPatch]:
    """Return patches that label the namespaces with LocalQueues, as Kueue will ignore unlabelled ones."""
    live = context.snapshot.objects
    in_use = {queue["metadata"]["namespace"] for queue in live.of("LocalQueue")}
    if reserved := sorted(in_use & set(RESERVED_NAMESPACES)):
        context.problems.error(
            "gpufleet_kueue_install",
            f"there are LocalQueues in {join_truncated(reserved)}, which would leave Kueue's scope. "
            "Move them, or set this variable to external.",
        )
    patches = [_managed(name, live) for name in sorted(in_use) if Ref("Namespace", "", name) in live]
    _check_scope(patches, context)
    return patches


def plan_namespaces(context: Context, after: Objects) -> tuple[list[MetadataPatch], list[MetadataPatch]]:
    """Return the patches that manage the listed namespaces, and those that unmanage the others."""
    live, listed = context.snapshot.objects, listed_namespaces(context.settings)
    patches = [_managed(name, live, {TEAM_LABEL: team}) for name, team in sorted(listed.items())]
    _check_scope(patches, context)
    in_use = {queue["metadata"]["namespace"] for queue in after.of("LocalQueue")}
    unmanage = []
    for namespace in live.of("Namespace"):
        name = namespace["metadata"]["name"]
        if name in listed and is_terminating(namespace):
            context.problems.error(f"Namespace {name}", "is being deleted. Run again when it is gone, or unlist it.")
        if name not in listed and context.settings.prune and not is_terminating(namespace):
            labels: dict[str, str | None] = {TEAM_LABEL: None}
            annotations = {}
            if name not in in_use:
                labels.update(dict.fromkeys(owned_keys(annotations_of(namespace), "labels")))
                annotations = owned_record([])
            unmanage.append(MetadataPatch(Ref.of(namespace), labels, annotations))
    return patches, unmanage


def labels_after(patch: MetadataPatch, live: Objects) -> dict[str, str]:
    namespace = live.get(patch.ref)
    return overlaid(labels_of(namespace) if namespace else {NAME_LABEL: patch.ref.name}, patch.labels)


def _managed(name: str, live: Objects, extra_labels: dict[str, str | None] | None = None) -> MetadataPatch:
    ref = Ref("Namespace", "", name)
    labels = {MANAGED_NAMESPACE_LABEL: "true", **(extra_labels or {})}
    if not (namespace := live.get(ref)):
        owned = {MANAGED_NAMESPACE_LABEL, MANAGED_BY_LABEL}
        return MetadataPatch(ref, {**labels, MANAGED_BY_LABEL: MANAGED_BY}, owned_record(owned), create=True)
    owned = set(owned_keys(annotations_of(namespace), "labels"))
    if labels_of(namespace).get(MANAGED_NAMESPACE_LABEL) != "true":
        owned.add(MANAGED_NAMESPACE_LABEL)
    return MetadataPatch(ref, labels, owned_record(owned))


def _check_scope(patches: list[MetadataPatch], context: Context) -> None:
    selector = dig(context.kueue.config, "managedJobsNamespaceSelector") or {}
    live = context.snapshot.objects
    outside = [patch.ref.name for patch in patches if not selector_matches(selector, labels_after(patch, live))]
    if outside:
        context.problems.error(
            "managedJobsNamespaceSelector in Kueue's configuration",
            f"does not select {join_truncated(outside)}, so jobs there would never start. "
            f"Make it select the label {MANAGED_NAMESPACE_LABEL}=true, or label those namespaces to match.",
        )
