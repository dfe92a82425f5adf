"""Which namespaces Kueue manages."""

from __future__ import annotations

from dataclasses import replace

from .._inventory.checks import RESERVED_NAMESPACES
from .._inventory.settings import Settings, Team
from .._inventory.wording import join_truncated
from .._kube.names import MANAGED_BY, MANAGED_BY_LABEL, MANAGED_NAMESPACE_LABEL, OWNED_ANNOTATION, TEAM_LABEL
from .._kube.objects import Obj, Objects, Ref, annotations_of, dig, is_terminating, labels_of
from .._kube.selectors import selector_matches
from .._model.patches import MetadataPatch, overlaid, owned_keys, owned_record
from .context import Context

NAME_LABEL = "kubernetes.io/metadata.name"
# The first refuses pods. The second tells whoever submits a job that its pods will be refused.
_POD_SECURITY_LABELS = ("pod-security.kubernetes.io/enforce", "pod-security.kubernetes.io/warn")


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
    teams = {team.name: team for team in context.settings.teams}
    patches = [
        _with_pod_security(context, _managed(name, live, {TEAM_LABEL: team}), teams.get(team or ""))
        for name, team in sorted(listed.items())
    ]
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


def _with_pod_security(context: Context, patch: MetadataPatch, team: Team | None) -> MetadataPatch:
    """Add the labels of the team's Pod Security level, or remove those that an earlier run has set."""
    namespace, level = context.snapshot.objects.get(patch.ref), team.pod_security if team else None
    present = labels_of(namespace) if namespace else {}
    owned = set(owned_keys({OWNED_ANNOTATION: patch.annotations[OWNED_ANNOTATION] or ""}, "labels"))
    labels = {key: level for key in _POD_SECURITY_LABELS if present.get(key) != level and (level or key in owned)}
    if team and level and namespace and labels:
        if (foreign := sorted(labels.keys() & present.keys() - owned)) and not context.allows("adopt"):
            cause = f"someone else has set {foreign[0]}={present[foreign[0]]} on {patch.ref}."
            context.problems.error(
                f"{team.path}.pod_security", f"{cause} To take it over, allow `adopt`.", consent="adopt"
            )
        if level != "privileged":
            context.problems.warn(
                f"{patch.ref} will enforce the Pod Security level {level}. Its pods go on running, but new ones that "
                "break it are refused, those of older jobs too. To list such pods: kubectl label --dry-run=server "
                f"--overwrite namespace {patch.ref.name} {_POD_SECURITY_LABELS[0]}={level}"
            )
    owned = owned.union(labels) if level else owned.difference(_POD_SECURITY_LABELS)
    return replace(patch, labels={**patch.labels, **labels}, annotations=owned_record(owned))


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
