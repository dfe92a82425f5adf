"""The pods that hold GPUs now, and the workloads that they belong to."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from .._cluster.reader import Reader
from .._inventory.problems import Problems
from .._inventory.wording import suggest
from .._kube.client import Client, concurrently
from .._kube.kinds import KNOWN_KINDS
from .._kube.names import TEAM_LABEL
from .._kube.node import Node
from .._kube.objects import Obj, Ref, dig, labels_of
from .._kube.pod_spec import has_ended, pod_requests
from .._model.discovery.hardware import Hardware, discover
from .._model.discovery.resources import KNOWN
from .._model.job_kinds import JOB_KINDS
from .._model.pod_owners import pod_owners
from .._model.portions import part_of_card

# Labels that name a workload better than the pod's owner does.
_GROUP_LABELS = {
    **{JOB_KINDS[kind].pod_label: kind for kind in ("JobSet", "LeaderWorkerSet")},
    "kueue.x-k8s.io/pod-group-name": "PodGroup",
}
_GKE_SHARERS = "cloud.google.com/gke-max-shared-clients-per-gpu"


@dataclass(frozen=True)
class Holder:
    namespace: str
    name: str
    node: str
    team: str
    workload: Ref
    started: float | None
    vendor: str | None
    # What it asked for. 0 when it has its devices through DRA.
    devices: int
    # The fraction of a card that each device is, as far as the node tells.
    part: float = 1
    # How many pods may share each device.
    sharers: int = 1
    owners: tuple[Ref, ...] = ()


@dataclass
class Surroundings:
    nodes: Mapping[str, Node]
    hardware: Mapping[str, Hardware]
    # By namespace.
    teams: Mapping[str, str]
    job_owners: Mapping[Ref, Ref]


def read_holders(client: Client, namespaces: list[str], problems: Problems) -> list[Holder]:
    reader = Reader(client)
    teams = dict(client.list_as(KNOWN_KINDS["Namespace"], _team))
    for name in namespaces:
        if name not in teams:
            problems.error("gpufleet_idle_namespaces", f"there is no namespace '{name}'. {suggest(name, teams)}")
    problems.raise_errors()
    reader.read_hardware()
    cluster = reader.cluster
    scopes = list(dict.fromkeys(namespaces)) or [""]
    jobs = concurrently(lambda scope: client.list_as(KNOWN_KINDS["Job"], _with_owner, scope), scopes)
    around = Surroundings(
        {node.name: node for node in cluster.nodes},
        discover(cluster.nodes, cluster.resource_slices),
        teams,
        {job: owner for listed in jobs for job, owner in listed},
    )
    pods = concurrently(lambda scope: client.list_as(KNOWN_KINDS["Pod"], lambda p: holder(p, around), scope), scopes)
    return [pod for listed in pods for pod in listed if pod]


def holder(pod: Obj, around: Surroundings) -> Holder | None:
    """Return the pod as a Holder, or None if it holds no device.

    A pod holds its devices from being bound until it ends, also while it pulls its image or crashes.
    """
    spec, ref = pod["spec"], Ref.of(pod)
    if not (node := spec.get("nodeName")) or has_ended(pod):
        return None
    requests, hardware = pod_requests(spec), around.hardware.get(node)
    resources = KNOWN.countable(requests)
    if not resources and not (spec.get("resourceClaims") and hardware and hardware.dra_devices):
        return None
    labels = around.nodes[node].labels if node in around.nodes else {}
    devices = sum(requests[resource] for resource in resources)
    sizes = {resource: _size(resource, hardware, labels) for resource in resources}
    started = dig(pod, "status", "startTime")
    return Holder(
        ref.namespace,
        ref.name,
        node,
        around.teams.get(ref.namespace, ref.namespace),
        _workload(pod, around.job_owners),
        datetime.fromisoformat(started).timestamp() if started else None,
        KNOWN.vendor_of(resources[0]) if resources else hardware.vendor if hardware else None,
        devices,
        sum(requests[resource] * part for resource, (part, _) in sizes.items()) / devices if devices else 1,
        max((sharers for _, sharers in sizes.values()), default=1),
        pod_owners(pod),
    )


def _size(resource: str, hardware: Hardware | None, labels: Mapping[str, str]) -> tuple[float, int]:
    """Return what fraction of a card one device of this resource is, and how many pods share it."""
    replicas = labels.get(f"{resource.removesuffix('.shared')}.replicas") or labels.get(_GKE_SHARERS, "")
    sharers = max(1, int(replicas)) if replicas.isdecimal() else 1
    model = (hardware and hardware.model) or ""
    if named := part_of_card(resource.partition("/")[2].removeprefix("mig-"), model):
        return named, sharers
    if not hardware or hardware.sharing in ("none", "mig-mixed"):
        return 1, sharers
    advertised, cards = hardware.installed.get(resource, 0), hardware.physical_gpus or 0
    per_card = max(1, advertised / cards) if cards else 1
    if hardware.sharing in ("time-slicing", "mps"):
        return 1, sharers if sharers > 1 else max(2, round(per_card))
    # Where the node does not say how its cards are divided, they are at least halved.
    return min(1, sharers / per_card) if per_card > 1 else 1 / 2, sharers


def _team(namespace: Obj) -> tuple[str, str]:
    name = namespace["metadata"]["name"]
    return name, labels_of(namespace).get(TEAM_LABEL, name)


def _with_owner(obj: Obj) -> tuple[Ref, Ref]:
    """Return the references of an object and of its controller. Without a controller it is its own owner."""
    ref, owners = Ref.of(obj), obj["metadata"].get("ownerReferences") or []
    return ref, next((Ref(o["kind"], ref.namespace, o["name"]) for o in owners if o.get("controller")), ref)


def _workload(pod: Obj, job_owners: Mapping[Ref, Ref]) -> Ref:
    (ref, owner), labels = _with_owner(pod), labels_of(pod)
    if owner.kind == "ReplicaSet" and (suffix := labels.get("pod-template-hash")):
        return Ref("Deployment", ref.namespace, owner.name.removesuffix(f"-{suffix}"))
    for label, kind in _GROUP_LABELS.items():
        if label in labels and not (kind == "PodGroup" and owner != ref):
            return Ref(kind, ref.namespace, labels[label])
    return job_owners.get(owner, owner)
