"""Which Kueue objects name which."""

from __future__ import annotations

from .._kube.kueue_api import flavor_names
from .._kube.objects import Obj, Ref, dig

# Kueue's finalizer holds these for as long as anything names them.
HELD_WHILE_NAMED = ("AdmissionCheck", "ResourceFlavor", "Topology")
_NAMING_FIELDS = {
    "clusterQueue": "ClusterQueue",
    "cohortName": "Cohort",
    "parentName": "Cohort",
    "topologyName": "Topology",
}


def check_names(queue: Obj) -> list[str]:
    return [check["name"] for check in dig(queue, "spec", "admissionChecksStrategy", "admissionChecks") or []]


def references(obj: Obj) -> list[Ref]:
    checks = check_names(obj) if obj["kind"] == "ClusterQueue" else []
    return [
        *(Ref("ResourceFlavor", "", name) for name in sorted(flavor_names(obj))),
        *(Ref("AdmissionCheck", "", name) for name in checks),
        *(Ref(kind, "", str(name)) for field, kind in _NAMING_FIELDS.items() if (name := dig(obj, "spec", field))),
    ]


def required_objects(obj: Obj) -> list[Ref]:
    """Return what must exist for the object to work. A cohort needs no object: naming it is enough."""
    return [ref for ref in references(obj) if ref.kind != "Cohort"]


def held_objects(obj: Obj) -> list[Ref]:
    """Return what would hang in Terminating if it were deleted while the object names it."""
    return [ref for ref in references(obj) if ref.kind in HELD_WHILE_NAMED]
