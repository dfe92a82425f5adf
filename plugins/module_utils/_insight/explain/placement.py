"""Why Kueue finds no nodes for a workload in a flavor that has a topology."""

from __future__ import annotations

from collections.abc import Mapping

from ..._model.quota_tree import Key
from ..._model.scheduling.queues import Ask, Queues
from .finding import Finding
from .nodes import Nodes, Room


class Placement:
    def __init__(self, queues: Queues, nodes: Nodes) -> None:
        self._queues, self._nodes = queues, nodes

    def impossible(self, queue: str, asks: list[Ask]) -> Finding | None:
        """Return a finding if no rack, zone or the like could hold pods that must be together, even when empty."""
        for ask in (ask for ask in asks if ask.pod_set.topology.get("required")):
            rooms = self._rooms(ask, self._queues.maxima(queue) or {})
            if rooms and all(room.when_repaired < ask.pod_set.fewest for room in rooms):
                reason = f"Its pods must all be within one {rooms[0].level}, and none is large enough, even when empty."
                return Finding(
                    "topology", reason, f"Submit it again with {_smaller(asks)}.", more=lambda: self._lines(queue, asks)
                )
        return None

    def crowded(self, queue: str, asks: list[Ask]) -> Finding | None:
        """Return a finding if the nodes lack room in every flavor that has quota for the workload now."""
        for ask in asks:
            rooms, pods = self._rooms(ask, self._queues.free(queue)), ask.pod_set.fewest
            if rooms and all(room.now < pods for room in rooms):
                finding = self.without_room(queue, asks)
                if any(
                    room.when_empty >= pods
                    and sum(room.free) >= pods * ask.pod_set.per_pod.get(room.device, 1) > max(room.free)
                    for room in rooms
                ):
                    finding.reason = (
                        "There is quota for it, but what is free is scattered over nodes on which other pods run."
                    )
                return finding
        return None

    def has_room(self, queue: str, asks: list[Ask]) -> bool:
        """Tell whether the nodes are known to have room now, for a workload that is simple enough to count."""
        if len(asks) != 1 or asks[0].pod_set.unseen_rules or asks[0].pod_set.topology.keys() - {"unconstrained"}:
            return False
        return any(room.now >= asks[0].pod_set.pods for room in self._rooms(asks[0], self._queues.free(queue)))

    def without_room(self, queue: str, asks: list[Ask]) -> Finding:
        return Finding(
            "topology",
            "There is quota for it, but no set of nodes has room for its pods as it wants them placed.",
            f"If there is room when empty, wait for other pods to end. Else use {_smaller(asks)}.",
            more=lambda: self._lines(queue, asks),
        )

    def _rooms(self, ask: Ask, quota: Mapping[Key, int]) -> list[Room]:
        """Return the room in each flavor that has the quota, or none if any of them is not known to lack it."""
        rooms = []
        for name in _holding(ask, quota):
            levels, flavor = self._queues.levels(name), self._queues.spec("ResourceFlavor", name)
            if not levels or not (room := self._nodes.room(ask.pod_set, flavor, levels)):
                return []
            rooms.append(room)
        return rooms

    def _lines(self, queue: str, asks: list[Ask]) -> list[str]:
        return [
            line
            for ask in asks
            for name in _holding(ask, self._queues.maxima(queue) or {})[:3]
            if (levels := self._queues.levels(name))
            for line in self._nodes.domains(ask.pod_set, name, self._queues.spec("ResourceFlavor", name), levels)
        ]


def _holding(ask: Ask, quota: Mapping[Key, int]) -> list[str]:
    return [name for name in ask.flavors if all(quota.get((name, r), 0) >= n for r, n in ask.amounts.items())]


def _smaller(asks: list[Ask]) -> str:
    if not any(ask.pod_set.topology.get("required") for ask in asks):
        return "fewer or smaller pods"
    return (
        "fewer or smaller pods, a wider level, or kueue.x-k8s.io/podset-preferred-topology in place of a required one"
    )
