"""As much of Kueue's schemas as an import relies on. Files are read without a cluster, and so without its CRDs."""

from __future__ import annotations

from .._kube.kinds import QUEUEING_KINDS
from .._kube.kueue_api import KueueApi
from .._kube.objects import Obj

TEXT = {"type": "string"}
# Accepts any value. site.yml later checks it against the cluster's own CRD.
ANYTHING = {"type": "any"}
_QUANTITY = {"x-kubernetes-int-or-string": True}


def record(*required: str, **fields: Obj) -> Obj:
    return {"type": "object", "properties": fields, "required": required, "additionalProperties": ANYTHING}


def list_of(item: Obj) -> Obj:
    return {"type": "array", "items": item}


_LABELS = {"type": "object", "additionalProperties": TEXT}
_QUOTA = record(
    "name", "nominalQuota", name=TEXT, nominalQuota=_QUANTITY, borrowingLimit=_QUANTITY, lendingLimit=_QUANTITY
)
_FLAVOR_QUOTAS = record("name", "resources", name=TEXT, resources=list_of(_QUOTA))
_GROUPS = list_of(
    record("coveredResources", "flavors", coveredResources=list_of(TEXT), flavors=list_of(_FLAVOR_QUOTAS))
)
_REQUIREMENT = record("key", "operator", key=TEXT, operator=TEXT, values=list_of(TEXT))
TAINTS = list_of(record("key", "effect", key=TEXT, value=TEXT, effect=TEXT))
TOLERATIONS = list_of(record(key=TEXT, value=TEXT, effect=TEXT, operator=TEXT))
_SPECS = {
    "ClusterQueue": record(
        cohortName=TEXT,
        resourceGroups=_GROUPS,
        namespaceSelector=record(matchLabels=_LABELS, matchExpressions=list_of(_REQUIREMENT)),
        preemption=record(borrowWithinCohort=record()),
        flavorFungibility=record(),
        admissionChecksStrategy=record(admissionChecks=list_of(record("name", name=TEXT, onFlavors=list_of(TEXT)))),
    ),
    "Cohort": record(parentName=TEXT, resourceGroups=_GROUPS),
    "LocalQueue": record(clusterQueue=TEXT),
    "ResourceFlavor": record(nodeLabels=_LABELS, nodeTaints=TAINTS, tolerations=TOLERATIONS, topologyName=TEXT),
    "Topology": record("levels", levels=list_of(record("nodeLabel", nodeLabel=TEXT))),
}

OFFLINE_API = KueueApi(
    QUEUEING_KINDS,
    {
        **{kind: record("spec", spec=spec) for kind, spec in _SPECS.items()},
        "WorkloadPriorityClass": record("value", value={"type": "integer"}, description=TEXT),
    },
)
