"""Nodes to which Kueue has pinned more devices than they have, as it can after a restart."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from .._kube.names import POOL_LABEL
from .._kube.node import Node
from .scheduling.workload import Workload

CAUSE = "Kueue has lost count of what runs there, as it can when it restarts"


def overbooked_nodes(workloads: Iterable[Workload], nodes: Sequence[Node]) -> dict[str, list[Workload]]:
    """Return the hostname of each such node, with the workloads that it was given to."""
    booked: dict[str, Counter[str]] = defaultdict(Counter)
    holders: dict[str, list[Workload]] = defaultdict(list)
    for workload in workloads:
        for pod_set in workload.pod_sets:
            for (*_, host), pods in pod_set.domains:
                booked[host].update({name: n * pods for name, n in pod_set.per_pod.items() if "/" in name})
                holders[host].append(workload)
    # A card that has vanished is no miscount, so a node counts with the most that its like have.
    alike = {node.hostname: (node.labels.get(POOL_LABEL), node.capacity.get("cpu")) for node in nodes}
    most: dict[object, Counter[str]] = defaultdict(Counter)
    for node in nodes:
        most[alike[node.hostname]] |= Counter(node.capacity)
    return {
        host: holders[host]
        for host, kind in alike.items()
        if len(holders[host]) > 1 and any(amount > most[kind][name] > 0 for name, amount in booked[host].items())
    }
