"""Which devices are out of service for so long that they should not be promised to anyone."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from .._kube.node import Node
from .._kube.quantity import Amounts
from .capacity import installed_resources
from .discovery.resources import Accelerators

# Longer than a reboot, or than one node's turn in a rolling upgrade.
GRACE = timedelta(hours=1)


def trouble(node: Node, accelerators: Accelerators) -> str:
    """Return what is wrong with a node now, or "" if nothing is."""
    lacking = (
        f"{node.allocatable.get(device, 0)} of {node.capacity[device]} {device} work"
        for device in accelerators.among(node.capacity)
        if node.allocatable.get(device, 0) < node.capacity[device]
    )
    return ", ".join([*["not Ready"] * (not node.ready), *["cordoned"] * node.cordoned, *lacking])


@dataclass(frozen=True)
class Outages:
    now: datetime
    accelerators: Accelerators
    # What pods request on the nodes that `is_draining` names. A node is missing if its pods were not read.
    held: Mapping[str, Amounts] = field(default_factory=dict)

    def _lasts(self, since: str) -> bool:
        return bool(since) and self.now - datetime.fromisoformat(since) >= GRACE

    def is_draining(self, node: Node) -> bool:
        """Tell whether a node has long been cordoned, and may still run pods."""
        return node.cordoned and self._lasts(node.cordoned_at) and (node.ready or not self._lasts(node.ready_changed))

    def has_lost_devices(self, node: Node) -> bool:
        """Tell whether none of a node's devices works, although it is in service and has not just started."""
        devices = self.accelerators.among(installed_resources(node))
        is_settled = node.ready and not node.cordoned and self._lasts(node.ready_changed)
        return is_settled and bool(devices) and not any(map(node.allocatable.get, devices))

    def working(self, node: Node) -> Amounts:
        """Return what counts toward quota. A failed card is left out at once, and a whole node after GRACE."""
        installed = installed_resources(node)
        is_dead = not node.ready and self._lasts(node.ready_changed)
        if is_dead or (self.has_lost_devices(node) and self._lasts(node.devices_down_at)):
            return {}
        # While a device plugin restarts, all its devices seem to have failed.
        counted = {resource: node.allocatable.get(resource) or amount for resource, amount in installed.items()}
        if self.is_draining(node) and (held := self.held.get(node.name)) is not None:
            # Kueue goes on charging the jobs that run there.
            return {resource: min(amount, held[resource]) for resource, amount in counted.items() if resource in held}
        return counted
