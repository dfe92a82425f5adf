"""The little that is kept of each Workload, Pod and Job, so that a busy cluster stays small in memory."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from sys import intern
from typing import NamedTuple

from ..._kube.kinds import KUEUE_GROUP
from ..._kube.names import QUEUE_LABEL
from ..._kube.objects import Obj, Ref, annotations_of, condition, dig, kind_of, labels_of
from ..._kube.pod_spec import pod_requests
from ..._kube.quantity import Amounts, amounts
from ..._model.job_kinds import JOB_KINDS
from ..._model.quota_tree import Key
from ..._stages.kai.api import POD_GROUP_ANNOTATION

# Labels that name an owner further up than a pod's own.
_ANCESTOR_LABELS = {
    each.pod_label: each.kind for each in JOB_KINDS.values() if each.pod_label and each.queueing == "suspend"
}
_NORMAL_WAITS = (None, "ContainerCreating", "PodInitializing")


class Condition(NamedTuple):
    holds: bool = False
    reason: str = ""
    message: str = ""
    since: str = ""

    @classmethod
    def of(cls, obj: Obj, kind: str) -> Condition:
        found = condition(obj, kind)
        texts = (found.get(field) or "" for field in ("reason", "message", "lastTransitionTime"))
        return cls(found.get("status") == "True", *texts)


@dataclass(frozen=True, slots=True)
class PodSet:
    name: str
    pods: int
    # The fewest pods that it would start with.
    fewest: int
    per_pod: Amounts
    # What Kueue charges for all of its pods, once it has said so.
    charged: Amounts | None
    placement: Obj
    topology: Obj


@dataclass(frozen=True, slots=True)
class Workload:
    ref: Ref
    # The first owner is the job as users know it. A Workload without owners lists itself.
    owners: tuple[Ref, ...]
    local_queue: str
    # Set while it holds quota.
    cluster_queue: str | None
    held: dict[Key, int]
    pod_sets: tuple[PodSet, ...]
    priority: int
    created: str
    active: bool
    reserved: Condition
    admitted: Condition
    evicted: Condition
    finished: Condition
    requeue_at: str
    # Name, state and message of each admission check that is not Ready.
    checks: tuple[tuple[str, str, str], ...]

    @property
    def job(self) -> Ref:
        return self.owners[0]

    @property
    def lacks_topology(self) -> bool:
        """Tell whether Kueue found quota but no topology domain. Only its message shows this."""
        return any(words in self.reserved.message for words in ('topology "', "no topology domains"))

    @property
    def rank(self) -> tuple[int, str, Ref]:
        """Return the workload's sort key in its queue. Some evictions send it to the back."""
        to_the_back = self.evicted.holds and self.evicted.reason in ("PodsReadyTimeout", "AdmissionCheck")
        return -self.priority, self.evicted.since if to_the_back else self.created, self.ref

    @classmethod
    def from_object(cls, obj: Obj) -> Workload:
        spec, status, ref = obj["spec"], obj.get("status") or {}, Ref.of(obj)
        finished = Condition.of(obj, "Finished")
        done = {item["name"]: item["count"] for item in status.get("reclaimablePods") or []}
        charged = {item["name"]: amounts(item.get("resources")) for item in status.get("resourceRequests") or []}
        pod_sets = () if finished.holds else tuple(_pod_set(item, done, charged) for item in spec["podSets"])
        checks = status.get("admissionChecks") or []
        return cls(
            ref=ref,
            owners=_owners(obj) or (ref,),
            local_queue=spec.get("queueName") or "",
            cluster_queue=dig(status, "admission", "clusterQueue"),
            held=_held(dig(status, "admission", "podSetAssignments") or [], pod_sets),
            pod_sets=pod_sets,
            priority=spec.get("priority") or 0,
            created=obj["metadata"]["creationTimestamp"],
            active=spec.get("active") is not False,
            reserved=Condition.of(obj, "QuotaReserved"),
            admitted=Condition.of(obj, "Admitted"),
            evicted=Condition.of(obj, "Evicted"),
            finished=finished,
            requeue_at=dig(status, "requeueState", "requeueAt") or "",
            checks=tuple((c["name"], c["state"], c.get("message") or "") for c in checks if c["state"] != "Ready"),
        )


