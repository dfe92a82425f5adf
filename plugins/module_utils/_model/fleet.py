"""Pools: which nodes each has, and what it can give."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from .._inventory.problems import Problems
from .._inventory.settings import PoolSettings, Settings
from .._inventory.wording import count, join_truncated, suggest
from .._kube.names import AUTOSCALER_LABEL, POOL_LABEL
from .._kube.node import Node
from .._kube.quantity import Amounts
from .._kube.selectors import selector_matches
from .autoscale_limits import AutoscaleLimits
from .capacity import Daemon, counted_resources, installed_resources, step_of, total, usable
from .claims import Claims, with_devices
from .discovery.hardware import Hardware, discover, platform_suffix
from .discovery.pools import SYSTEM_TAINTS, Assignment, assign_pools
from .discovery.resources import KNOWN, Accelerators
from .discovery.vendors.nvidia import MOST_CARDS
from .node_patches import node_patch, patched, without_our_labels
from .patches import MetadataPatch, taint_id
from .pool_checks import awaited_daemons, check_reserve, warn_of_shut_out, warn_of_system_nodes
from .shared_cards import ENDLESS, size_resources, warn_of_partial_sharing
from .snapshot import Snapshot
from .taints import lasting_taints, pool_taint, pool_taints

# The kubelet's own default.
_DEFAULT_POD_SLOTS = 110


@dataclass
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


@dataclass
class Fleet:
    # Every node, with the labels and taints that it will have.
    nodes: list[Node]
    hardware: dict[str, Hardware]
    assignment: Assignment
    pools: dict[str, Pool]
    patches: list[MetadataPatch]
    accelerators: Accelerators = KNOWN
    # By node: the devices of claims that count. They are among the resources of `nodes`.
    claimed: dict[str, Amounts] = field(default_factory=dict)

    def hardware_by_pool(self) -> dict[str, list[Hardware]]:
        """Return the different kinds of node in each pool. Nodes of one kind share one object."""
        kinds: dict[str, dict[int, Hardware]] = defaultdict(dict)
        for node, pool in self.assignment.pool_of.items():
            if pool:
                kinds[pool][id(self.hardware[node])] = self.hardware[node]
        return {pool: list(each.values()) for pool, each in kinds.items()}

    def lasting(self, nodes: Iterable[Node]) -> list[Node]:
        """Leave out the nodes that come and go with an autoscaler."""
        autoscaled = {node.name for pool in self.pools.values() if pool.autoscale_limits for node in pool.nodes}
        return [node for node in nodes if node.name not in autoscaled and AUTOSCALER_LABEL not in node.labels]


def define_pools(settings: Settings, snapshot: Snapshot, problems: Problems) -> Fleet:
    """Decide which pools there are, and which pool each node belongs in."""
    plain = [without_our_labels(node) for node in snapshot.nodes]
    accelerators = Accelerators(settings.accelerators)
    hardware = discover(plain, snapshot.resource_slices, accelerators)
    assignment = _assign(plain, hardware, settings)
    pools = {name: Pool(PoolSettings(name), accelerators=accelerators) for name in assignment.pool_of.values() if name}
    for entry in settings.pools:
        if not entry.selector and entry.name not in pools and not settings.invalid:
            cause = f"is required, as discovery found no pool '{entry.name}'. {suggest(entry.name, pools)}"
            problems.error(f"{entry.path}.selector", cause)
    pools |= {entry.name: Pool(entry, accelerators=accelerators) for entry in settings.pools}
    return Fleet([], hardware, assignment, dict(sorted(pools.items())), [], accelerators)


def measure_pools(fleet: Fleet, settings: Settings, snapshot: Snapshot, claims: Claims, problems: Problems) -> None:
    """Give each pool its nodes, with the labels and taints that they will have, and count what it holds."""
    _count_claimed_devices(fleet, claims)
    nodes = [with_devices(node, fleet.claimed.get(node.name, {})) for node in snapshot.nodes]
    _patch_nodes(fleet, nodes, settings, problems)
    endless = [r for r in claims.uncounted if r not in fleet.accelerators]
    daemons = [Daemon.from_object(daemon_set) for daemon_set in snapshot.daemon_sets]
    for pool in fleet.pools.values():
        if (autoscale := pool.settings.autoscale) and pool.template:
            left = _measure(pool, [pool.template], autoscale.max_nodes, daemons, "installed", problems)
            node = installed_resources(pool.template)
            pool.autoscale_limits = AutoscaleLimits(autoscale.provider, autoscale.max_nodes, node, left)
            pool.units = fleet.accelerators.countable(node) or ["cpu"]
        else:
            _measure(pool, pool.nodes, 1, daemons, settings.capacity, problems)
            pool.units = _units(pool, fleet)
            _warn_of_pool(pool, problems)
            if settings.exclude_nodes is not False:
                warn_of_system_nodes(pool.settings, pool.nodes, problems)
            warn_of_partial_sharing(pool.name, pool.units, pool.nodes, daemons, problems)
        pool.sizes = [r for r in size_resources(pool.units, pool.typical_nodes, daemons) if r not in pool.capacity]
        pool.capacity |= dict.fromkeys(pool.sizes, ENDLESS)
        if pool.uses_kueue:
            pool.capacity = {**dict.fromkeys(endless, ENDLESS), **pool.capacity}
        if settings.strict_isolation and pool.uses_kueue:
            pool.capacity["pods"] = _pod_slots(pool, daemons)
    _warn_of_nodes(fleet, problems)


def _count_claimed_devices(fleet: Fleet, claims: Claims) -> None:
    kinds = fleet.hardware_by_pool() if claims.of_drivers else {}
    for node, name in fleet.assignment.pool_of.items() if kinds else ():
        pool = fleet.pools.get(name or "")
        if not pool or not pool.uses_kueue or pool.settings.autoscale:
            continue
        if devices := claims.devices(fleet.hardware[node], kinds[pool.name]):
            fleet.claimed[node], pool.has_claimed_devices = devices, True


def _assign(nodes: list[Node], hardware: dict[str, Hardware], settings: Settings) -> Assignment:
    """Assign each node to a pool. A launched node stays in its own pool, whatever else selects it.

    It gets no other pool when that one is removed.
    """
    autoscaled = {pool.name for pool in settings.pools if pool.autoscale}
    pools = sorted(settings.pools, key=lambda pool: not pool.autoscale)
    declared = [(pool.name, pool.selector) for pool in pools if pool.selector]
    selectors = dict(declared)

    def launch_pool(node: Node) -> str | None:
        pool = node.labels.get(POOL_LABEL, "")
        stays = pool in autoscaled or (pool in selectors and selector_matches(selectors[pool], node.labels))
        return pool if stays else None

    launched = {node.name: launch_pool(node) for node in nodes if AUTOSCALER_LABEL in node.labels}
    found = assign_pools(
        [node for node in nodes if node.name not in launched],
        hardware,
        declared,
        settings.exclude_nodes,
        [pool.name for pool in pools if SYSTEM_TAINTS.intersection(pool.tolerate)],
    )
    return replace(
        found,
        pool_of={**found.pool_of, **launched},
        # Record no hardware on autoscaled nodes, or each new node would be a change for the next run.
        remembered={name: facts for name, facts in found.remembered.items() if found.pool_of[name] not in autoscaled},
        overlaps={pools: names for pools, names in found.overlaps.items() if pools[0] not in autoscaled},
    )


def _patch_nodes(fleet: Fleet, nodes: list[Node], settings: Settings, problems: Problems) -> None:
    clashes: dict[tuple[str, str], list[str]] = defaultdict(list)

    def on_clash(path: str, node: str, option: str, key: str) -> bool:
        clashes[f"{path}.{option}", key].append(node)
        return "adopt" in settings.allow

    for node in nodes:
        pool = fleet.pools.get(fleet.assignment.pool_of[node.name] or "")
        # An excluded node is released even without pruning: jobs would go on landing there.
        if (pool or settings.prune or node.name in fleet.assignment.excluded) and AUTOSCALER_LABEL not in node.labels:
            clash = partial(on_clash, pool.settings.path if pool else "", node.name)
            remembered = fleet.assignment.remembered.get(node.name)
            fleet.patches.append(node_patch(node, pool.settings if pool else None, remembered, clash))
            node = patched(node, fleet.patches[-1])
        fleet.nodes.append(node)
        if pool:
            pool.nodes.append(node)
            if node.name not in fleet.assignment.unsettled:
                pool.hardware.append(fleet.hardware[node.name])
    if "adopt" not in settings.allow:
        for (path, key), names in clashes.items():
            cause = (
                f"someone else has set {key} differently on {join_truncated(names)}. To take it over, allow `adopt`."
            )
            problems.error(path, cause)


def _measure(
    pool: Pool, nodes: list[Node], times: int, daemons: list[Daemon], mode: str, problems: Problems
) -> Amounts:
    """Set the pool's amounts, counting each node `times` times. Return what is left for jobs, counted once."""
    settings = pool.settings
    our_ids = {taint_id(taint) for taint in (*pool_taints(settings), pool_taint(pool.name))}
    counted, left, resident = [], [], {}
    for node in nodes:
        # Our taints evict nothing, so the daemons that they shut out go on running.
        others = [t for t in lasting_taints(node) if taint_id(t) not in our_ids]
        here = [daemon for daemon in daemons if daemon.runs_on(node, others)]
        resident.update({daemon.name: daemon for daemon in here})
        counted.append(counted_resources(node, mode))
        left.append(usable(counted[-1], here, settings.reserve))
    pool.installed = {r: amount * times for r, amount in total(map(installed_resources, nodes)).items()}
    pool.counted = {r: amount * times for r, amount in total(counted).items()}
    capacity = total(left)
    pool.capacity = {r: capacity.get(r, 0) * times // step_of(r) * step_of(r) for r in pool.installed}

    check_reserve(settings, nodes, pool.counted, capacity, problems)
    awaited = awaited_daemons(pool.template, daemons) if pool.template else []
    warn_of_shut_out(settings, [*resident.values(), *awaited], problems)
    return capacity


def _pod_slots(pool: Pool, daemons: list[Daemon]) -> int:
    """Return how many pods the pool's nodes hold beside those of DaemonSets."""
    slots = sum(
        max(
            0,
            node.allocatable.get("pods", _DEFAULT_POD_SLOTS)
            - sum(d.runs_on(node, lasting_taints(node)) for d in daemons),
        )
        for node in pool.typical_nodes
    )
    return slots * (pool.autoscale_limits.max_nodes if pool.autoscale_limits else 1)


def _units(pool: Pool, fleet: Fleet) -> list[str]:
    if devices := pool.accelerators.countable(pool.installed):
        return devices
    described = [fleet.hardware[node.name] for node in pool.nodes]
    driver_is_down = len(pool.hardware) < len(pool.nodes) or any(h.pool_name is None for h in described)
    if pool.nodes and not driver_is_down:
        return ["cpu"]
    return pool.accelerators.countable({resource for node in pool.nodes for resource in node.capacity})[:1]


def _warn_of_pool(pool: Pool, problems: Problems) -> None:
    path = pool.settings.path
    if not pool.nodes and pool.settings.selector:
        problems.warn(f"Pool {pool.name} ({path}) selects no node, so it has no quota to give.")
    kinds = sorted({hardware.pool_name for hardware in pool.hardware if hardware.pool_name})
    if len(kinds) > 1:
        problems.warn(
            f"Pool {pool.name} mixes {join_truncated(kinds)}. Quota treats them alike, and a job may get any of them."
        )


def _warn_of_nodes(fleet: Fleet, problems: Problems) -> None:
    nodes_by_warning = defaultdict(list)
    for name, hardware in fleet.hardware.items():
        if name not in fleet.assignment.excluded:
            for warning in hardware.warnings:
                nodes_by_warning[warning].append(name)
    for warning, names in nodes_by_warning.items():
        problems.warn(f"{count(len(names), 'node')} ({join_truncated(names)}): {warning}")
    for pools, names in fleet.assignment.overlaps.items():
        problems.warn(
            f"The pools {join_truncated(pools)} all select {join_truncated(names)}. The first, {pools[0]}, gets them."
        )


def unlabelled_nodes(fleet: Fleet, snapshot: Snapshot) -> list[str]:
    pool_of = fleet.assignment.pool_of
    return [node.name for node in snapshot.nodes if pool_of[node.name] not in (None, node.labels.get(POOL_LABEL))]
