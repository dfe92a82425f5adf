"""The queues as Kueue's scheduler sees them: where a workload waits, and which flavors could take it."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache

from ..._kube.kueue_api import flavor_names
from ..._kube.objects import Obj, Objects, Ref, dig
from ..._kube.quantity import Amounts, parse
from ..kueue import Kueue
from ..maintenance import closed_flavors, reopened
from ..quota_tree import Key, QuotaTree
from ..releases import LENDING_LIMIT, TOPOLOGY_AWARE_SCHEDULING, compares_own_labels
from .flavor_rules import placement_objection, topology_objection
from .ledger import Ledger
from .workload import PodSet, Workload

CLOSED = "it is closed for maintenance"


@dataclass
class Ask:
    """What one set of pods needs from one resource group. A single flavor must give all of it."""

    pod_set: PodSet
    amounts: Amounts
    flavors: list[str] = field(default_factory=list)
    # Flavor: why it is passed over.
    objections: dict[str, str] = field(default_factory=dict)
    # All flavors of the resource group, in order.
    listed: list[str] = field(default_factory=list)


@dataclass
class Fit:
    # The flavor of each ask, up to the first that none has room for.
    chosen: list[str]
    stuck: Ask | None = None
    # For that ask, by flavor: a resource that is short, how much the workload needs, and how much there is.
    short: dict[str, tuple[str, int, int]] = field(default_factory=dict)


class Queues:
    def __init__(
        self, objects: Objects, kueue: Kueue, unfinished: Iterable[Workload], maintenance: bool = True
    ) -> None:
        """Without `maintenance`, the flavors that it closes count as open."""
        self.objects, self._kueue, self._maintenance = reopened(objects), kueue, maintenance
        self.ledger = Ledger(QuotaTree.from_objects(self.objects, kueue.has(LENDING_LIMIT)), unfinished)
        # None without fair sharing.
        self.fair_strategies: list[str] | None = None
        if kueue.has_section("fairSharing"):
            self.fair_strategies = dig(kueue.config, "fairSharing", "preemptionStrategies") or []
        self._requeues_by_creation = (
            dig(kueue.config, "waitForPodsReady", "requeuingStrategy", "timestamp") == "Creation"
        )
        self._topology_aware = kueue.has(TOPOLOGY_AWARE_SCHEDULING)
        self.maxima, self.free = cache(self.ledger.tree.maxima), cache(self.ledger.free)
        self._objections = cache(self._objections_to)
        self._shapes: dict[str, PodSet] = {}

    def spec(self, kind: str, name: str, namespace: str = "") -> Obj:
        return dig(self.objects.get(Ref(kind, namespace, name)), "spec") or {}

    def cluster_queue(self, workload: Workload) -> str | None:
        return workload.cluster_queue or self.next_cluster_queue(workload)

    def next_cluster_queue(self, workload: Workload) -> str | None:
        return self.spec("LocalQueue", workload.local_queue, workload.ref.namespace).get("clusterQueue")

    def rank(self, workload: Workload) -> tuple[int, str, str, Ref]:
        """Return the workload's sort key in its queue. Some evictions send it to the back."""
        reason = workload.evicted.reason if workload.evicted.holds else ""
        keeps_place = reason != "AdmissionCheck" and (reason != "PodsReadyTimeout" or self._requeues_by_creation)
        return (
            -workload.priority,
            workload.created if keeps_place else workload.evicted.since,
            workload.uid,
            workload.ref,
        )

    def levels(self, flavor: str) -> list[str] | None:
        if name := self.spec("ResourceFlavor", flavor).get("topologyName"):
            return [level["nodeLabel"] for level in self.spec("Topology", name).get("levels") or []]
        return None

    def charge(self, pod_set: PodSet, pods: int) -> Amounts:
        """Return the quota that Kueue charges for this many pods of the set."""
        if pod_set.charged is not None and pod_set.pods:
            return {r: amount * pods // pod_set.pods for r, amount in pod_set.charged.items() if amount and pods}
        asked = {r: amount for r, amount in pod_set.per_pod.items() if not self._kueue.ignores(r)}
        charged = Counter(asked)
        for rule in dig(self._kueue.config, "resources", "transformations") or []:
            if amount := asked.get(rule["input"]):
                units = parse(amount) / _scale(rule["input"])
                if rule.get("multiplyBy") in asked:
                    units *= parse(asked[rule["multiplyBy"]]) / _scale(rule["multiplyBy"])
                if rule.get("strategy") == "Replace":
                    charged[rule["input"]] -= amount
                for resource, factor in (rule.get("outputs") or {}).items():
                    charged[resource] += math.ceil(units * parse(factor) * _scale(resource))
        return {r: amount * pods for r, amount in charged.items() if amount and pods}

    def asks(self, workload: Workload, queue: str, smallest: bool = False) -> tuple[list[Ask], Amounts]:
        """Return what a workload needs from each resource group, and the requests that the queue does not cover."""
        groups = self.spec("ClusterQueue", queue).get("resourceGroups") or []
        asks: list[Ask] = []
        uncovered: Counter[str] = Counter()
        for pod_set in workload.pod_sets:
            pods = pod_set.fewest if smallest else pod_set.pods
            left = self.charge(pod_set, pods)
            self._shapes.setdefault(shape := repr((pod_set.placement, pod_set.topology)), pod_set)
            for index, group in enumerate(groups):
                covered = group["coveredResources"]
                amounts = {r: left.pop(r) for r in covered if r in left}
                if pods and "pods" in covered:
                    amounts["pods"] = pods
                if amounts:
                    objections = self._objections(queue, index, shape)
                    listed = [flavor["name"] for flavor in group["flavors"]]
                    asks.append(Ask(pod_set, amounts, [f for f in listed if f not in objections], objections, listed))
            uncovered.update(left)
        ignored = dig(self._kueue.config, "resources", "quotaCheckStrategy") == "IgnoreUndeclared"
        return asks, {} if ignored else dict(uncovered)

    def _objections_to(self, queue: str, index: int, shape: str) -> dict[str, str]:
        spec, pod_set = self.spec("ClusterQueue", queue), self._shapes[shape]
        flavors = {f["name"]: self.spec("ResourceFlavor", f["name"]) for f in spec["resourceGroups"][index]["flavors"]}
        of_all = {key for flavor in flavors.values() for key in flavor.get("nodeLabels") or {}}
        keys = () if compares_own_labels(self._kueue.version) else of_all
        implied = all(self.levels(name) is not None for name in flavor_names({"spec": spec}))
        found = {
            name: placement_objection(pod_set, flavor, {*keys, *(flavor.get("nodeLabels") or ())})
            or (topology_objection(pod_set, self.levels(name), implied) if self._topology_aware else None)
            for name, flavor in flavors.items()
        }
        closed = closed_flavors(self.objects.get(Ref("ClusterQueue", "", queue))) if self._maintenance else {}
        found |= {name: f"{CLOSED} until {end}" for name, end in closed.items() if name in found and not found[name]}
        return {name: objection for name, objection in found.items() if objection}


def fit(asks: list[Ask], room: Mapping[Key, int]) -> Fit:
    """Give each ask the first flavor that has room, as Kueue does."""
    taken: Counter[Key] = Counter()
    chosen: list[str] = []
    for ask in asks:
        short = {}
        for flavor in ask.flavors:
            sizes = [(r, taken[flavor, r] + n, room.get((flavor, r), 0)) for r, n in ask.amounts.items()]
            if lacking := [size for size in sizes if size[1] > size[2]]:
                # CPU and memory are split in proportion to devices, so report a lack of devices first.
                short[flavor] = min(lacking, key=lambda size: "/" not in size[0])
            else:
                taken.update({(flavor, r): amount for r, amount in ask.amounts.items()})
                chosen.append(flavor)
                break
        else:
            return Fit(chosen, ask, short)
    return Fit(chosen)


def _scale(resource: str) -> int:
    return 1000 if resource == "cpu" else 1
