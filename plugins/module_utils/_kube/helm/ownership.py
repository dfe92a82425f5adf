"""The labels and annotations by which Helm knows a release's objects."""

from __future__ import annotations

from ..names import MANAGED_BY_LABEL
from ..objects import Obj, annotations_of, labels_of, with_metadata
from .history import NAME_ANNOTATION, NAMESPACE_ANNOTATION, HelmHistory

# Helm then spares the object, both in an upgrade and in `helm uninstall`.
KEEP = {"helm.sh/resource-policy": "keep"}
HELM_LABEL = {MANAGED_BY_LABEL: "Helm"}


def ownership(history: HelmHistory) -> dict[str, str]:
    return {NAME_ANNOTATION: history.name, NAMESPACE_ANNOTATION: history.namespace}


def in_release(obj: Obj, history: HelmHistory) -> Obj:
    """Add Helm's label and annotations. CRDs also get `keep`, as deleting them would delete every queue."""
    kept = KEEP if obj["kind"] == "CustomResourceDefinition" else {}
    return with_metadata(with_metadata(obj, "labels", HELM_LABEL), "annotations", {**ownership(history), **kept})


def is_in_release(obj: Obj, history: HelmHistory) -> bool:
    return HELM_LABEL.items() <= labels_of(obj).items() and ownership(history).items() <= annotations_of(obj).items()
