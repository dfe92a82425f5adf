"""The part of a Kueue Workload that says whose work a change would disturb."""

from __future__ import annotations

from dataclasses import dataclass

from .._kube.names import ORIGIN_LABEL
from .._kube.objects import Obj, condition, dig, labels_of


@dataclass(frozen=True, slots=True)
class Work:
    namespace: str
    name: str
    # The job as users know it, such as "Job vision/train".
    job: str
    local_queue: str
    # Set while it holds quota.
    cluster_queue: str | None
    flavors: frozenset[str]
    finished: bool
    evicted: bool = False
    resource_version: str = ""
    service_accounts: frozenset[str] = frozenset()
    # With MultiKueue: on a manager the worker that has it, and on a worker whether a manager has sent it.
    worker: str = ""
    is_copy: bool = False

    @classmethod
    def from_object(cls, obj: Obj) -> Work:
        metadata, admission = obj["metadata"], dig(obj, "status", "admission") or {}
        owner = (metadata.get("ownerReferences") or [{"kind": "Workload", "name": metadata["name"]}])[0]
        assignments = admission.get("podSetAssignments") or []
        return cls(
            namespace=metadata["namespace"],
            name=metadata["name"],
            job=f"{owner['kind']} {metadata['namespace']}/{owner['name']}",
            local_queue=dig(obj, "spec", "queueName") or "",
            cluster_queue=admission.get("clusterQueue"),
            flavors=frozenset(flavor for item in assignments for flavor in (item.get("flavors") or {}).values()),
            finished=condition(obj, "Finished").get("status") == "True",
            evicted=condition(obj, "Evicted").get("status") == "True",
            service_accounts=frozenset(
                dig(pod_set, "template", "spec", "serviceAccountName") or "default"
                for pod_set in dig(obj, "spec", "podSets") or []
            ),
            worker=dig(obj, "status", "clusterName") or "",
            is_copy=ORIGIN_LABEL in labels_of(obj) and dig(obj, "spec", "active") is not False,
            resource_version=metadata.get("resourceVersion", ""),
        )

    def __str__(self) -> str:
        return f"{self.job} ({'admitted' if self.cluster_queue else 'pending'})"
