"""The largest nodes that a flavor reaches. When in doubt, sizes are overestimated."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from .._kube.names import POOL_LABEL
from .._kube.node import Node
from .capacity import step_of
from .fleet import Fleet
from .node_labels import is_provisioned

MOST_SHAPES = 4

# An amount for each resource asked about. None is unknown.
Shape = tuple[int | None, ...]


class Shapes:
    def __init__(self, nodes: Sequence[Node], fleet: Fleet, checked: bool) -> None:
        # An autoscaled pool is measured by its declared node, whichever nodes it has today.
        self._templates = [pool.template for pool in fleet.pools.values() if pool.template]
        self._nodes, self._fleet, self._checked = fleet.lasting(nodes), fleet, checked
        self._by_label: dict[str, dict[str | None, set[int]]] = {}
        self._advertised = set().union(*(node.capacity for node in (*self._nodes, *self._templates))) - {"pods"}

    def reached(self, labels: Mapping[str, str]) -> list[Node]:
        """Return the nodes with these labels, or none if nodes of unknown size may join them."""
        if not self._checked:
            return []
        for template in self._templates:
            if labels.get(POOL_LABEL) == template.labels[POOL_LABEL]:
                return [template]
            if all(template.labels.get(key, value) == value for key, value in labels.items()):
                return []
        matching = [self._with_key(key).get(value, set()) for key, value in labels.items()]
        nodes = [self._nodes[index] for index in set.intersection(*matching)] if matching else list(self._nodes)
        return nodes if all(map(self._is_known, nodes)) else []

    def is_declared(self, nodes: Sequence[Node]) -> bool:
        """Tell whether one of the nodes is an autoscaled pool's template, which gets further labels once it runs."""
        return any(node is template for node in nodes for template in self._templates)

    def largest(self, nodes: Iterable[Node], resources: Sequence[str]) -> list[Shape]:
        # Devices sort first, so that the shapes which must be merged are those with the fewest devices.
        known = sorted(self._advertised.intersection(resources), key=lambda r: (r not in self._fleet.accelerators, r))
        # A device that is unhealthy for now still counts.
        sizes = {tuple((n.capacity if "/" in r else n.allocatable).get(r, 0) for r in known) for n in nodes}
        steps = [step_of(resource) for resource in known]
        rounded = {tuple(-(-n // step) * step for n, step in zip(size, steps, strict=True)) for size in sizes}
        return [tuple(map(dict(zip(known, size, strict=True)).get, resources)) for size in _maximal_sizes(rounded)]

    def _with_key(self, key: str) -> dict[str | None, set[int]]:
        if key not in self._by_label:
            self._by_label[key] = defaultdict(set)
            for index, node in enumerate(self._nodes):
                self._by_label[key][node.labels.get(key)].add(index)
        return self._by_label[key]

    def _is_known(self, node: Node) -> bool:
        hardware = self._fleet.hardware[node.name]
        driver_is_missing = hardware.pool_name is None or node.name in self._fleet.assignment.unsettled
        return not (
            (driver_is_missing and not hardware.installed)
            or hardware.dra_devices
            or not node.allocatable
            or is_provisioned(node.labels)
        )


def _maximal_sizes(sizes: Iterable[tuple[int, ...]]) -> list[tuple[int, ...]]:
    """Return the sizes that no other matches or exceeds in every resource.

    Any beyond MOST_SHAPES merge into the last.
    """
    front: list[tuple[int, ...]] = []
    for size in sorted(sizes, reverse=True):
        if any(all(a <= b for a, b in zip(size, other, strict=True)) for other in front):
            continue
        if len(front) < MOST_SHAPES:
            front.append(size)
        else:
            front[-1] = tuple(map(max, front[-1], size))
    return front
