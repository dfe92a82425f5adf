"""The inventory's namespaces, and the label by which Kueue manages them."""

from __future__ import annotations

from .._inventory.problems import Problems
from .._inventory.settings import Settings
from .._inventory.wording import join_truncated
from .._kube.names import MANAGED_BY, MANAGED_BY_LABEL, MANAGED_NAMESPACE_LABEL
from .._kube.objects import Obj, Objects, Ref, annotations_of, dig, labels_of
from .._kube.selectors import selector_matches
from .kueue import Kueue
from .patches import MetadataPatch, overlaid, owned_keys, owned_record

NAME_LABEL = "kubernetes.io/metadata.name"


def selector_of(namespaces: list[str]) -> Obj:
    return {"matchExpressions": [{"key": NAME_LABEL, "operator": "In", "values": sorted(set(namespaces))}]}


def listed_namespaces(settings: Settings) -> dict[str, str | None]:
    """Return the inventory's namespaces, each with its team if it has one."""
    return {
        **{namespace.name: None for queue in settings.cluster_queues for namespace in queue.namespaces},
        **{namespace: team.name for team in settings.teams for namespace in team.namespaces},
    }


def labels_after(patch: MetadataPatch, live: Objects) -> dict[str, str]:
    namespace = live.get(patch.ref)
    return overlaid(labels_of(namespace) if namespace else {NAME_LABEL: patch.ref.name}, patch.labels)


def managed_namespace(
    name: str, live: Objects, kueue: Kueue, extra_labels: dict[str, str | None] | None = None
) -> MetadataPatch:
    namespace = live.get(ref := Ref("Namespace", "", name))
    present = labels_of(namespace) if namespace else {}
    # Someone else's value may be there to keep Kueue out.
    wanted = {key: value for key, value in _vendors_labels(kueue).items() if present.get(key, value) == value}
    wanted[MANAGED_NAMESPACE_LABEL] = "true"
    owned = {key for key, value in wanted.items() if present.get(key) != value}
    labels = {**wanted, **(extra_labels or {})}
    if not namespace:
        record = owned_record({*owned, MANAGED_BY_LABEL})
        return MetadataPatch(ref, {**labels, MANAGED_BY_LABEL: MANAGED_BY}, record, create=True)
    return MetadataPatch(ref, labels, owned_record({*owned, *owned_keys(annotations_of(namespace), "labels")}))


def _vendors_labels(kueue: Kueue) -> dict[str, str]:
    """Return the labels of its own that an external Kueue selects by, such as kueue.openshift.io/managed.

    Any other label may mean more than that, and is left to the administrator.
    """
    selector = dig(kueue.config, "managedJobsNamespaceSelector") if kueue.is_external else None
    terms = (each for each in dig(selector, "matchExpressions") or [] if each["operator"] == "In")
    labels = {**{each["key"]: each["values"][0] for each in terms}, **(dig(selector, "matchLabels") or {})}
    return {key: value for key, value in labels.items() if "kueue" in key}


def check_scope(patches: list[MetadataPatch], live: Objects, kueue: Kueue, problems: Problems) -> None:
    """Refuse namespaces that Kueue's selector would not select, even with these patches."""
    selector = dig(kueue.config, "managedJobsNamespaceSelector") or {}
    outside = [patch.ref.name for patch in patches if not selector_matches(selector, labels_after(patch, live))]
    if outside:
        problems.error(
            "managedJobsNamespaceSelector in Kueue's configuration",
            f"does not select {join_truncated(outside)}, so jobs there would never start. "
            f"Label those namespaces to match, or make it select the label {MANAGED_NAMESPACE_LABEL}=true.",
        )
