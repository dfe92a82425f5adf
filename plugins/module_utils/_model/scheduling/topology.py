"""Where Kueue's topology-aware scheduling puts pods, and the room that is left on the nodes."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ..._kube.names import HOSTNAME_LABEL, TOKENS
from ..._kube.node import Node
from ..._kube.objects import Obj
from ..._kube.pod_spec import selects_node
from ..._kube.quantity import Amounts
from ..._kube.selectors import has_labels
from .flavor_rules import untolerated
from .queues import Queues
from .workload import PodSet, Workload

# A domain of a topology, as the values of its labels from the highest level down.
Domain = tuple[str, ...]


@dataclass(eq=False)
class Leaf:
    """A domain of a topology's lowest level, which is usually one node."""

    # How Workloads name it.
    name: Domain
    node: Node | None
    # What it has while no placed pod is on it, and what it has now.
    capacity: Counter[str] = field(default_factory=Counter)
    free: dict[str, int] = field(default_factory=dict)
    flavors: list[Flavor] = field(default_factory=list)


# Each entry is some pods on one leaf: what one of them requests, and how many they are.
Placement = list[tuple[Leaf, Amounts, int]]


def occupy(placement: Placement, times: int = 1) -> None:
    """Count pods on their nodes, or with `times` of -1 take them off."""
    for leaf, per_pod, pods in placement:
        for resource, amount in per_pod.items():
            leaf.free[resource] = leaf.free.get(resource, 0) - amount * pods * times
        for flavor in leaf.flavors:
            flavor.changed.add(leaf)


def is_free(placement: Placement) -> bool:
    occupy(placement)
    fits = all(leaf.free[resource] >= 0 for leaf, per_pod, _ in placement for resource in per_pod)
    occupy(placement, -1)
    return fits


class Flavor:
    """The nodes of a flavor that has a topology."""

    def __init__(self, levels: list[str], tolerations: list[Obj]) -> None:
        self.levels, self._tolerations = levels, tolerations
        self.domains: dict[Leaf, Domain] = {}
        # The leaves whose entries in `_by_free` are out of date.
        self.changed: set[Leaf] = set()
        # For each kind of device, the leaves by how many they have free. It spares looking at the full ones.
        self._by_free: dict[str, dict[int, set[Leaf]]] = {}
        self._allowed: dict[str, set[Leaf]] = {}

    def allowed(self, placement: Obj) -> set[Leaf]:
        """Return the leaves that a pod's selectors and tolerations leave to it."""
        if (key := repr(placement)) not in self._allowed:
            tolerations = [*placement["tolerations"], *self._tolerations]
            self._allowed[key] = {
                leaf
                for leaf in self.domains
                if not (node := leaf.node)
                or (selects_node(placement, node.name, node.labels) and not untolerated(node.taints, tolerations))
            }
        return self._allowed[key]

    def with_devices(self, per_pod: Amounts) -> Iterable[Leaf]:
        """Return the leaves that may have room for a pod, judging by its devices."""
        if not (device := next((resource for resource in per_pod if "/" in resource), None)):
            return self.domains
        if device not in self._by_free:
            self._by_free[device] = defaultdict(set)
            self.changed.update(self.domains)
        for resource, by_free in self._by_free.items():
            for leaves in by_free.values():
                leaves -= self.changed
            for leaf in self.changed:
                by_free[leaf.free.get(resource, 0)].add(leaf)
        self.changed.clear()
        return [leaf for free, leaves in self._by_free[device].items() if free >= per_pod[device] for leaf in leaves]


class Nodes:
    def __init__(self, queues: Queues, nodes: Iterable[Node], others: Mapping[str, Amounts]) -> None:
        """`others` has what the pods that Kueue has not placed request on each node."""
        self.flavors: dict[str, Flavor] = {}
        self._leaves: dict[Domain, Leaf] = {}
        usable = [node for node in nodes if node.ready and not node.cordoned]
        for name in queues.objects.names("ResourceFlavor"):
            if levels := queues.levels(name):
                spec = queues.spec("ResourceFlavor", name)
                self.flavors[name] = Flavor(levels, spec.get("tolerations") or [])
                for node in usable:
                    if has_labels(spec.get("nodeLabels") or {}, node.labels) and node.labels.keys() >= set(levels):
                        self._add(name, node, others.get(node.name, {}))

    def _add(self, name: str, node: Node, taken: Amounts) -> None:
        flavor = self.flavors[name]
        domain, is_node = tuple(node.labels[level] for level in flavor.levels), flavor.levels[-1] == HOSTNAME_LABEL
        key = domain[-1:] if is_node else (name, *domain)
        leaf = self._leaves.setdefault(key, Leaf(domain[-1:], node) if is_node else Leaf(domain, None))
        # Flavors that overlap share a node's room.
        if not (is_node and leaf.flavors):
            leaf.capacity.update(node.allocatable)
            leaf.capacity.update(TOKENS if node.has_tokens else ())
            leaf.capacity.subtract(taken)
            leaf.free = dict(leaf.capacity)
        if leaf not in flavor.domains:
            leaf.flavors.append(flavor)
            flavor.domains[leaf] = domain

    def placement_of(self, workload: Workload) -> Placement:
        return [
            (leaf, requests_on_node(pod_set), pods)
            for pod_set in workload.pod_sets
            for domain, pods in pod_set.domains
            if (leaf := self._leaves.get(domain) or self._leaves.get((pod_set.flavor, *domain)))
        ]


