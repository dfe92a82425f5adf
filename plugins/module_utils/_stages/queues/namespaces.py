"""The labels that the teams' namespaces get, and that others lose."""

from __future__ import annotations

from dataclasses import replace

from ..._engine.context import Context
from ..._engine.desired import Desired
from ..._inventory.problems import Risk
from ..._inventory.settings import Team
from ..._kube.names import OWNED_ANNOTATION, TEAM_LABEL
from ..._kube.objects import Objects, Ref, annotations_of, is_terminating, labels_of
from ..._model.namespaces import check_scope, listed_namespaces, managed_namespace
from ..._model.patches import MetadataPatch, owned_keys, owned_record

# The first refuses pods. The second tells whoever submits a job that its pods will be refused.
_POD_SECURITY_LABELS = ("pod-security.kubernetes.io/enforce", "pod-security.kubernetes.io/warn")


def plan_namespaces(context: Context, after: Objects) -> Desired:
    """Return the patches that manage the listed namespaces, and those that unmanage the others."""
    live, listed = context.cluster.objects, listed_namespaces(context.settings)
    teams, patches, risks = {team.name: team for team in context.settings.teams}, [], []
    for name, owner in sorted(listed.items()):
        patch = managed_namespace(name, live, context.kueue, {TEAM_LABEL: owner})
        patch = _with_pod_security(context, patch, teams.get(owner or ""))
        patches.append(patch)
        risks += _overwritten_level(patch, live, teams[owner]) if owner else []
    check_scope(patches, live, context.kueue, context.problems)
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
    return Desired(patches=patches, unmanage=unmanage, risks=risks)


def _with_pod_security(context: Context, patch: MetadataPatch, team: Team | None) -> MetadataPatch:
    """Add the labels of the team's Pod Security level, or remove those that an earlier run has set."""
    namespace, level = context.cluster.objects.get(patch.ref), team.pod_security if team else None
    present = labels_of(namespace) if namespace else {}
    owned = set(owned_keys({OWNED_ANNOTATION: patch.annotations[OWNED_ANNOTATION] or ""}, "labels"))
    labels = {key: level for key in _POD_SECURITY_LABELS if present.get(key) != level and (level or key in owned)}
    if level and level != "privileged" and namespace and labels:
        context.problems.warn(
            f"{patch.ref} will enforce the Pod Security level {level}. Its pods go on running, but new ones that "
            "break it are refused, those of older jobs too. To list such pods: kubectl label --dry-run=server "
            f"--overwrite namespace {patch.ref.name} {_POD_SECURITY_LABELS[0]}={level}"
        )
    owned = owned.union(labels) if level else owned.difference(_POD_SECURITY_LABELS)
    return replace(patch, labels={**patch.labels, **labels}, annotations=owned_record(owned))


def _overwritten_level(patch: MetadataPatch, live: Objects, team: Team) -> list[Risk]:
    if not (namespace := live.get(patch.ref)):
        return []
    present, owned = labels_of(namespace), owned_keys(annotations_of(namespace), "labels")
    foreign = [key for key in _POD_SECURITY_LABELS if patch.labels.get(key) and key in present and key not in owned]
    causes = (f"someone else has set {key}={present[key]} on {patch.ref}." for key in foreign[:1])
    return [Risk("adopt", f"{team.path}.pod_security", f"{cause} To take it over, allow `adopt`.") for cause in causes]
