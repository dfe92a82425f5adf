"""The declared node of an autoscaled pool, and how the nodes that were launched compare with it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..._inventory.autoscale_settings import Autoscale
from ..._inventory.problems import Problems
from ..._inventory.settings import PoolSettings, Settings
from ..._inventory.wording import count, join_truncated
from ..._kube.names import AUTOSCALER_LABEL, POOL_LABEL
from ..._kube.node import Node
from ..._kube.quantity import format_quantity
from ..._kube.selectors import selector_matches
from ..._model.capacity import installed_resources
from ..._model.fleet import Fleet
from .overlays import overlaid_nodes
from .template import template_node

# Kubelets reserve a little for themselves, so a node may have slightly less than is declared.
_TOLERATED_SHORTFALL = 0.02


def with_declared_nodes(fleet: Fleet, settings: Settings, nodes: Sequence[Node], problems: Problems) -> Fleet:
    """Give each autoscaled pool its declared node, and check the nodes that it has against that."""
    declared = overlaid_nodes(settings, [pool.settings for pool in fleet.pools.values()], problems)
    pools = dict(fleet.pools)
    for name, pool in fleet.pools.items():
        if autoscale := pool.settings.autoscale:
            template = template_node(pool.settings, autoscale, declared[name])
            pools[name] = replace(pool, template=template)
            members = [node for node in nodes if fleet.assignment.pool_of[node.name] == name]
            _check_members(pool.settings, replace(autoscale, node=installed_resources(template)), members, problems)
    return replace(fleet, pools=pools)


def _check_members(pool: PoolSettings, autoscale: Autoscale, nodes: Sequence[Node], problems: Problems) -> None:
    def warn(text: str) -> None:
        problems.warn(f"Pool {pool.name}: {text}")

    unlabelled = [node for node in nodes if AUTOSCALER_LABEL not in node.labels]
    # With another autoscaler, the pool's own label may be all that identifies its nodes.
    unselected = [node.name for node in unlabelled if not selector_matches(pool.selector or {}, node.labels)]
    if unselected and autoscale.provider != "external":
        problems.error(
            f"{pool.path}.name",
            f"'{pool.name}' is also that of the pool of {join_truncated(unselected)}, which {autoscale.provider} has "
            "not launched for it. They would lose their quota. Choose another name.",
        )
    if len(nodes) > autoscale.max_nodes:
        warn(f"it has {count(len(nodes), 'node')}, and max_nodes is {autoscale.max_nodes}. None is removed for that.")
    sizes = {node.name: installed_resources(node) for node in nodes if node.ready}
    for resource, declared in autoscale.node.items():
        promised = (declared - pool.reserve.get(resource, 0)) * (1 - _TOLERATED_SHORTFALL)
        # A device that is missing altogether belongs to a driver that is still starting.
        if short := {name: has[resource] for name, has in sizes.items() if 0 < has.get(resource, 0) < promised}:
            warn(
                f"{join_truncated(short)} can give only {format_quantity(resource, min(short.values()))} {resource}, "
                "so more may be admitted than fits. Correct autoscale.node, or raise the pool's reserve."
            )
    if undeclared := sorted({resource for has in sizes.values() for resource in has} - autoscale.node.keys()):
        warn(f"its nodes have {join_truncated(undeclared)}, for which there is no quota until autoscale.node lists it.")
    if autoscale.provider != "karpenter" and any(POOL_LABEL not in node.labels for node in unlabelled):
        warn(f"its autoscaler launches no node for a job unless new nodes have the label {POOL_LABEL}={pool.name}.")