@dataclass(frozen=True, slots=True)
class Pod:
    ref: Ref
    # Nearest first.
    owners: tuple[Ref, ...]
    node: str
    requests: Amounts
    created: str
    queue: str
    scheduler: str = ""
    # KAI's PodGroup.
    group: str = ""
    # The rest is kept only while it is Pending.
    pending: bool = False
    placement: Obj | None = None
    gates: tuple[str, ...] = ()
    # The scheduler's or the kubelet's reason why it does not run.
    complaint: str = ""

    @property
    def is_daemon(self) -> bool:
        return bool(self.owners) and self.owners[0].bare_kind == "DaemonSet"

    @classmethod
    def from_object(cls, obj: Obj) -> Pod | None:
        """Return the record of a pod, or None if it has ended and so holds nothing."""
        spec, status, labels, ref = obj["spec"], obj.get("status") or {}, labels_of(obj), Ref.of(obj)
        if status.get("phase") in ("Succeeded", "Failed"):
            return None
        owners = list(_owners(obj))
        if owners and owners[0].kind == "ReplicaSet" and (suffix := labels.get("pod-template-hash")):
            owners.append(Ref("Deployment", ref.namespace, owners[0].name.removesuffix(f"-{suffix}")))
        owners += [Ref(kind, ref.namespace, labels[key]) for key, kind in _ANCESTOR_LABELS.items() if key in labels]
        if workload := annotations_of(obj).get(f"{KUEUE_GROUP}/workload"):
            owners.append(Ref("Workload", ref.namespace, workload))
        node, created, queue = spec.get("nodeName") or "", obj["metadata"]["creationTimestamp"], labels.get(QUEUE_LABEL)
        for_kai = (intern(spec.get("schedulerName") or ""), annotations_of(obj).get(POD_GROUP_ANNOTATION, ""))
        kept = (ref, tuple(owners), node, pod_requests(spec), created, queue or "", *for_kai)
        if status.get("phase") != "Pending" or "deletionTimestamp" in obj["metadata"]:
            return cls(*kept)
        gates = tuple(gate["name"] for gate in spec.get("schedulingGates") or [])
        complaint = _start_failure(status) if node else Condition.of(obj, "PodScheduled").message
        return cls(*kept, True, _placement(spec), gates, complaint)


@dataclass(frozen=True, slots=True)
class PodGroup:
    """A PodGroup of KAI, which fixes the queue and the shard of a job's pods."""

    ref: Ref
    queue: str
    labels: dict[str, str]

    @classmethod
    def from_object(cls, obj: Obj) -> PodGroup:
        return cls(Ref.of(obj), dig(obj, "spec", "queue") or "", labels_of(obj))


@dataclass(frozen=True, slots=True)
class Job:
    """A Job, or any other kind that Kueue suspends as a whole."""

    ref: Ref
    # As Kueue's configuration spells its kind.
    integration: str
    owners: tuple[Ref, ...]
    queue: str
    created: str
    suspended: bool
    finished: bool

    @classmethod
    def from_object(cls, obj: Obj) -> Job:
        return cls(
            ref=Ref.of(obj),
            integration=f"{obj['apiVersion'].partition('/')[0]}/{obj['kind'].lower()}",
            owners=_owners(obj),
            queue=labels_of(obj).get(QUEUE_LABEL, ""),
            created=obj["metadata"]["creationTimestamp"],
            suspended=bool(dig(obj, "spec", "suspend") or dig(obj, "spec", "runPolicy", "suspend")),
            finished=any(Condition.of(obj, kind).holds for kind in ("Complete", "Completed", "Succeeded", "Failed")),
        )


def _owners(obj: Obj) -> tuple[Ref, ...]:
    metadata = obj["metadata"]
    return tuple(Ref(kind_of(o), metadata["namespace"], o["name"]) for o in metadata.get("ownerReferences") or [])


def _placement(spec: Obj) -> Obj:
    return {
        "nodeSelector": spec.get("nodeSelector") or {},
        "affinity": {"nodeAffinity": dig(spec, "affinity", "nodeAffinity")},
        "tolerations": spec.get("tolerations") or [],
    }


def _pod_set(item: Obj, done: dict[str, int], charged: dict[str, Amounts]) -> PodSet:
    name, spec = item.get("name", "main"), dig(item, "template", "spec") or {}
    pods = max(0, item.get("count", 1) - done.get(name, 0))
    fewest, topology = min(pods, item.get("minCount") or pods), item.get("topologyRequest") or {}
    return PodSet(name, pods, fewest, pod_requests(spec), charged.get(name), _placement(spec), topology)


def _held(assignments: list[Obj], pod_sets: tuple[PodSet, ...]) -> dict[Key, int]:
    """Return the quota that a workload holds. Finished pods do not count, although the admission lists them."""
    left = {pod_set.name: pod_set.pods for pod_set in pod_sets}
    held: Counter[Key] = Counter()
    for item in assignments:
        pods = left.get(item.get("name", "main"), 0)
        admitted = item.get("count") or pods
        for resource, amount in amounts(item.get("resourceUsage")).items():
            if pods and (flavor := dig(item, "flavors", resource)):
                held[flavor, resource] += amount // admitted * pods if pods < admitted else amount
    return dict(held)


def _start_failure(status: Obj) -> str:
    for container in (*(status.get("initContainerStatuses") or []), *(status.get("containerStatuses") or [])):
        waiting = dig(container, "state", "waiting") or {}
        if waiting.get("reason") not in _NORMAL_WAITS:
            return f"{waiting['reason']}: {waiting.get('message') or container['name']}"
    return ""
