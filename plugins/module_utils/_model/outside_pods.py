"""What pods that no queue counts hold of a pool's accelerators."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from .._inventory.problems import Problems
from .._inventory.wording import count, join_truncated
from .._kube.pod_spec import BoundPod
from .capacity import installed_resources, step_of
from .fleet import Pool


def with_outside_pods(pool: Pool, pods: Sequence[BoundPod], is_placed: bool, problems: Problems) -> Pool:
    """Name the pods that hold devices. Where Kueue does not see them on their nodes, take what they hold off quota."""
    nodes = {node.name: node for node in pool.nodes} if pods else {}
    by_node: dict[str, Counter[str]] = defaultdict(Counter)
    by_namespace = Counter[str]()
    for pod in (pod for pod in pods if pod.node in nodes):
        if devices := sum(pod.requests.get(unit, 0) for unit in pool.units if unit != "cpu"):
            by_node[pod.node].update(pod.requests)
            by_namespace[pod.namespace] += devices
    if not by_node:
        return pool
    holders = join_truncated((f"{name} ({n})" for name, n in by_namespace.most_common()), 20)
    outcome = "Jobs get those as they fall free" if is_placed else "Quota leaves those out until a run finds them free"
    total = count(by_namespace.total(), "device")
    problems.warn(f"Pool {pool.name}: pods outside the queues hold {total}, in {holders}. {outcome}.")
    if is_placed:
        return pool
    held = Counter[str]()
    for name, requests in by_node.items():
        held += requests & (Counter(installed_resources(nodes[name])) - Counter(pool.out_of_service.get(name)))
    left = {r: max(0, amount - held[r]) // step_of(r) * step_of(r) for r, amount in pool.capacity.items()}
    return replace(pool, capacity=left, when_repaired=pool.when_repaired or pool.capacity)
