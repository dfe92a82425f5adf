"""A manager's view of its MultiKueue workers: what each offers, and the pools that they make together."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .._inventory.settings import PoolSettings
from .._kube.names import SYSTEM_NAMESPACE
from .._kube.node import Node
from .._kube.objects import Obj, Objects, Ref, dig, digest
from .capacity import total
from .discovery.resources import Accelerators
from .discovery.text import dns_label, slug
from .fleet import Pool

OFFER_KEY, OFFER_FORMAT = "offer.json", 1
_PREFIX = "gpufleet-worker"


def object_name(host: str) -> str:
    """Return a worker's name in the manager's cluster. A host can have any name, such as an ARN."""
    name = dns_label(slug(host))
    return name if name == host else dns_label(name[:40].strip("-"), digest(host)[:6])


def cluster_id(objects: Objects) -> str | None:
    """Return what tells a cluster from every other, whatever its address."""
    uid: str | None = dig(objects.get(Ref("Namespace", "", "kube-system")), "metadata", "uid")
    return uid


def record_ref(name: str) -> Ref:
    return Ref("ConfigMap", SYSTEM_NAMESPACE, f"{_PREFIX}-{name}")


def secret_name(name: str) -> str:
    return f"{_PREFIX}-{name}"


def recorded_offer(record: Obj | None) -> Obj | None:
    try:
        offer = json.loads(dig(record, "data", OFFER_KEY) or "")
    except ValueError:
        return None
    return offer if dig(offer, "format") == OFFER_FORMAT else None


@dataclass(frozen=True)
class Worker:
    host: str
    # docs/multikueue.md has the format.
    offer: Obj
    # How the manager reaches it. None if the worker is not in this run, and the offer is that of an earlier one.
    access: Obj | None = None

    @property
    def name(self) -> str:
        return object_name(self.host)


def parts_of(workers: Iterable[Worker], pool: str) -> list[Obj]:
    return [worker.offer["pools"][pool] for worker in workers if pool in worker.offer["pools"]]


def shared_labels(parts: Sequence[Obj]) -> dict[str, str]:
    return {
        key: value for key, value in parts[0]["labels"].items() if all(p["labels"].get(key) == value for p in parts)
    }


def worker_pools(workers: Sequence[Worker], accelerators: Accelerators) -> dict[str, Pool]:
    """Add up the pools of the same name. Each node stands as the smallest of its worker's pool."""
    by_name = defaultdict(list)
    for worker in workers:
        for name, part in worker.offer["pools"].items():
            by_name[name].append((worker.host, part))
    pools = {}
    for name, found in sorted(by_name.items()):
        parts = [part for _, part in found]
        units = sorted({unit for part in parts for unit in part["units"]})
        pools[name] = Pool(
            PoolSettings(name),
            nodes=[
                node
                for host, part in found
                for node in [Node(host, part["labels"], capacity=part["smallest"], allocatable=part["smallest"])]
                * part["nodes"]
            ],
            installed=total(part["counted"] for part in parts),
            counted=total(part["counted"] for part in parts),
            capacity=total(part["capacity"] for part in parts),
            units=[unit for unit in units if unit != "cpu"] or units,
            accelerators=accelerators,
        )
    return pools
