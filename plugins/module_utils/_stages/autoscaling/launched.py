"""Compares the nodes that an autoscaler has launched with what the inventory declares."""

from __future__ import annotations

from collections.abc import Sequence

from ..._inventory.problems import Problems, count, some
from ..._inventory.settings import PoolSettings
from ..._kube.names import AUTOSCALER_LABEL, POOL_LABEL
from ..._kube.node import Node
from ..._kube.quantity import spell
from ..._kube.selectors import selector_matches
from ..._model.autoscale_limits import Growth
from ..._model.capacity import installed_resources

# Kubelets keep a little for themselves, which nobody declares to the byte.
_TOLERATED_SHORTFALL = 0.02


def check_members(pool: PoolSettings, growth: Growth, nodes: Sequence[Node], problems: Problems) -> None:
    """`nodes` are as they were read."""

    def warn(text: str) -> None:
        problems.warn(f"Pool {pool.name}: {text}")

    older = [node for node in nodes if AUTOSCALER_LABEL not in node.labels]
    # With another autoscaler, the pool's own label may be all that tells its nodes.
    strangers = [node.name for node in older if not selector_matches(pool.selector or {}, node.labels)]
    if strangers and growth.provider != "external":
        cause = f"is also that of the pool of {some(strangers)}, which {growth.provider} has not launched for it."
        problems.error(f"{pool.place}.name", f"'{pool.name}' {cause} They would lose their quota. Choose another name.")
    if len(nodes) > growth.max_nodes:
        warn(f"it has {count(len(nodes), 'node')}, and max_nodes is {growth.max_nodes}. None is removed for that.")
    sizes = {node.name: installed_resources(node) for node in nodes if node.ready}
    for resource, declared in growth.node.items():
        promised = (declared - pool.reserve.get(resource, 0)) * (1 - _TOLERATED_SHORTFALL)
        # A device that is missing altogether belongs to a driver that is still starting.
        if short := {name: has[resource] for name, has in sizes.items() if 0 < has.get(resource, 0) < promised}:
            warn(
                f"{some(short)} can give only {spell(resource, min(short.values()))} {resource}, so Kueue or KAI may "
                "admit more than fits. Correct autoscale.node, or raise the pool's reserve."
            )
    if undeclared := sorted({resource for has in sizes.values() for resource in has} - growth.node.keys()):
        warn(f"its nodes have {some(undeclared)}, for which there is no quota until autoscale.node lists it.")
    if growth.provider != "karpenter" and any(POOL_LABEL not in node.labels for node in older):
        warn(f"its autoscaler launches no node for a job unless new nodes have the label {POOL_LABEL}={pool.name}.")
