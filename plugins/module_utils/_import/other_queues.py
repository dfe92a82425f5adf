"""The queues of Volcano and of KAI, as far as teams can stand for them."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from .._cluster.cluster import Cluster
from .._inventory.wording import join_truncated
from .._kube.client import ApiError, Client
from .._kube.kinds import KindInfo
from .._kube.objects import Obj, Ref, dig
from .._kube.quantity import Amounts, amounts
from .._model.fleet import Fleet
from .._stages.kai.api import GPUS, POD_GROUP_KIND, QUEUE_KIND, queue_amount
from .findings import Findings
from .gpu_users import is_of_the_system

_VOLCANO = "scheduling.volcano.sh/v1beta1"
_KINDS = {
    "Volcano": (KindInfo("Queue", _VOLCANO, "queues"), KindInfo("PodGroup", _VOLCANO, "podgroups", True)),
    "KAI": (QUEUE_KIND, POD_GROUP_KIND),
}
# The products make these themselves.
_BUILT_IN = ("default", "root", "default-queue", "default-parent-queue")


@dataclass
class OtherQueue:
    product: str
    name: str
    parent: str
    # Of accelerators.
    quota: Amounts
    limit: Amounts
    weight: float
    # Those that send it more jobs than any other queue.
    namespaces: list[str] = field(default_factory=list)


def read_other_queues(client: Client, cluster: Cluster, fleet: Fleet, findings: Findings) -> list[OtherQueue]:
    """Return the queues without children, apart from the products' own."""
    found, jobs = dict[tuple[str, str], OtherQueue](), Counter[tuple[str, str, str]]()
    for product, (queue_kind, group_kind) in _KINDS.items():
        read = _of_volcano if product == "Volcano" else _of_kai
        queues = [read(obj, fleet) for obj in _listed(client, cluster, queue_kind)]
        parents = {queue.parent for queue in queues}
        found |= {(product, q.name): q for q in queues if q.name not in parents and q.name not in _BUILT_IN}
        groups = _listed(client, cluster, group_kind)
        jobs.update((Ref.of(each).namespace, product, dig(each, "spec", "queue") or "") for each in groups)
        if above := sorted(parents.difference(["", *_BUILT_IN])):
            findings.not_carried.append(
                f"{product}'s parent queues {join_truncated(above, 20)}. To group their teams, use "
                "gpufleet_departments."
            )
        if queues:
            findings.notes.append(
                f"{product} goes on scheduling the pods that name it, outside these queues. A job moves over when it "
                "loses its schedulerName and names its team's queue."
            )
    taken = set[str]()
    for namespace, product, name in sorted(jobs, key=lambda key: (-jobs[key], key)):
        if (product, name) in found and namespace not in taken and not is_of_the_system(namespace):
            found[product, name].namespaces.append(namespace)
            taken.add(namespace)
    return list(found.values())


def _listed(client: Client, cluster: Cluster, kind: KindInfo) -> list[Obj]:
    try:
        return client.list_objects(kind) if cluster.serves(kind) else []
    except ApiError as error:
        # Several kinds share a group, and each has its own CRD.
        if error.status != 404:
            raise
        return []


def _of_volcano(obj: Obj, fleet: Fleet) -> OtherQueue:
    def devices(*path: str) -> Amounts:
        return {name: n for name, n in amounts(dig(obj, "spec", *path)).items() if name in fleet.accelerators}

    quota = +(Counter(devices("deserved")) | Counter(devices("guarantee", "resource")))
    parent, weight = dig(obj, "spec", "parent") or "", dig(obj, "spec", "weight") or 1
    return OtherQueue("Volcano", Ref.of(obj).name, parent, dict(quota), devices("capability"), weight)


def _of_kai(obj: Obj, fleet: Fleet) -> OtherQueue:
    # KAI counts the GPUs of all makers as one.
    gpu = max(GPUS, key=lambda name: sum(pool.capacity.get(name, 0) for pool in fleet.pools.values()))
    quota, limit = (queue_amount(obj, gpu, name) for name in ("quota", "limit"))
    parent, weight = dig(obj, "spec", "parentQueue") or "", dig(obj, "spec", "resources", "gpu", "overQuotaWeight")
    limits = {} if limit is None else {gpu: limit}
    return OtherQueue("KAI", Ref.of(obj).name, parent, {gpu: quota} if quota else {}, limits, weight or 0)
