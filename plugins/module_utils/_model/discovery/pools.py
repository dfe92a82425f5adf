"""Which pool each node belongs in."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..._kube.names import POOL_LABEL
from ..._kube.node import Node
from ..._kube.selectors import selector_matches
from .hardware import CPU_POOL, NO_VENDOR, RESOURCE_FACT, Hardware, platform_suffix
from .registry import VENDORS
from .text import dns_label

HARDWARE_ANNOTATION = "gpufleet/hardware"

CONTROL_PLANE = frozenset({"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"})
# Taints of nodes that a cluster keeps for its own services, and of those that stand for a serverless service.
SYSTEM_TAINTS = frozenset({"CriticalAddonsOnly", "eks.amazonaws.com/compute-type", "virtual-kubelet.io/provider"})
_LABELLER_DOMAINS = frozenset(key.partition("/")[0] for v in VENDORS for key in (*v.markers, *v.marker_prefixes))

Selector = dict[str, Any]


@dataclass(frozen=True)
class Assignment:
    # Every node; None when it is excluded or cannot be pooled yet.
    pool_of: dict[str, str | None] = field(default_factory=dict)
    excluded: frozenset[str] = frozenset()
    # Nodes that are in a pool although their driver or labeller is down.
    unsettled: frozenset[str] = frozenset()
    # The value of HARDWARE_ANNOTATION for each pooled accelerator node.
    remembered: dict[str, str] = field(default_factory=dict)
    # Declared pools, in inventory order, and the nodes that all of them select.
    overlaps: dict[tuple[str, ...], list[str]] = field(default_factory=dict)


def assign_pools(
    nodes: Sequence[Node],
    hardware: Mapping[str, Hardware],
    declared: Sequence[tuple[str, Selector]],
    exclude: Selector | bool | None,
    open_to_system_nodes: Collection[str] = (),
) -> Assignment:
    """Place each node: exclusion first, then declared pools, then its last pool during an outage, then discovery."""
    pool_of: dict[str, str | None] = {}
    excluded, unsettled = set(), set()
    remembered: dict[str, str] = {}
    overlaps: dict[tuple[str, ...], list[str]] = defaultdict(list)
    selectors = dict(declared)
    selected = {n.name: tuple(name for name, each in declared if selector_matches(each, n.labels)) for n in nodes}
    discovered = _discovered_pools([n for n in nodes if not (selected[n.name] or _is_excluded(n, exclude))], hardware)
    for node in sorted(nodes, key=lambda node: node.name):
        selecting = selected[node.name]
        # A system node that is in a pool already may run jobs, so it stays until someone decides otherwise.
        is_wanted = selecting or POOL_LABEL in node.labels or discovered.get(node.name) in open_to_system_nodes
        if _is_excluded(node, exclude) or (exclude is not False and not is_wanted and is_for_the_system(node)):
            pool_of[node.name] = None
            excluded.add(node.name)
            continue
        now = hardware[node.name]
        last_pool, memory = _history(node, selectors)
        outage = _has_outage(now, frozenset(memory.split()))
        if len(selecting) > 1:
            overlaps[selecting].append(node.name)

        pool = selecting[0] if selecting else discovered[node.name]
        newly_named = not selecting and last_pool not in (None, *selectors) and _is_newly_named(now, memory)
        if newly_named:
            pool = last_pool
        if outage and last_pool and (not selecting or _would_win(last_pool, selecting[0], selectors, node)):
            pool = last_pool
        pool_of[node.name] = pool
        if pool and outage:
            unsettled.add(node.name)
        if pool and (outage or now.vendor != NO_VENDOR):
            remembered[node.name] = (
                ((outage or newly_named) and memory) or " ".join(sorted(now.facts)) or f"{now.vendor}.plugin=down"
            )
    return Assignment(pool_of, frozenset(excluded), frozenset(unsettled), remembered, dict(overlaps))


def _is_excluded(node: Node, exclude: Selector | bool | None) -> bool:
    """Tell whether a node joins no pool. A selector adds to the tainted control-plane nodes; False excludes none."""
    if exclude is False:
        return False
    if isinstance(exclude, dict) and selector_matches(exclude, node.labels):
        return True
    return any(role in node.labels for role in CONTROL_PLANE) and any(
        taint.get("key") in CONTROL_PLANE and taint.get("effect") == "NoSchedule" for taint in node.taints
    )


def is_for_the_system(node: Node) -> bool:
    return node.labels.get("eks.amazonaws.com/compute-type") == "fargate" or any(
        taint.get("key") in SYSTEM_TAINTS and taint.get("effect") != "PreferNoSchedule" for taint in node.taints
    )


def _discovered_pools(nodes: Sequence[Node], hardware: Mapping[str, Hardware]) -> dict[str, str | None]:
    """Name each node's pool. An accelerator pool that would mix platforms is split, and then stays so."""
    suffixes: dict[str | None, set[str]] = defaultdict(set)
    for node in nodes:
        suffixes[hardware[node.name].pool_name].add(platform_suffix(node.labels))
    had = {node.labels.get(POOL_LABEL) for node in nodes}
    names = {}
    for node in nodes:
        name = hardware[node.name].pool_name
        if name and hardware[node.name].vendor != NO_VENDOR and (suffix := platform_suffix(node.labels)):
            apart = dns_label(name, suffix)
            name = apart if len(suffixes[name]) > 1 or apart in had else name
        names[node.name] = name
    return _with_names_kept(nodes, names)


