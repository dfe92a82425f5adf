"""A pool, and the fleet of all pools."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from .._inventory.problems import Risk
from .._inventory.settings import PoolSettings
from .._kube.names import AUTOSCALER_LABEL
from .._kube.node import Node
from .._kube.objects import Obj
from .._kube.quantity import Amounts
from .autoscale_limits import AutoscaleLimits
from .claims import Claims
from .discovery.hardware import Hardware, platform_suffix
from .discovery.pools import Assignment
from .discovery.resources import KNOWN, Accelerators
from .discovery.vendors.nvidia import MOST_CARDS
from .patches import MetadataPatch


@dataclass(frozen=True)
class PoolPart:
    """The part of a pool that lies in one other cluster. A job must fit into a single part."""

    name: str
    capacity: Amounts
    # The largest nodes. A resource that one lacks is unknown.
    largest: list[Amounts]
    # The most that a job can get there, by the name of the ClusterQueue that it is submitted to.
    maxima: Mapping[str, Amounts]
    labels: dict[str, str]
    taints: list[Obj]


@dataclass(frozen=True)
class Pool:
    settings: PoolSettings
    # With the labels and taints that they will have.
    nodes: list[Node] = field(default_factory=list)
    # The hardware of the nodes whose driver and labeller are up.
    hardware: list[Hardware] = field(default_factory=list)
    installed: Amounts = field(default_factory=dict)
    # What gpufleet_capacity counts of that.
    counted: Amounts = field(default_factory=dict)
    # What is left of that for quotas.
    capacity: Amounts = field(default_factory=dict)
    # By node: what it has installed and does not count, under `gpufleet_capacity: working`.
    out_of_service: dict[str, Amounts] = field(default_factory=dict)
    # The capacity with those. It is None if there are none.
    when_repaired: Amounts | None = None
    # The resources that `quota` and `share` count. Empty while an accelerator pool shows no device.
    units: list[str] = field(default_factory=list)
    # For an autoscaled pool: its declared node. The amounts above are computed from it, not from `nodes`.
    template: Node | None = None
    autoscale_limits: AutoscaleLimits | None = None
    accelerators: Accelerators = KNOWN
    # What jobs state the size of their part of a card in, though no node has it.
    sizes: list[str] = field(default_factory=list)
    # Whether it counts devices that only claims can have.
    has_claimed_devices: bool = False
    # Empty if its nodes are in this cluster.
    parts: tuple[PoolPart, ...] = ()

    @property
    def name(self) -> str:
        return self.settings.name

    @property
    def uses_kueue(self) -> bool:
        return self.settings.scheduler == "kueue"

    @cached_property
    def most_devices(self) -> int:
        """Return the most units that one pod can get."""
        devices = [unit for unit in self.units if unit != "cpu"]
        return max((node.capacity.get(unit, 0) for node in self.typical_nodes for unit in devices), default=0)

    @property
    def typical_nodes(self) -> list[Node]:
        return [self.template] if self.template else self.nodes

    @cached_property
    def is_sliced(self) -> bool:
        """Tell whether a job that asks for a device may get only part of a card."""
        parts = not self.template and any(each.sharing not in ("none", "mig-mixed") for each in self.hardware)
        return parts or bool(self.sizes) or self.most_devices > MOST_CARDS

    @cached_property
    def is_foreign(self) -> bool:
        """Tell whether all its nodes have an architecture or operating system that most images cannot run on."""
        return bool(self.typical_nodes) and all(platform_suffix(node.labels) for node in self.typical_nodes)

    @cached_property
    def is_cpu_only(self) -> bool:
        return self.units == ["cpu"] and not any(hardware.dra_devices for hardware in self.hardware)


def missing_capacity(pools: Mapping[str, Pool]) -> dict[tuple[str, str], int]:
    """Return, by pool and resource, what the quotas leave out until sick nodes are repaired."""
    return {
        (name, resource): max(0, amount - pool.capacity.get(resource, 0))
        for name, pool in pools.items()
        for resource, amount in (pool.when_repaired or {}).items()
    }


@dataclass(frozen=True)
class Fleet:
    """All pools and nodes. `define_pools` gives the first four fields, and `measure_pools` the rest."""

    accelerators: Accelerators = KNOWN
    hardware: dict[str, Hardware] = field(default_factory=dict)
    assignment: Assignment = field(default_factory=Assignment)
    pools: dict[str, Pool] = field(default_factory=dict)
    # Every node with the labels and taints that it will have, and the patches that give it those.
    nodes: list[Node] = field(default_factory=list)
    patches: list[MetadataPatch] = field(default_factory=list)
    claims: Claims = field(default_factory=Claims)
    # By node: the devices of claims that count. They are among the resources of `nodes`.
    claimed: dict[str, Amounts] = field(default_factory=dict)
    # Labels and taints of someone else's that the patches overwrite.
    risks: list[Risk] = field(default_factory=list)

    def hardware_by_pool(self) -> dict[str, list[Hardware]]:
        """Return the different kinds of node in each pool. Nodes of one kind share one object."""
        kinds: dict[str, dict[int, Hardware]] = defaultdict(dict)
        for node, pool in self.assignment.pool_of.items():
            if pool:
                kinds[pool][id(self.hardware[node])] = self.hardware[node]
        return {pool: list(each.values()) for pool, each in kinds.items()}

    def with_claimed(self, node: Node) -> Node:
        return self.claims.added_to(node, self.hardware[node.name], self.claimed.get(node.name, {}))

    def lasting(self, nodes: Iterable[Node]) -> list[Node]:
        """Leave out the nodes that come and go with an autoscaler."""
        autoscaled = {node.name for pool in self.pools.values() if pool.autoscale_limits for node in pool.nodes}
        return [node for node in nodes if node.name not in autoscaled and AUTOSCALER_LABEL not in node.labels]
