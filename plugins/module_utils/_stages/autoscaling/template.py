"""The labels, taints and requirements that an autoscaled pool's nodes are launched with."""

from __future__ import annotations

from ..._inventory.autoscale_settings import Autoscale
from ..._inventory.settings import PoolSettings
from ..._kube.names import AUTOSCALER_LABEL, POOL_LABEL
from ..._kube.node import Node
from ..._kube.objects import Obj
from ..._kube.quantity import Amounts
from ..._model.node_labels import INSTANCE_TYPE
from ..._model.taints import pool_taints
from .requirements import NODE_POOL, by_label, one_of


def template_labels(pool: PoolSettings) -> dict[str, str]:
    return {**pool.labels, POOL_LABEL: pool.name, AUTOSCALER_LABEL: pool.provider or ""}


def launch_requirements(autoscale: Autoscale) -> list[Obj]:
    if not autoscale.instance_types:
        return list(autoscale.requirements)
    return [one_of(INSTANCE_TYPE, (item.name for item in autoscale.instance_types)), *autoscale.requirements]


def template_node(pool: PoolSettings, autoscale: Autoscale, resources: Amounts) -> Node:
    """Return a node with only what every node of the pool is sure to have, so that no launch changes quota."""
    settled = {
        key: min(allowed.values)
        for key, allowed in by_label(launch_requirements(autoscale)).items()
        if len(allowed.values) == 1 and not allowed.inverted
    }
    labels = {"kubernetes.io/os": "linux", **settled, **template_labels(pool)}
    if pool.provider == "karpenter":
        labels[NODE_POOL] = pool.name
    return Node(f"a node of {pool.name}", labels, taints=pool_taints(pool), capacity=resources, allocatable=resources)


def disruption(autoscale: Autoscale) -> Obj:
    """Return the disruption settings. The default is WhenEmpty, as Karpenter's evicts running jobs to pack nodes."""
    return {"consolidationPolicy": "WhenEmpty", "consolidateAfter": "5m", **autoscale.disruption}


def without_empty(fields: Obj) -> Obj:
    return {key: value for key, value in fields.items() if value not in (None, [], {})}