def _with_names_kept(nodes: Sequence[Node], names: dict[str, str | None]) -> dict[str, str | None]:
    """Let a pool keep its name as its nodes move between the device plugin and DRA. New nodes like them join it."""

    def plain(name: str) -> list[str]:
        return [word for word in name.split("-") if word != "dra"]

    had = {node.name: node.labels.get(POOL_LABEL) for node in nodes}
    kept = {n: last for n, last in had.items() if last and (new := names[n]) and plain(new) == plain(last)}
    homes = {names[node]: last for node, last in sorted(kept.items(), key=lambda item: item[1] == names[item[0]])}
    return {node: kept.get(node) or homes.get(name, name) for node, name in names.items()}


def _history(node: Node, selectors: Mapping[str, Selector]) -> tuple[str | None, str]:
    """Return the pool in which the node stays during an outage, and the hardware that it had there."""
    pool, memory = node.labels.get(POOL_LABEL), node.annotations.get(HARDWARE_ANNOTATION, "").strip()
    if not pool or (pool.partition("-")[0] == CPU_POOL and not (memory and pool in selectors)):
        return None, ""
    return pool, memory


def _has_outage(now: Hardware, before: frozenset[str]) -> bool:
    if now.dra_devices and not now.installed:
        return False
    if not now.facts:
        return bool(before) or now.vendor != NO_VENDOR
    # One resource name fewer, with everything else in place, is a new layout rather than an outage.
    return now.facts < before and any(not fact.startswith(RESOURCE_FACT) for fact in before - now.facts)


def _is_newly_named(now: Hardware, memory: str) -> bool:
    """Tell whether all that is new is the model behind the instance type, as when a release comes to know that type."""
    before = set(memory.split())
    return before < now.facts and all(".cloud-model=" in fact for fact in now.facts - before)


def _would_win(pool: str, rival: str, selectors: Mapping[str, Selector], node: Node) -> bool:
    """Tell whether the node's own pool lacks only a labeller's labels, so that a catch-all below must not take it."""
    order = list(selectors)
    if pool not in selectors or order.index(pool) > order.index(rival):
        return False

    def decidable(key: str) -> bool:
        return key in node.labels or key.partition("/")[0] not in _LABELLER_DOMAINS

    selector = selectors[pool]
    rest = {
        "matchLabels": {key: value for key, value in (selector.get("matchLabels") or {}).items() if decidable(key)},
        "matchExpressions": [each for each in selector.get("matchExpressions") or [] if decidable(each["key"])],
    }
    return selector_matches(rest, node.labels)