def requests_on_node(pod_set: PodSet) -> Amounts:
    # A LimitRange's defaults show only in what Kueue charges.
    charged = {r: n // pod_set.pods for r, n in (pod_set.charged or {}).items() if "/" not in r and n and pod_set.pods}
    return {**charged, **pod_set.per_pod, **dict.fromkeys(sorted(pod_set.tokens), 1), "pods": 1}


class Search:
    """Looks for nodes for a workload's pods. It stays up to date while other pods are taken off and put back."""

    def __init__(self, pod_sets: Sequence[tuple[PodSet, Flavor]], on_empty_nodes: bool = False) -> None:
        self._rooms = [_Room(pod_set, flavor, on_empty_nodes) for pod_set, flavor in pod_sets]

    def refresh(self, placement: Placement) -> None:
        for room in self._rooms:
            room.refresh(leaf for leaf, *_ in placement)

    def fits(self) -> bool:
        if any(room.total < room.pod_set.pods for room in self._rooms):
            return False
        is_certain = len(self._rooms) == 1 and not self._rooms[0].pod_set.topology.get("required")
        return is_certain or self.placement() is not None

    def placement(self) -> Placement | None:
        found: Placement = []
        for room in self._rooms:
            if (chosen := room.choose(found)) is None:
                return None
            found += chosen
        return found


class _Room:
    """How many pods of one set each leaf can take."""

    def __init__(self, pod_set: PodSet, flavor: Flavor, on_empty_nodes: bool) -> None:
        self.pod_set, self._flavor, self._on_empty_nodes = pod_set, flavor, on_empty_nodes
        self._per_pod, self._allowed = requests_on_node(pod_set), flavor.allowed(pod_set.placement)
        self._pods: dict[Leaf, int] = {}
        self.total, self._wanted, self._counts = 0, tuple(self._per_pod), dict[tuple[int | None, ...], int]()
        self.refresh(flavor.domains if on_empty_nodes else flavor.with_devices(self._per_pod))

    def refresh(self, leaves: Iterable[Leaf]) -> None:
        # Leaves with the same room are many, and a count is dear.
        counts, wanted = self._counts, self._wanted
        for leaf in self._allowed.intersection(leaves):
            self.total -= self._pods.pop(leaf, 0)
            free = leaf.capacity if self._on_empty_nodes else leaf.free
            if (pods := counts.get(room := tuple(map(free.get, wanted)))) is None:
                pods = counts[room] = self._count(free)
            if pods:
                self._pods[leaf] = pods
                self.total += pods

    def _count(self, free: Mapping[str, int]) -> int:
        return max(0, min([free.get(resource, 0) // amount for resource, amount in self._per_pod.items()]))

    def choose(self, earlier: Placement) -> Placement | None:
        """Place the pods beside those of the workload's earlier sets."""
        room, left = dict(self._pods), dict[Leaf, Counter[str]]()
        for leaf, per_pod, pods in earlier:
            if leaf in room:
                free = left.setdefault(leaf, Counter(leaf.capacity if self._on_empty_nodes else leaf.free))
                free.subtract({resource: amount * pods for resource, amount in per_pod.items()})
                room[leaf] = self._count(free)
        leaves = {self._flavor.domains[leaf]: leaf for leaf, pods in room.items() if pods}
        chosen = _spread({domain: room[leaf] for domain, leaf in leaves.items()}, self.pod_set, self._flavor.levels)
        return [(leaves[domain], self._per_pod, pods) for domain, pods in chosen.items()] if chosen else None


def _spread(room: dict[Domain, int], pod_set: PodSet, levels: list[str]) -> dict[Domain, int]:
    """Return how many pods go to each leaf, or nothing if they do not fit."""
    wanted, required = pod_set.pods, pod_set.topology.get("required")
    if sum(room.values()) < wanted:
        return {}
    if not (level := required or pod_set.topology.get("preferred")):
        return dict(_fullest_first(room, wanted))
    depth = levels.index(level) + 1
    while max(_totals(room, depth).values()) < wanted and (required or depth > 1):
        if required:
            return {}
        depth -= 1
    while True:
        chosen = dict(_fewest_domains(_totals(room, depth), wanted))
        if depth == len(levels):
            return chosen
        room = {domain: pods for domain, pods in room.items() if domain[:depth] in chosen}
        depth += 1


def _totals(room: dict[Domain, int], depth: int) -> Counter[Domain]:
    totals = Counter[Domain]()
    for domain, pods in room.items():
        totals[domain[:depth]] += pods
    return totals


def _fullest_first(room: dict[Domain, int], wanted: int) -> Iterator[tuple[Domain, int]]:
    """Take the fullest node that holds all the pods, or else fill the fullest nodes."""
    whole = [(pods, domain) for domain, pods in room.items() if pods >= wanted]
    for pods, domain in [min(whole)] if whole else sorted((pods, domain) for domain, pods in room.items()):
        yield domain, min(pods, wanted)
        if (wanted := wanted - pods) <= 0:
            return


def _fewest_domains(room: Mapping[Domain, int], wanted: int) -> Iterator[tuple[Domain, int]]:
    """Fill the emptiest domains, and put the rest of the pods into the fullest that holds them."""
    ranked = sorted(room, key=lambda domain: (-room[domain], domain))
    for index, domain in enumerate(ranked):
        if room[domain] >= wanted:
            yield min((each for each in ranked[index:] if room[each] >= wanted), key=room.__getitem__), wanted
            return
        yield domain, room[domain]
        wanted -= room[domain]
