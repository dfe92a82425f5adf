"""Which Kueue objects name which."""

from __future__ import annotations

from .._kube.kueue_api import flavor_names
from .._kube.objects import Obj, Ref, dig

_NAMING_FIELDS = {
    "clusterQueue": "ClusterQueue",
    "cohortName": "Cohort",
    "parentName": "Cohort",
    "topologyName": "Topology",
}


def check_names(queue: Obj) -> list[str]:
    return [check["name"] for check in dig(queue, "spec", "admissionChecksStrategy", "admissionChecks") or []]


def references(obj: Obj) -> list[Ref]:
    return [
        *(Ref("ResourceFlavor", "", name) for name in sorted(flavor_names(obj))),
        *(Ref("AdmissionCheck", "", name) for name in check_names(obj)),
        *(Ref(kind, "", name) for field, kind in _NAMING_FIELDS.items() if (name := dig(obj, "spec", field))),
    ]


def cohort_parents(cohorts: list[Obj]) -> dict[str, str | None]:
    return {cohort["metadata"]["name"]: dig(cohort, "spec", "parentName") for cohort in cohorts}


def lineage(cohort: str | None, parents: dict[str, str | None]) -> list[str]:
    """A cohort and those above it. It ends where a cycle would begin again."""
    names: list[str] = []
    while cohort and cohort not in names:
        names.append(cohort)
        cohort = parents.get(cohort)
    return names
