"""Fields that cannot be changed in place."""

from __future__ import annotations

from .._kube.objects import Obj, dig
from .._kube.version import Version

_FIXED = {
    "AdmissionCheck": ["spec.controllerName"],
    "ClusterQueue": ["spec.concurrentAdmissionPolicy"],
    "ClusterRoleBinding": ["roleRef"],
    "Deployment": ["spec.selector"],
    "LocalQueue": ["spec.clusterQueue"],
    "NodePool": ["spec.template.spec.nodeClassRef.group", "spec.template.spec.nodeClassRef.kind"],
    "RoleBinding": ["roleRef"],
    "Topology": ["spec.levels"],
}


def immutable_changes(live: Obj, before: Obj, desired: Obj, version: Version | None) -> list[str]:
    """`before` is the projection of `live` onto `desired`."""
    fields = _FIXED.get(desired["kind"], [])
    if desired["kind"] == "ResourceFlavor" and dig(live, "spec", "topologyName"):
        fields = ["spec.topologyName"]
        if version is None or version.series < (0, 20):
            fields += ["spec.nodeLabels", "spec.tolerations"]
        if version is None or version.series < (0, 17):
            fields += ["spec.nodeTaints"]
    return [field for field in fields if dig(before, *field.split(".")) != dig(desired, *field.split("."))]
