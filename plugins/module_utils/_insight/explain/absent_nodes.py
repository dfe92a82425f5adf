"""Recognises a job that waits for nodes which are there, but are not in its pool yet or are out of service."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from ..._cluster.cluster import Cluster
from ..._inventory.problems import Problems
from ..._inventory.settings import Settings
from ..._inventory.wording import join_truncated
from ..._kube.names import POOL_LABEL
from ..._kube.node import Node
from ..._kube.objects import dig
from ..._kube.pod_spec import selects_node
from ..._kube.quantity import Amounts
from ..._model.discovery.resources import KNOWN
from ..._model.outages import trouble
from ..._model.pooling import define_pools
from ..._model.quota_tree import Key
from ..._model.scheduling.queues import Ask, Queues, fit
from ..report.live import Live
from ..report.records import Pod
from .finding import LACK_OF_ROOM, Finding
from .nodes import Nodes
from .placement import Placement


def unlabelled_nodes(cluster: Cluster, settings: Settings) -> list[Node]:
    """Return the working nodes that site.yml would put into a pool, each with the label that it would get."""
    if all(POOL_LABEL in node.labels for node in cluster.nodes):
        return []
    pool_of = define_pools(settings, cluster.nodes, cluster.resource_slices, Problems()).assignment.pool_of
    # Without an inventory, a pool has the name of its hardware here, and its own name on its other nodes.
    names = {pool_of[node.name]: node.labels[POOL_LABEL] for node in cluster.nodes if POOL_LABEL in node.labels}
    return [
        replace(node, labels={**node.labels, POOL_LABEL: names.get(pool, pool)})
        for node in cluster.nodes
        if POOL_LABEL not in node.labels and node.ready and not node.cordoned and (pool := pool_of[node.name])
    ]


class AbsentNodes:
    def __init__(self, live: Live, queues: Queues) -> None:
        self._live, self._queues, self._new = live, queues, live.unlabelled
        self._by_pool = defaultdict(list)
        for node in live.cluster.nodes:
            self._by_pool[node.labels.get(POOL_LABEL)].append(node)

    @cached_property
    def _once_labelled(self) -> Placement:
        cluster = self._live.cluster
        nodes = {node.name: node for node in (*cluster.nodes, *self._new)}
        return Placement(self._queues, Nodes(replace(self._live, cluster=replace(cluster, nodes=[*nodes.values()]))))

    def awaited(self, queue: str, asks: list[Ask], finding: Finding) -> Finding:
        if finding.cause not in ("never_fits", *LACK_OF_ROOM):
            return finding
        suited = (n for n in self._new for ask in asks if n.labels[POOL_LABEL] in ask.flavors and _suits(n, ask))
        if not (new := list({node.name: node for node in suited}.values())):
            return self._once_repaired(queue, asks, finding) if finding.cause == "never_fits" else finding
        room = Counter(self._queues.free(queue)) + _held_by(new, allocatable=True)
        if fit(asks, room).stuck or self._is_capped(queue, asks) or self._once_labelled.crowded(queue, asks):
            return replace(finding, details=[*finding.details, _unlabelled(new).reason])
        return _unlabelled(new)

    def unplaced(self, pods: list[Pod], finding: Finding) -> Finding:
        """Give the cause of a finding about admitted pods without a node, if a new node would take one."""
        waiting = [pod for pod in pods if pod.pending and not pod.node and dig(pod.placement, "nodeSelector")]
        new = [
            node
            for node in (self._new if finding.cause == "pods_unplaced" else ())
            if any(
                selects_node(p.placement or {}, node.name, node.labels) and _holds(node, p.requests) for p in waiting
            )
        ]
        return _unlabelled(new) if new else finding

    def _is_capped(self, queue: str, asks: list[Ask]) -> bool:
        """Tell whether the queue's own limits would keep the job out of a larger pool too."""
        ledger = self._queues.ledger
        nominal, used = ledger.nominal(queue), ledger.used[queue]
        limits = {key: ledger.borrowing_limit(queue, key) for key in nominal}
        room = {key: 2**63 if most is None else nominal[key] + most - used[key] for key, most in limits.items()}
        return bool(fit(asks, room).stuck)

    def _once_repaired(self, queue: str, asks: list[Ask], finding: Finding) -> Finding:
        nodes = [node for pool in {name for ask in asks for name in ask.flavors} for node in self._by_pool[pool]]
        sick = [node for node in nodes if trouble(node, KNOWN)]
        most = Counter(self._queues.maxima(queue) or {}) + _held_by(sick)
        # The quota may not have shrunk yet.
        room = {key: min(most[key], installed) for key, installed in _held_by(nodes).items()}
        if not sick or fit(asks, {**most, **room}).stuck or self._is_capped(queue, asks):
            return finding
        causes = join_truncated(sorted(f"{node.name} ({trouble(node, KNOWN)})" for node in sick))
        reason = f"It fits only the whole pool, whose quota leaves out what is out of service on {causes}."
        return Finding("node_down", reason, "An administrator should repair those, and then run site.yml.")


def _holds(node: Node, requests: Amounts) -> bool:
    return all(node.allocatable.get(resource, 0) >= amount for resource, amount in requests.items())


def _suits(node: Node, ask: Ask) -> bool:
    return _holds(node, ask.pod_set.per_pod) and selects_node(ask.pod_set.placement, node.name, node.labels)


def _held_by(nodes: Iterable[Node], allocatable: bool = False) -> Counter[Key]:
    held = Counter[Key]()
    for node in nodes:
        amounts = node.allocatable if allocatable else node.capacity
        held.update({(node.labels[POOL_LABEL], resource): amount for resource, amount in amounts.items()})
    return held


def _unlabelled(nodes: list[Node]) -> Finding:
    names = join_truncated(f"{node.name} ({node.labels[POOL_LABEL]})" for node in nodes)
    reason = f"No job can use these nodes, which match a pool but do not have its label {POOL_LABEL} yet: {names}."
    return Finding("unlabelled_node", reason, "An administrator should run site.yml, which labels new nodes.")
