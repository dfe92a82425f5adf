"""The nodes of a simulation: counted, from a file, or those of the cluster. All of them are in service."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from .._cluster.cluster import Cluster
from .._inventory.settings import PoolSettings, Settings
from .._kube.download import fetch
from .._kube.failure import Failure
from .._kube.manifest import parse_objects
from .._kube.names import HOSTNAME_LABEL
from .._kube.node import Node
from .._kube.quantity import GI

VARIABLE = "gpufleet_simulate_nodes"
_POOL_LABEL = "simulated.example.com/pool"
_GPU = "nvidia.com/gpu"


@dataclass(frozen=True)
class Hardware:
    cluster: Cluster
    # The pools that were given as counts.
    counted: tuple[str, ...] = ()

    def with_pools(self, settings: Settings) -> Settings:
        """Have the inventory's pools select the counted nodes, which have none of the labels of real ones."""
        if not self.counted:
            return settings
        declared = {pool.name: pool for pool in settings.pools}
        if missing := [name for name in declared if name not in self.counted]:
            advice = f"Add one, such as `{missing[0]}: 2x8`, or 2x0 for nodes without GPUs."
            raise Failure(f"{VARIABLE}: has no count for the pool {missing[0]}. {advice}")
        pools = (declared.get(name) or PoolSettings(name) for name in self.counted)
        # A topology's levels are unknown too.
        plain: dict[str, Any] = {"topology": [], "autoscale": None, "reserve": {}, "scheduler": "kueue"}
        selected = [replace(pool, selector={"matchLabels": {_POOL_LABEL: pool.name}}, **plain) for pool in pools]
        return replace(settings, pools=selected, exclude_nodes=False)


def counted(sizes: Mapping[str, str]) -> Hardware:
    """Each size is the number of nodes, an x, and the GPUs of each."""
    nodes = []
    for pool, size in sizes.items():
        number, gpus = map(int, re.findall("[0-9]+", size))
        has = {"cpu": 24_000 * max(1, gpus), "memory": 256 * GI * max(1, gpus), "pods": 110}
        has |= {_GPU: gpus} if gpus else {}
        for name in (f"{pool}-{index:04}" for index in range(number)):
            labels = {HOSTNAME_LABEL: name, _POOL_LABEL: pool} | ({"nvidia.com/gpu.product": pool} if gpus else {})
            nodes.append(Node(name, labels, capacity=has, allocatable=has))
    return Hardware(Cluster(nodes=nodes), tuple(sizes))


def from_file(path: str) -> Hardware:
    try:
        nodes = [Node.from_object(obj) for obj in parse_objects(fetch(path)) if obj["kind"] == "Node"]
    except ValueError as error:
        raise Failure(f"{VARIABLE}: {path} {error}.") from None
    if not nodes:
        raise Failure(f"{VARIABLE}: {path} has no Node. Make it with `kubectl get nodes -o yaml`.")
    return repaired(Cluster(nodes=nodes))


def repaired(cluster: Cluster) -> Hardware:
    def in_service(node: Node) -> Node:
        devices = {resource: amount for resource, amount in node.capacity.items() if "/" in resource}
        taints = [taint for taint in node.taints if not taint["key"].startswith("node.kubernetes.io/")]
        return Node(node.name, node.labels, {}, taints, node.capacity, {**node.allocatable, **devices})

    return Hardware(Cluster(nodes=list(map(in_service, cluster.nodes)), daemon_sets=cluster.daemon_sets))
