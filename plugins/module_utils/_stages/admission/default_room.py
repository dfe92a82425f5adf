"""How far defaults may raise a job's requests, or confine it, in each flavor without making it too large to run."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

from ..._engine.context import Context
from ..._kube.kueue_api import flavor_names
from ..._kube.names import POOL_LABEL
from ..._kube.node import Node
from ..._kube.objects import Obj, Objects, Ref, dig
from ..._kube.quantity import Amounts
from ..._model.capacity import Daemon, installed_resources, usable
from ..._model.maintenance import reopened
from ..._model.quota_tree import QuotaTree
from ..._model.releases import LENDING_LIMIT
from ..._model.shapes import Shapes
from ..._model.taints import lasting_taints

SIZED = ("cpu", "memory")
# The rest is for what a policy cannot see, such as an injected sidecar or a RuntimeClass's overhead.
_USED_PERCENT = 95


@dataclass(frozen=True)
class Room:
    # The accelerators that the queue can get in the flavor.
    resources: tuple[str, ...]
    labels: tuple[str, ...]
    # One accelerator's part of the smallest node and of the queue's quota, whichever is less.
    parts: Amounts
    node_accelerators: int
    node_memory: int
    quota_memory: int
    # For each level of the flavor's topology, the most nodes in one of its domains.
    domains: dict[str, int]

    def within(self, other: Room) -> Room:
        """Return what holds for the flavor in two queues."""
        rooms = [each for each in (self, other) if each.resources] or [self]
        return replace(
            self,
            resources=tuple(sorted({*self.resources, *other.resources})),
            parts={name: min(each.parts[name] for each in rooms) for name in SIZED},
            quota_memory=min(filter(None, (self.quota_memory, other.quota_memory)), default=0),
        )


class Rooms:
    def __init__(self, context: Context, after: Objects) -> None:
        self._context, self._after = context, after
        self._of_nodes: dict[str, tuple[list[Amounts], dict[str, int]]] = {}
        self._of_queues: dict[str, dict[str, Room]] = {}

    def of(self, cluster_queues: list[str]) -> dict[str, Room]:
        """Return, by flavor, what holds in all these ClusterQueues."""
        rooms: dict[str, Room] = {}
        for name in cluster_queues:
            if name not in self._of_queues:
                self._of_queues[name] = self._of_queue(name)
            for flavor, room in self._of_queues[name].items():
                rooms[flavor] = rooms[flavor].within(room) if flavor in rooms else room
        return dict(sorted(rooms.items()))

    @cached_property
    def _tree(self) -> QuotaTree:
        return QuotaTree.from_objects(reopened(self._after), self._context.kueue.has(LENDING_LIMIT))

    @cached_property
    def _shapes(self) -> Shapes:
        return Shapes(self._context.fleet.nodes, self._context.fleet, checked=True)

    def _of_queue(self, name: str) -> dict[str, Room]:
        queue = self._after.get(Ref("ClusterQueue", "", name))
        if not queue or (maxima := self._tree.maxima(name)) is None:
            return {}
        rooms = {}
        for flavor in flavor_names(queue):
            most = {resource: amount for (of, resource), amount in maxima.items() if of == flavor and amount}
            rooms[flavor] = self._room(flavor, most, self._tree.queues[name].grants[flavor].nominal)
        return rooms

    def _room(self, flavor: str, most: Amounts, nominal: Amounts) -> Room:
        accelerators = self._context.accelerators
        spec = dig(self._after.get(Ref("ResourceFlavor", "", flavor)), "spec") or {}
        if flavor not in self._of_nodes:
            nodes, sizes = self._measure(spec.get("nodeLabels") or {})
            self._of_nodes[flavor] = sizes, self._domains(spec, nodes)
        sizes, domains = self._of_nodes[flavor]

        def devices(amounts: Amounts) -> int:
            return sum(amounts[name] for name in accelerators.countable(amounts))

        holders = [(each, number) for each in (most, nominal, *sizes) if (number := devices(each))]
        parts = {name: min((each.get(name, 0) // number for each, number in holders), default=0) for name in SIZED}
        # Where a node has several kinds of device, the number of pods that it holds is not known.
        is_uniform = all(len(accelerators.countable(size)) == 1 for size in sizes)
        return Room(
            tuple(accelerators.among(most)),
            tuple(f"{key}={value}" for key, value in sorted((spec.get("nodeLabels") or {}).items())),
            {name: part * _USED_PERCENT // 100 for name, part in parts.items()},
            min(map(devices, sizes), default=0) if is_uniform else 0,
            min((size.get("memory", 0) for size in sizes), default=0) * _USED_PERCENT // 100,
            most.get("memory", 0),
            domains,
        )

    def _measure(self, labels: dict[str, str]) -> tuple[list[Node], list[Amounts]]:
        """Return a flavor's nodes, and the different amounts that they have left for jobs."""
        fleet, daemons = self._context.fleet, list(map(Daemon.from_object, self._context.cluster.daemon_sets))
        pool = fleet.pools.get(labels.get(POOL_LABEL, ""))
        nodes = pool.typical_nodes if pool else self._shapes.reached(labels)
        sizes = {}
        for node in nodes:
            # A DaemonSet may have been there before a taint.
            here = [daemon for daemon in daemons if daemon.runs_on(node, [] if pool else lasting_taints(node))]
            size = usable(installed_resources(node), here, pool.settings.reserve if pool else {})
            sizes[tuple(sorted(size.items()))] = size
        return nodes, list(sizes.values())

    def _domains(self, flavor_spec: Obj, nodes: list[Node]) -> dict[str, int]:
        topology = self._after.get(Ref("Topology", "", flavor_spec.get("topologyName") or ""))
        levels = [level["nodeLabel"] for level in dig(topology, "spec", "levels") or []]
        placed = (node for node in nodes if node.labels.keys() >= set(levels))
        places = [[node.labels[key] for key in levels] for node in placed]
        return {
            level: max(Counter(tuple(place[:depth]) for place in places).values(), default=0)
            for depth, level in enumerate(levels, 1)
        }
