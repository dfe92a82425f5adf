"""Which nodes a pod could run on, and how much room they have."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from ..._inventory.wording import count, join_truncated
from ..._kube.names import POOL_LABEL
from ..._kube.node import Node
from ..._kube.objects import Obj, Ref, compact_json, dig, is_ours
from ..._kube.pod_spec import selects_node
from ..._kube.quantity import Amounts
from ..._model.discovery.dra import published
from ..._model.scheduling.flavor_rules import untolerated
from ..._model.scheduling.workload import PodSet
from ..report.live import Live
from ..report.wording import figure, measure
from .autoscaled import awaited_node
from .finding import Finding

# Kubernetes' own taints, for a node that is cordoned, not Ready or under pressure.
_TRANSIENT_TAINTS = "node.kubernetes.io/"
_HOPELESS = "Waiting will not help."


class Room(NamedTuple):
    # In pods.
    now: int
    when_empty: int
    when_repaired: int
    # The level of the topology within which they must all be, if any.
    level: str
    # The pods' accelerator, or else another of their resources, and what each node with any has free of it.
    device: str
    free: list[int]
    obstacles: list[str]


class Nodes:
    def __init__(self, live: Live) -> None:
        self._live = live
        self._misrouted: dict[str, str | None] = {}
        self._rooms: dict[str, Room] = {}

    @cached_property
    def _taken(self) -> dict[str, Counter[str]]:
        taken: dict[str, Counter[str]] = defaultdict(Counter)
        for pod in self._live.pods:
            taken[pod.node].update({**pod.requests, "pods": 1})
        return taken

    def growing(self, pool: str, requests: Amounts) -> Finding | None:
        """Say why an autoscaler has added no node for a pod, where it still could."""
        autoscale_limits = self._live.autoscale_limits.get(pool)
        return awaited_node(self._live, pool, autoscale_limits, requests) if autoscale_limits else None

    def not_ready(self, names: Iterable[str]) -> list[str]:
        return sorted(self._not_ready.intersection(names))

    @cached_property
    def _not_ready(self) -> set[str]:
        return {node.name for node in self._live.cluster.nodes if not node.ready}

    def could_be_placed(self, pool: str) -> bool:
        """Tell whether the placement `nodes` is off, and would have Kueue look at the pool's nodes."""
        cluster = self._live.cluster
        is_a_pool = (flavor := cluster.objects.get(Ref("ResourceFlavor", "", pool))) and is_ours(flavor)
        is_unseen = pool in self._live.autoscale_limits or cluster.resource_slices
        return bool(is_a_pool and not is_unseen and not any(cluster.objects.of("Topology")))

    def misrouted(self, placement: Obj, requests: Amounts) -> str | None:
        """Return advice for a pod whose own selector matches no node of the pool that Kueue chose for it."""
        key = compact_json([placement, requests])
        if key not in self._misrouted:
            self._misrouted[key] = self._advice_on_selector(placement, requests)
        return self._misrouted[key]

    def _advice_on_selector(self, placement: Obj, requests: Amounts) -> str | None:
        nodes, selector = self._live.cluster.nodes, placement.get("nodeSelector") or {}
        flavor = self._live.cluster.objects.get(Ref("ResourceFlavor", "", selector.get(POOL_LABEL, "")))
        if not flavor or any(selects_node(placement, node.name, node.labels) for node in nodes):
            return None
        added = dig(flavor, "spec", "nodeLabels") or {}
        own = {**placement, "nodeSelector": {key: value for key, value in selector.items() if key not in added}}
        if not (meant := [node for node in nodes if selects_node(own, node.name, node.labels)]):
            return "No node of the cluster has what it selects. Submit it again with another selector or affinity."
        names = join_truncated(node.name for node in meant)
        if not (able := [node for node in meant if _slots(node, requests, Counter())]):
            return f"It selects {names}, where one of its pods never fits. Submit it again with smaller pods."
        if not (pools := sorted({node.labels[POOL_LABEL] for node in able if POOL_LABEL in node.labels})):
            return f"It selects {names}, which is in no pool. Submit it again for other nodes."
        return (
            f"It selects {names}, in the pool {join_truncated(pools)}, but Kueue chooses a pool without looking at "
            f"that. Submit it again, and also select `{POOL_LABEL}: {pools[0]}`."
        )

    def placing(self, placement: Obj, requests: Amounts) -> list[str]:
        """Say what keeps one pod off the nodes."""
        nodes, lines = self._eligible(placement)
        if autoscale_limits := self._live.autoscale_limits.get(pool := placement["nodeSelector"].get(POOL_LABEL, "")):
            lines.append(f"The pool {pool} is at its max_nodes of {autoscale_limits.max_nodes}.")
        if not nodes:
            return lines
        devices = published(self._live.cluster.resource_slices)
        tainted = {node.name: sum(each.tainted for each in devices.get(node.name, {}).values()) for node in nodes}
        if named := join_truncated(f"{name} ({number})" for name, number in tainted.items() if number):
            lines.append(f"No claim gets the tainted devices of {named}.")
        wanted = sorted({**requests, "pods": 1}.items(), key=lambda item: "/" not in item[0])
        where = f"the {count(len(nodes), 'node')} that it may use"
        for resource, amount in wanted:
            if (largest := max(node.allocatable.get(resource, 0) for node in nodes)) < amount:
                asks = f"A pod asks for {measure(resource, amount)}, and the largest of {where} has"
                able = [node.name for node in self._repaired(placement) if _slots(node, requests, Counter())]
                verdict = (
                    f"It would fit {join_truncated(able)}, once back in service with all devices."
                    if able
                    else _HOPELESS
                )
                return [*lines, f"{asks} {figure(resource, largest)}. {verdict}"]
        for resource, amount in wanted:
            free = [max(0, node.allocatable.get(resource, 0) - self._taken[node.name][resource]) for node in nodes]
            if max(free) < amount:
                lines.append(
                    f"A pod asks for {measure(resource, amount)}. Of {where}, none has more than "
                    f"{figure(resource, max(free))} free ({figure(resource, sum(free))} in all)."
                )
                return [*lines, *self._unqueued_holders(nodes, resource)]
        return lines

    def room(self, pod_set: PodSet, flavor: Obj, levels: list[str]) -> Room | None:
        """Return how many of the pods the best part of a flavor's topology holds, or None if that is unknown."""
        placement = {
            **pod_set.placement,
            "nodeSelector": {**pod_set.placement["nodeSelector"], **(flavor.get("nodeLabels") or {})},
            "tolerations": [*pod_set.placement["tolerations"], *(flavor.get("tolerations") or [])],
        }
        level = pod_set.topology.get("required")
        path = levels[: levels.index(level) + 1] if level in levels else []
        key = compact_json([placement, pod_set.per_pod, sorted(pod_set.tokens), levels, path])
        if key not in self._rooms:
            self._rooms[key] = self._room(placement, pod_set, levels, path)
        return self._rooms[key]

    def _room(self, placement: Obj, pod_set: PodSet, levels: list[str], path: list[str]) -> Room:
        requests, holders = pod_set.per_pod, self._holders_of(pod_set.tokens)

        def slots_on(node: Node, empty: bool) -> int:
            slots = _slots(node, requests, Counter() if empty else self._taken[node.name])
            return min(slots, empty or (node.has_tokens and node.hostname not in holders)) if pod_set.tokens else slots

        def room_on(these: list[Node], empty: bool) -> int:
            slots: Counter[tuple[str, ...]] = Counter()
            for node in these:
                if all(key in node.labels for key in levels):
                    slots[tuple(node.labels[key] for key in path)] += slots_on(node, empty)
            return max(slots.values(), default=0)

        nodes, obstacles = self._eligible(placement)
        device = min(requests, key=lambda resource: ("/" not in resource, resource), default="pods")
        free = [
            left for node in nodes if (left := node.allocatable.get(device, 0) - self._taken[node.name][device]) > 0
        ]
        if pod_set.tokens:
            obstacles.append(
                f"Its pods must keep apart, so each needs a node with {' and '.join(sorted(pod_set.tokens))} free."
            )
            if lacking := join_truncated(node.name for node in nodes if not node.has_tokens):
                obstacles.append(f"{lacking} will get that when their kubelets next report, within five minutes.")
        sizes = room_on(nodes, empty=False), room_on(nodes, empty=True), room_on(self._repaired(placement), empty=True)
        return Room(*sizes, path[-1] if path else "", device, free, obstacles)

    def _holders_of(self, tokens: frozenset[str]) -> set[str]:
        pod_sets = (each for workload in self._live.unfinished for each in workload.pod_sets) if tokens else ()
        return {domain[-1] for each in pod_sets if each.tokens & tokens for domain, _pods in each.domains}

    def domains(self, pod_set: PodSet, name: str, flavor: Obj, levels: list[str]) -> list[str]:
        """Say how many of the pods the best part of a flavor's topology holds."""
        if not (room := self.room(pod_set, flavor, levels)):
            return []
        verdict = ""
        if room.when_empty < pod_set.fewest:
            could = room.when_repaired >= pod_set.fewest
            verdict = " It would fit once all nodes and devices are back in service." if could else f" {_HOPELESS}"
        within, best = (f" within one {room.level}", "the best one has") if room.level else ("", "its nodes have")
        lines = [
            f"the job needs {count(pod_set.fewest, 'pod')}{within}; {best} room for {room.now} now, and for "
            f"{room.when_empty} when empty.{verdict}"
        ]
        if room.free and not verdict:
            lines.append(
                f"{measure(room.device, sum(room.free))} are free, on {count(len(room.free), 'node')}, and at most "
                f"{figure(room.device, max(room.free))} on one. A pod needs "
                f"{figure(room.device, pod_set.per_pod.get(room.device, 1))}."
            )
        return [f"{name}: {line}" for line in (*lines, *room.obstacles)]

    def _repaired(self, placement: Obj) -> list[Node]:
        """Return the nodes that the pod could use if all were in service, with every installed device healthy."""
        return [
            replace(node, allocatable={**node.allocatable, **{r: n for r, n in node.capacity.items() if "/" in r}})
            for node in self._live.cluster.nodes
            if selects_node(placement, node.name, node.labels)
            if not untolerated(
                [taint for taint in node.taints if not taint["key"].startswith(_TRANSIENT_TAINTS)],
                placement["tolerations"],
            )
        ]

    def _eligible(self, placement: Obj) -> tuple[list[Node], list[str]]:
        selected = [node for node in self._live.cluster.nodes if selects_node(placement, node.name, node.labels)]
        if not selected:
            wanted = [f"{key}={value}" for key, value in placement["nodeSelector"].items()]
            affinity = ["its node affinity"] if placement["affinity"]["nodeAffinity"] else []
            return [], [f"No node matches {' and '.join([*wanted, *affinity]) or 'it: the cluster has none'}."]
        closed = defaultdict(list)
        nodes = []
        for node in selected:
            if node.cordoned or not node.ready:
                closed["Cordoned or not Ready"].append(node.name)
            elif taint := untolerated(node.taints, placement["tolerations"]):
                closed[f"Tainted {taint}, which it does not tolerate"].append(node.name)
            else:
                nodes.append(node)
        return nodes, [f"{why}: {join_truncated(names)}." for why, names in list(closed.items())[:5]]

    def _unqueued_holders(self, nodes: list[Node], resource: str) -> list[str]:
        names = {node.name for node in nodes}
        pods = [
            pod
            for pod in self._live.pods
            if pod.node in names and pod.requests.get(resource) and not pod.is_daemon
            if not (self._live.workload_of(pod) or self._live.kai.counts(pod))
        ]
        held = measure(resource, sum(pod.requests[resource] for pod in pods))
        who = join_truncated(f"{pod.ref.namespace}/{pod.ref.name}" for pod in pods)
        return [f"Pods outside any queue hold {held} there: {who}."] if pods else []


class UnseenNodes(Nodes):
    """For an account that may not read the nodes, and so must not conclude that there are none."""

    def growing(self, pool: str, requests: Amounts) -> Finding | None:
        return None

    def misrouted(self, placement: Obj, requests: Amounts) -> str | None:
        return None

    def placing(self, placement: Obj, requests: Amounts) -> list[str]:
        return []

    def room(self, pod_set: PodSet, flavor: Obj, levels: list[str]) -> Room | None:
        return None


def _slots(node: Node, requests: Amounts, taken: Counter[str]) -> int:
    wanted = {**requests, "pods": 1}
    return max(0, min((node.allocatable.get(r, 0) - taken[r]) // amount for r, amount in wanted.items() if amount))
