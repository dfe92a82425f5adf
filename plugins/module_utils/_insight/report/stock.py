"""The hardware side of the sheet: what each pool has, and what pods hold of it."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

from ..._inventory.problems import Problems
from ..._inventory.settings import PoolSettings, Settings
from ..._inventory.wording import count, join_truncated
from ..._kube.names import HOSTNAME_LABEL, POOL_LABEL, POOL_TAINT
from ..._kube.node import Node
from ..._kube.objects import dig
from ..._model.capacity import Daemon, healthy_resources, installed_resources, usable
from ..._model.outages import trouble
from ..._model.taints import lasting_taints
from ..._stages.resolve import resolve_fleet
from .live import Live

FIGURES = ("installed", "launchable", "unavailable", "overhead", "unqueued", "draining")


@dataclass
class Stock:
    nodes: list[Node] = field(default_factory=list)
    # By the names in FIGURES, then by resource.
    figures: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    # What pods outside the queues hold, by resource and then by namespace.
    outsiders: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))


def take_stock(live: Live, settings: Settings) -> tuple[dict[str, Stock], list[str]]:
    """Return the pools, and discovery's warnings."""
    problems = Problems()
    fleet = resolve_fleet(settings, replace(live.cluster, daemon_sets=[]), problems)
    warnings = [*problems.warnings, *(f"site.yml would stop at {error}" for error in problems.errors)]
    daemons = [Daemon.from_object(daemon_set) for daemon_set in live.cluster.daemon_sets]
    declared = {pool.name: pool for pool in settings.pools}
    queued: dict[str, Counter[str]] = defaultdict(Counter)
    unqueued: dict[str, Counter[str]] = defaultdict(Counter)
    outside = defaultdict(list)
    for pod in (pod for pod in live.pods if pod.node and not pod.is_daemon):
        if live.is_queued(pod):
            queued[pod.node].update(pod.requests)
        else:
            unqueued[pod.node].update(pod.requests)
            outside[pod.node].append(pod)

    pools: dict[str, Stock] = defaultdict(Stock)
    sick, left_out = {}, []
    for node in map(fleet.with_claimed, live.cluster.nodes):
        # Flavors select nodes by this label, so it counts even if the inventory has changed since.
        name = node.labels.get(POOL_LABEL) or fleet.assignment.pool_of[node.name]
        installed, working = installed_resources(node), healthy_resources(node)
        if not name:
            if fleet.accelerators.among(installed):
                left_out.append(node.name)
            continue
        pool = declared.get(name) or PoolSettings(name)
        ours = {POOL_TAINT, *(taint["key"] for taint in pool.taints)}
        taints = [taint for taint in lasting_taints(node) if taint["key"] not in ours]
        left = usable(working, [daemon for daemon in daemons if daemon.runs_on(node, taints)], pool.reserve)
        pools[name].nodes.append(node)
        figures = pools[name].figures
        for resource, amount in installed.items():
            works = min(amount, working.get(resource, 0))
            figures["installed"][resource] += amount
            figures["unavailable"][resource] += amount - works
            figures["overhead"][resource] += max(0, works - left.get(resource, 0))
            # Pods go on running on a cordoned node, and take nothing from the nodes that work.
            figures["unqueued"][resource] += min(works, unqueued[node.name][resource])
            figures["draining"][resource] += min(amount - works, max(0, queued[node.name][resource] - works))
        for pod in outside[node.name]:
            for device in fleet.accelerators.among(pod.requests):
                pools[name].outsiders[device][pod.ref.namespace] += pod.requests[device]
        if cause := trouble(node, fleet.accelerators):
            sick[node.name] = cause
    for name, autoscale_limits in live.autoscale_limits.items():
        more, figures = max(0, autoscale_limits.max_nodes - len(pools[name].nodes)), pools[name].figures
        # A pool without nodes must still get its lines.
        figures["installed"].update(dict.fromkeys(autoscale_limits.node, 0))
        figures["launchable"].update({resource: amount * more for resource, amount in autoscale_limits.usable.items()})
    warnings += _sick_nodes(live, sick)
    if left_out:
        warnings.append(
            f"In no pool, so not counted: {count(len(left_out), 'node')} with devices ({join_truncated(left_out)})."
        )
    return dict(pools), warnings


def _sick_nodes(live: Live, causes: dict[str, str]) -> list[str]:
    jobs, by_hostname = defaultdict(set), {node.hostname: node.name for node in live.cluster.nodes}
    for pod in (pod for pod in live.pods if not pod.is_daemon):
        # A pod that Kueue has pinned to the node may wait for it.
        if (node := pod.node or by_hostname.get(dig(pod.placement, "nodeSelector", HOSTNAME_LABEL), "")) in causes:
            workload = live.workload_of(pod)
            jobs[node].add(str(workload.job if workload else pod.ref))
    return [
        f"Node {node}: {causes[node]}. On it: {join_truncated(sorted(jobs[node]), 10) or 'no job'}."
        for node in sorted(causes, key=lambda node: (not jobs[node], node))
    ]
