"""Nodes to which Kueue has pinned more devices than they have, as it can after a restart."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable

from .._kube.node import Node
from .scheduling.workload import Workload

CAUSE = "Kueue has lost count of what runs there, as it can when it restarts"


def overbooked_nodes(workloads: Iterable[Workload], nodes: Iterable[Node]) -> dict[str, list[Workload]]:
    """Return each such node with the workloads that it was given to. Cards that have failed still count."""
    booked: dict[str, Counter[str]] = defaultdict(Counter)
    holders: dict[str, list[Workload]] = defaultdict(list)
    for workload in workloads:
        for pod_set in workload.pod_sets:
            for (*_, host), pods in pod_set.domains:
                booked[host].update({name: n * pods for name, n in pod_set.per_pod.items() if "/" in name})
                holders[host].append(workload)
    return {
        node.name: holders[node.name]
        for node in nodes
        if any(amount > node.capacity.get(name, amount) > 0 for name, amount in booked[node.name].items())
    }
