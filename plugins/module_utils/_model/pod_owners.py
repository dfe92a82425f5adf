"""The objects that a pod belongs to, by which its Workload is found."""

from __future__ import annotations

from .._kube.kinds import KUEUE_GROUP
from .._kube.objects import Obj, Ref, annotations_of, labels_of
from .job_kinds import JOB_KINDS
from .scheduling.workload import owners_of

# Labels that name an owner further up than a pod's own.
_ANCESTOR_LABELS = {
    each.pod_label: each.kind for each in JOB_KINDS.values() if each.pod_label and each.queueing == "suspend"
}


def pod_owners(pod: Obj) -> tuple[Ref, ...]:
    """Return them nearest first."""
    owners, labels, namespace = list(owners_of(pod)), labels_of(pod), pod["metadata"]["namespace"]
    if owners and owners[0].kind == "ReplicaSet" and (suffix := labels.get("pod-template-hash")):
        owners.append(Ref("Deployment", namespace, owners[0].name.removesuffix(f"-{suffix}")))
    owners += [Ref(kind, namespace, labels[key]) for key, kind in _ANCESTOR_LABELS.items() if key in labels]
    if workload := annotations_of(pod).get(f"{KUEUE_GROUP}/workload"):
        owners.append(Ref("Workload", namespace, workload))
    return tuple(owners)
