"""The little that is kept of each Pod and Job, so that a busy cluster stays small in memory."""

from __future__ import annotations

from dataclasses import dataclass
from sys import intern

from ..._kube.kinds import KUEUE_GROUP
from ..._kube.names import PRIORITY_LABEL, QUEUE_LABEL, USER_ANNOTATION
from ..._kube.objects import Obj, Ref, annotations_of, condition, dig, is_terminating, labels_of
from ..._kube.pod_spec import has_ended, pod_requests, pod_specs_in
from ..._kube.quantity import Amounts
from ..._model.pod_owners import pod_owners
from ..._model.scheduling.needs import Need, needs_of
from ..._model.scheduling.workload import Condition, owners_of, placement_of
from ..._stages.kai.api import POD_GROUP_ANNOTATION

_GROUP_LABEL, _GROUP_SIZE_ANNOTATION = f"{KUEUE_GROUP}/pod-group-name", f"{KUEUE_GROUP}/pod-group-total-count"
_NORMAL_WAITS = (None, "ContainerCreating", "PodInitializing")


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
    needs: tuple[Need, ...] = ()
    # The name and the size of the group that Kueue admits it with.
    admitted_with: tuple[str, str] | None = None
    # These are kept only once it is no longer Pending.
    is_terminating: bool = False
    is_unready: bool = False

    @property
    def is_daemon(self) -> bool:
        return bool(self.owners) and self.owners[0].bare_kind == "DaemonSet"

    @classmethod
    def from_object(cls, obj: Obj) -> Pod | None:
        """Return the record of a pod, or None if it has ended and so holds nothing."""
        spec, status, labels, ref = obj["spec"], obj.get("status") or {}, labels_of(obj), Ref.of(obj)
        if has_ended(obj):
            return None
        node, created, queue = spec.get("nodeName") or "", obj["metadata"]["creationTimestamp"], labels.get(QUEUE_LABEL)
        for_kai = (intern(spec.get("schedulerName") or ""), annotations_of(obj).get(POD_GROUP_ANNOTATION, ""))
        kept = (ref, pod_owners(obj), node, pod_requests(spec), created, queue or "", *for_kai)
        if status.get("phase") != "Pending" or is_terminating(obj):
            is_unready = condition(obj, "Ready").get("status") == "False"
            return cls(*kept, is_terminating=is_terminating(obj), is_unready=is_unready)
        gates = tuple(gate["name"] for gate in spec.get("schedulingGates") or [])
        complaint = _start_failure(status) if node else Condition.of(obj, "PodScheduled").message
        group, size = labels.get(_GROUP_LABEL), annotations_of(obj).get(_GROUP_SIZE_ANNOTATION, "")
        return cls(*kept, True, placement_of(spec), gates, complaint, needs_of(spec), (group, size) if group else None)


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
    # The WorkloadPriorityClass that it names, or else the PriorityClasses of its pods.
    priority_classes: tuple[Ref, ...] = ()
    # For a Deployment: why the API server refuses its pods.
    refusal: str = ""
    # Those that keep it after it was deleted.
    finalizers: tuple[str, ...] = ()
    user: str = ""

    @classmethod
    def from_object(cls, obj: Obj) -> Job:
        return cls(
            ref=Ref.of(obj),
            integration=f"{obj['apiVersion'].partition('/')[0]}/{obj['kind'].lower()}",
            owners=owners_of(obj),
            queue=labels_of(obj).get(QUEUE_LABEL, ""),
            created=obj["metadata"]["creationTimestamp"],
            suspended=bool(dig(obj, "spec", "suspend") or dig(obj, "spec", "runPolicy", "suspend")),
            finished=any(Condition.of(obj, kind).holds for kind in ("Complete", "Completed", "Succeeded", "Failed")),
            priority_classes=_priority_classes(obj),
            refusal=failure.message if (failure := Condition.of(obj, "ReplicaFailure")).holds else "",
            finalizers=tuple(obj["metadata"].get("finalizers") or ()) if is_terminating(obj) else (),
            user=annotations_of(obj).get(USER_ANNOTATION, ""),
        )


def _priority_classes(obj: Obj) -> tuple[Ref, ...]:
    if name := labels_of(obj).get(PRIORITY_LABEL):
        return (Ref("WorkloadPriorityClass", "", name),)
    names = {spec.get("priorityClassName") for spec in pod_specs_in(obj.get("spec"))}
    return tuple(Ref("PriorityClass", "", name) for name in sorted(filter(None, names)))


def _start_failure(status: Obj) -> str:
    for container in (*(status.get("initContainerStatuses") or []), *(status.get("containerStatuses") or [])):
        waiting = dig(container, "state", "waiting") or {}
        if waiting.get("reason") not in _NORMAL_WAITS:
            return f"{waiting['reason']}: {waiting.get('message') or container['name']}"
    return ""
