"""A manager's workers, and the pools that they make together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .._cluster.cluster import Cluster
from .._inventory.settings import PoolSettings, Settings
from .._kube.names import SYSTEM_NAMESPACE
from .._kube.node import Node
from .._kube.objects import Obj, Objects, Ref, dig, digest
from .._model.capacity import total
from .._model.discovery.resources import Accelerators
from .._model.discovery.text import dns_label, slug
from .._model.fleet import Pool, PoolPart
from .._model.job_kinds import JOB_KINDS
from .offer import Offer

WORKERS_VARIABLE = "gpufleet_workers"


@dataclass(frozen=True)
class Worker:
    host: str
    offer: Offer
    # How the manager reaches it. None if the worker is not in this run, and the offer is that of an earlier one.
    access: Obj | None = None

    @property
    def name(self) -> str:
        return object_name(self.host)


def object_name(host: str) -> str:
    """Return a worker's name in the manager's cluster. A host can have any name, such as an ARN."""
    name = dns_label(slug(host))
    return name if name == host else dns_label(name[:40].strip("-"), digest(host)[:6])


def record_ref(name: str) -> Ref:
    return Ref("ConfigMap", SYSTEM_NAMESPACE, f"gpufleet-worker-{name}")


def cluster_id(objects: Objects) -> str | None:
    uid: str | None = dig(objects.get(Ref("Namespace", "", "kube-system")), "metadata", "uid")
    return uid


def known_workers(settings: Settings, cluster: Cluster) -> list[Worker]:
    """Return the workers that have made an offer, in this run or in an earlier one."""
    workers = []
    for host in settings.workers:
        if current := settings.membership.offers.get(host):
            workers.append(Worker(host, Offer.from_data(current["offer"]), current["access"]))
        elif offer := Offer.recorded_in(cluster.objects.get(record_ref(object_name(host)))):
            workers.append(Worker(host, offer))
    return workers


def managers_config(workers: Sequence[Worker]) -> Obj:
    """Return the integrations that all workers have. Kueue drops a worker on which it cannot watch one of its own."""
    frameworks = [kind.framework for kind in JOB_KINDS.values()]
    everywhere = [name for name in frameworks if all(name in worker.offer.frameworks for worker in workers)]
    return {"integrations": {"frameworks": everywhere}} if workers else {}


def offered_pools(workers: Sequence[Worker], accelerators: Accelerators) -> dict[str, Pool]:
    """Add up the workers' pools of the same name. Each node stands as the smallest of its worker's pool."""
    pools = {}
    for name in sorted({name for worker in workers for name in worker.offer.pools}):
        having = [worker for worker in workers if name in worker.offer.pools]
        offered = {worker.host: worker.offer.pools[name] for worker in having}
        units = sorted({unit for each in offered.values() for unit in each.units})
        counted = total(each.counted for each in offered.values())
        pools[name] = Pool(
            PoolSettings(name),
            nodes=[
                node
                for host, each in offered.items()
                for node in [Node(host, each.labels, capacity=each.smallest, allocatable=each.smallest)] * each.nodes
            ],
            installed=counted,
            counted=counted,
            capacity=total(each.capacity for each in offered.values()),
            units=[unit for unit in units if unit != "cpu"] or units,
            accelerators=accelerators,
            parts=tuple(_part(worker, name) for worker in having),
        )
    return pools


def _part(worker: Worker, name: str) -> PoolPart:
    offer, pool = worker.offer, worker.offer.pools[name]
    maxima = {queue: offer.maxima[index].get(name, {}) for queue, index in offer.queues.items()}
    return PoolPart(worker.name, pool.capacity, pool.largest, maxima, pool.labels, pool.taints)
