"""What one object names, and what names it, looked up in the cluster."""

from __future__ import annotations

from .._inventory.wording import suggest
from .._kube.objects import Obj, Ref
from .._model.references import references, required_objects
from .surroundings import Surroundings

_USER_KINDS = {
    "AdmissionCheck": ("ClusterQueue",),
    "ClusterQueue": ("LocalQueue",),
    "Cohort": ("ClusterQueue", "Cohort"),
    "ResourceFlavor": ("ClusterQueue", "Cohort"),
    "Topology": ("ResourceFlavor",),
}


def users_of(ref: Ref, cluster: Surroundings) -> list[Obj]:
    return [obj for kind in _USER_KINDS.get(ref.kind, ()) for obj in cluster.all(kind) if ref in references(obj)]


def missing_references(obj: Obj, cluster: Surroundings) -> list[str]:
    """Return a sentence for each object that this one needs, and that does not exist."""
    wanted = required_objects(obj)
    existing = {kind: {item["metadata"]["name"] for item in cluster.all(kind)} for kind in {ref.kind for ref in wanted}}
    return [
        f"{ref} does not exist. {suggest(ref.name, existing[ref.kind])}"
        for ref in wanted
        if ref.name not in existing[ref.kind]
    ]
