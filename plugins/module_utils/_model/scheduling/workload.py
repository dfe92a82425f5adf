"""The parts of a Workload that say whose job it is, what it holds, and what Kueue's scheduler does with it."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..._kube.names import IDLE_ANNOTATION, ORIGIN_LABEL, RECOUNTED_CONDITION
from ..._kube.objects import Obj, Ref, annotations_of, condition, dig, kind_of, labels_of
from ..._kube.pod_spec import pod_requests, tokens_of
from ..._kube.quantity import Amounts, amounts
from ..quota_tree import Key
from .needs import Need, needs_of
from .unseen_rules import Rule, unseen_rules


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
    needs: tuple[Need, ...] = ()
    service_account: str = "default"
    unseen_rules: tuple[Rule, ...] = ()
    # The seconds that its pods get to stop.
    grace_period: int = 30
    # Where Kueue has placed its pods: the flavor, and each domain of the topology with its number of pods.
    flavor: str = ""
    domains: tuple[tuple[tuple[str, ...], int], ...] = ()
    tokens: frozenset[str] = frozenset()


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
    # The WorkloadPriorityClass that its priority follows.
    priority_class: str = ""
    # In seconds.
    time_limit: int | None = None
    # With MultiKueue: on a manager the worker that has admitted it, and on a worker whether a manager has sent it.
    worker: str = ""
    is_copy: bool = False
    # The flavors that it is admitted to.
    flavors: frozenset[str] = frozenset()
    resource_version: str = ""
    # How often Kueue has evicted it.
    evictions: int = 0
    # Kueue breaks ties by it.
    uid: str = ""
    # When a run last had Kueue count its pods again.
    recounted: str = ""
    # What a run has done about its idle GPUs.
    idle_mark: str = ""

    def __str__(self) -> str:
        return f"{self.job} ({'admitted' if self.cluster_queue else 'pending'})"

    @property
    def job(self) -> Ref:
        return self.owners[0]

    @classmethod
    def from_object(cls, obj: Obj) -> Workload:
        spec, status, ref = obj["spec"], obj.get("status") or {}, Ref.of(obj)
        finished = Condition.of(obj, "Finished")
        done = {item["name"]: item["count"] for item in status.get("reclaimablePods") or []}
        charged = {item["name"]: amounts(item.get("resources")) for item in status.get("resourceRequests") or []}
        checks, assignments = status.get("admissionChecks") or [], dig(status, "admission", "podSetAssignments") or []
        placed = {item.get("name", "main"): item for item in assignments if item.get("topologyAssignment")}
        pod_sets = () if finished.holds else tuple(pod_set_of(item, done, charged) for item in spec["podSets"])
        pod_sets = tuple(_placed(each, placed[each.name]) if each.name in placed else each for each in pod_sets)
        return cls(
            ref=ref,
            owners=owners_of(obj) or (ref,),
            local_queue=spec.get("queueName") or "",
            cluster_queue=dig(status, "admission", "clusterQueue"),
            held=_held(assignments, pod_sets),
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
            priority_class=_priority_class(spec),
            worker=status.get("clusterName") or "",
            is_copy=ORIGIN_LABEL in labels_of(obj),
            time_limit=spec.get("maximumExecutionTimeSeconds"),
            flavors=frozenset(flavor for item in assignments for flavor in (item.get("flavors") or {}).values()),
            resource_version=obj["metadata"].get("resourceVersion", ""),
            evictions=sum(each["count"] for each in dig(status, "schedulingStats", "evictions") or ()),
            uid=obj["metadata"].get("uid", ""),
            recounted=Condition.of(obj, RECOUNTED_CONDITION).since,
            idle_mark=annotations_of(obj).get(IDLE_ANNOTATION, ""),
        )


def says_no_topology(message: str) -> bool:
    """Tell whether Kueue found quota but no topology domain. Only its message shows this."""
    return any(words in message for words in ('topology "', "no topology domains"))


def owners_of(obj: Obj) -> tuple[Ref, ...]:
    metadata = obj["metadata"]
    return tuple(Ref(kind_of(o), metadata["namespace"], o["name"]) for o in metadata.get("ownerReferences") or [])


def placement_of(spec: Obj) -> Obj:
    return {
        "nodeSelector": spec.get("nodeSelector") or {},
        "affinity": {"nodeAffinity": dig(spec, "affinity", "nodeAffinity")},
        "tolerations": spec.get("tolerations") or [],
    }


def _priority_class(spec: Obj) -> str:
    if dig(spec, "priorityClassRef", "kind") == "WorkloadPriorityClass":
        return str(spec["priorityClassRef"]["name"])
    is_of_kueue = spec.get("priorityClassSource") == "kueue.x-k8s.io/workloadpriorityclass"
    return str(spec["priorityClassName"]) if is_of_kueue else ""


def pod_set_of(item: Obj, done: dict[str, int], charged: dict[str, Amounts]) -> PodSet:
    name, spec = item.get("name", "main"), dig(item, "template", "spec") or {}
    pods = max(0, item.get("count", 1) - done.get(name, 0))
    return PodSet(
        name=name,
        pods=pods,
        fewest=min(pods, item.get("minCount") or pods),
        per_pod=pod_requests(spec),
        charged=charged.get(name),
        placement=placement_of(spec),
        topology=item.get("topologyRequest") or {},
        needs=needs_of(spec),
        service_account=spec.get("serviceAccountName") or "default",
        unseen_rules=unseen_rules(spec),
        grace_period=spec.get("terminationGracePeriodSeconds", 30),
        tokens=tokens_of(spec),
    )


def _placed(pod_set: PodSet, assignment: Obj) -> PodSet:
    topology = assignment["topologyAssignment"]
    # v1beta1 lists the domains. v1beta2 packs them in slices, which state once what their domains have in common.
    domains = [(tuple(each["values"]), each["count"]) for each in topology.get("domains") or []]
    for part in topology.get("slices") or []:
        size, pods = part["domainCount"], part["podCounts"]
        values = zip(*(_unpacked(level, size) for level in part["valuesPerLevel"]), strict=True)
        domains += zip(values, pods.get("individual") or [pods["universal"]] * size, strict=True)
    return replace(pod_set, flavor=next(iter((assignment.get("flavors") or {}).values()), ""), domains=tuple(domains))


def _unpacked(level: Obj, size: int) -> list[str]:
    if not (values := level.get("individual")):
        return [level["universal"]] * size
    return [f"{values.get('prefix', '')}{root}{values.get('suffix', '')}" for root in values["roots"]]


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
