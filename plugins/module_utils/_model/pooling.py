"""Puts the nodes into pools, and counts what each pool can give."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from .._inventory.problems import Problems, Risk
from .._inventory.settings import PoolSettings, Settings
from .._inventory.wording import count, join_truncated, suggest
from .._kube.names import AUTOSCALER_LABEL, DEVICES_DOWN_ANNOTATION, POOL_LABEL
from .._kube.node import Node
from .._kube.objects import Obj
from .._kube.quantity import Amounts
from .._kube.selectors import selector_matches
from .autoscale_limits import AutoscaleLimits
from .capacity import Daemon, healthy_resources, installed_resources, step_of, total, usable
from .discovery.hardware import RESOURCE_FACT, Hardware, discover
from .discovery.pools import HARDWARE_ANNOTATION, SYSTEM_TAINTS, Assignment, assign_pools
from .discovery.resources import Accelerators
from .fleet import Fleet, Pool
from .node_patches import node_patch, patched, without_our_labels
from .outages import Outages, trouble
from .patches import taint_id
from .pool_checks import awaited_daemons, check_reserve, warn_of_shut_out, warn_of_system_nodes
from .shared_cards import ENDLESS, size_resources, warn_of_partial_sharing
from .taints import lasting_taints, pool_taint, pool_taints

# The kubelet's own default.
_DEFAULT_POD_SLOTS = 110


def define_pools(
    settings: Settings, nodes: Sequence[Node], resource_slices: Sequence[Obj], problems: Problems
) -> Fleet:
    """Decide which pools there are, and which pool each node belongs in."""
    plain = [without_our_labels(node) for node in nodes]
    accelerators = Accelerators(settings.accelerators)
    hardware = discover(plain, resource_slices, accelerators)
    assignment = _assign(plain, hardware, settings)
    pools = {name: Pool(PoolSettings(name), accelerators=accelerators) for name in assignment.pool_of.values() if name}
    for entry in settings.pools:
        if not entry.selector and entry.name not in pools and not settings.invalid:
            cause = f"is required, as discovery found no pool '{entry.name}'. {suggest(entry.name, pools)}"
            problems.error(f"{entry.path}.selector", cause)
    pools |= {entry.name: Pool(entry, accelerators=accelerators) for entry in settings.pools}
    return Fleet(accelerators, hardware, assignment, dict(sorted(pools.items())))


def measure_pools(
    fleet: Fleet,
    settings: Settings,
    nodes: Sequence[Node],
    daemon_sets: Sequence[Obj],
    outages: Outages,
    problems: Problems,
) -> Fleet:
    """Give each pool its nodes, with the labels and taints that they will have, and count what it holds."""
    fleet = _with_nodes(replace(fleet, claimed=_claimed_devices(fleet)), nodes, settings, outages)
    daemons = list(map(Daemon.from_object, daemon_sets))
    pools = {name: _measured(pool, fleet, settings, daemons, outages, problems) for name, pool in fleet.pools.items()}
    _warn_of_nodes(fleet, problems)
    return replace(fleet, pools=pools)


def _measured(
    pool: Pool, fleet: Fleet, settings: Settings, daemons: list[Daemon], outages: Outages, problems: Problems
) -> Pool:
    if (autoscale := pool.settings.autoscale) and (template := pool.template):
        pool, left = _counted(pool, [template], autoscale.max_nodes, daemons, installed_resources, problems)
        node = installed_resources(template)
        limits = AutoscaleLimits(autoscale.provider, autoscale.max_nodes, node, left)
        pool = replace(pool, autoscale_limits=limits, units=fleet.accelerators.countable(node) or ["cpu"])
    else:
        counts = healthy_resources if settings.capacity == "healthy" else installed_resources
        pool = _counted(pool, pool.nodes, 1, daemons, counts, problems)[0]
        if settings.capacity == "working":
            pool = _without_outages(pool, daemons, outages, problems)
        pool = replace(pool, units=_units(pool, fleet))
        _warn_of_pool(pool, problems)
        if settings.exclude_nodes is not False:
            warn_of_system_nodes(pool.settings, pool.nodes, problems)
        warn_of_partial_sharing(pool.name, pool.units, pool.nodes, daemons, problems)
    sizes = [r for r in size_resources(pool.units, pool.typical_nodes, daemons) if r not in pool.capacity]
    capacity = pool.capacity | dict.fromkeys(sizes, ENDLESS)
    if pool.uses_kueue:
        capacity = {r: ENDLESS for r in fleet.claims.uncounted if r not in fleet.accelerators} | capacity
        if settings.strict_isolation:
            capacity["pods"] = _pod_slots(pool, daemons)
    return replace(pool, sizes=sizes, capacity=capacity)


def _without_outages(pool: Pool, daemons: list[Daemon], outages: Outages, problems: Problems) -> Pool:
    troubled = {node.name: (node, cause) for node in pool.nodes if (cause := trouble(node, pool.accelerators))}
    lost = {
        name: dict(missing)
        for name, (node, _) in troubled.items()
        if (missing := Counter(installed_resources(node)) - Counter(outages.working(node)))
    }
    if not lost:
        return pool
    causes = (f"{name} ({troubled[name][1]})" for name in lost)
    problems.warn(
        f"Pool {pool.name}: quota leaves out what is out of service on {join_truncated(causes, 10)}. "
        "Run site.yml again once that works."
    )
    working = _counted(pool, pool.nodes, 1, daemons, outages.working, Problems())[0]
    return replace(working, out_of_service=lost, when_repaired=pool.capacity)


def _claimed_devices(fleet: Fleet) -> dict[str, Amounts]:
    kinds, claimed = fleet.hardware_by_pool() if fleet.claims.of_drivers else {}, {}
    for node, name in fleet.assignment.pool_of.items() if kinds else ():
        pool = fleet.pools.get(name or "")
        if not pool or not pool.uses_kueue or pool.settings.autoscale:
            continue
        if devices := fleet.claims.devices(fleet.hardware[node], kinds[pool.name]):
            claimed[node] = devices
    return claimed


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


def _with_nodes(fleet: Fleet, found: Sequence[Node], settings: Settings, outages: Outages) -> Fleet:
    """Return the fleet with its nodes as they will be, and with the patches that make them so."""
    clashes, members = defaultdict(list), defaultdict(list)
    nodes, patches, assignment = [], [], fleet.assignment
    found = list(map(fleet.with_claimed, found))
    is_tracked = settings.capacity == "working"
    for node in _with_vanished_devices(found, fleet) if is_tracked else found:
        pool = fleet.pools.get(assignment.pool_of[node.name] or "")
        # An excluded node is released even without pruning: jobs would go on landing there.
        if (pool or settings.prune or node.name in assignment.excluded) and AUTOSCALER_LABEL not in node.labels:
            notes = {
                HARDWARE_ANNOTATION: assignment.remembered.get(node.name),
                DEVICES_DOWN_ANNOTATION: "true" if pool and is_tracked and outages.has_lost_devices(node) else None,
            }
            patch, taken_over = node_patch(node, pool.settings if pool else None, notes)
            for path_and_key in taken_over:
                clashes[path_and_key].append(node.name)
            patches.append(patch)
            node = patched(node, patch)
        nodes.append(node)
        members[pool and pool.name].append(node)
    pools = {
        name: replace(
            pool,
            nodes=members[name],
            hardware=[fleet.hardware[node.name] for node in members[name] if node.name not in assignment.unsettled],
            has_claimed_devices=any(node.name in fleet.claimed for node in members[name]),
        )
        for name, pool in fleet.pools.items()
    }
    advice = "To take it over, allow `adopt`."
    risks = [
        Risk("adopt", path, f"someone else has set {key} differently on {join_truncated(names)}. {advice}")
        for (path, key), names in clashes.items()
    ]
    return replace(fleet, pools=pools, nodes=nodes, patches=patches, risks=risks)


def _with_vanished_devices(nodes: Sequence[Node], fleet: Fleet) -> Sequence[Node]:
    """Give a node whose driver has gone down the devices of its pool's smallest node, as unhealthy ones.

    Its kubelet reports no devices at all then, such as after each reboot.
    """
    pool_of, among = fleet.assignment.pool_of, fleet.accelerators.among

    def devices(node: Node) -> Amounts:
        return {device: node.capacity[device] for device in among(node.capacity) if node.capacity[device]}

    def restored(node: Node) -> Node:
        had_devices = RESOURCE_FACT in node.annotations.get(HARDWARE_ANNOTATION, "")
        if node.name not in fleet.assignment.unsettled or devices(node) or not had_devices:
            return node
        peers = (devices(peer) for peer in nodes if pool_of[peer.name] == pool_of[node.name])
        smallest = min(filter(None, peers), key=lambda found: sum(found.values()), default={})
        return replace(node, capacity={**node.capacity, **smallest})

    return list(map(restored, nodes))


def _counted(
    pool: Pool,
    nodes: list[Node],
    times: int,
    daemons: list[Daemon],
    counts: Callable[[Node], Amounts],
    problems: Problems,
) -> tuple[Pool, Amounts]:
    """Return the pool with its amounts, counting each node `times` times, and what is left for jobs, counted once."""
    settings = pool.settings
    our_ids = {taint_id(taint) for taint in (*pool_taints(settings), pool_taint(pool.name))}
    counted, left, resident = [], [], {}
    for node in nodes:
        # Our taints evict nothing, so the daemons that they shut out go on running.
        others = [t for t in lasting_taints(node) if taint_id(t) not in our_ids]
        here = [daemon for daemon in daemons if daemon.runs_on(node, others)]
        resident.update({daemon.name: daemon for daemon in here})
        counted.append(counts(node))
        left.append(usable(counted[-1], here, settings.reserve))
    installed, capacity = total(map(installed_resources, nodes)), total(left)
    pool = replace(
        pool,
        installed={r: amount * times for r, amount in installed.items()},
        counted={r: amount * times for r, amount in total(counted).items()},
        capacity={r: capacity.get(r, 0) * times // step_of(r) * step_of(r) for r in installed},
    )

    check_reserve(settings, nodes, pool.counted, capacity, problems)
    awaited = awaited_daemons(pool.template, daemons) if pool.template else []
    warn_of_shut_out(settings, [*resident.values(), *awaited], problems)
    return pool, capacity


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


def unlabelled_nodes(fleet: Fleet, nodes: Sequence[Node]) -> list[str]:
    pool_of = fleet.assignment.pool_of
    return [node.name for node in nodes if pool_of[node.name] not in (None, node.labels.get(POOL_LABEL))]
