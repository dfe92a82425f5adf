"""Who holds what in the pools that KAI schedules, counted from the pods."""

from __future__ import annotations

from collections import Counter, defaultdict

from ..._kube.names import DEPARTMENT_LABEL, TEAM_LABEL
from ..._kube.objects import Obj, Objects, Ref, dig, is_ours, labels_of
from ..._stages.kai.api import CONFIG, KaiNames
from .records import Pod, PodGroup


class KaiLedger:
    def __init__(self, objects: Objects, groups: list[PodGroup], pods: list[Pod]) -> None:
        self._objects, self._groups = objects, {group.ref: group for group in groups}
        self.names = KaiNames.of(objects.get(CONFIG))
        self.is_installed = CONFIG in objects
        self.shards = {dig(s, "spec", "partitionLabelValue") or "": s for s in objects.of("SchedulingShard")}
        self.pools = {pool for pool, shard in self.shards.items() if is_ours(shard)}
        parents = {dig(queue, "spec", "parentQueue") for queue in objects.of("Queue")}
        # Only leaf queues take jobs.
        self.leaves = {name: queue for queue in objects.of("Queue") if (name := Ref.of(queue).name) not in parents}
        # By queue.
        self.used: dict[str, Counter[str]] = defaultdict(Counter)
        self.wanted: dict[str, Counter[str]] = defaultdict(Counter)
        self.running: dict[str, set[Ref]] = defaultdict(set)
        self.waiting: dict[str, set[Ref]] = defaultdict(set)
        for pod in pods:
            if (group := self.group_of(pod)) and (pod.node or pod.pending):
                (self.used if pod.node else self.wanted)[group.queue].update(pod.requests)
                (self.running if pod.node else self.waiting)[group.queue].add(group.ref)

    def schedules(self, pod: Pod) -> bool:
        return self.is_installed and pod.scheduler == self.names.scheduler_name

    def group_of(self, pod: Pod) -> PodGroup | None:
        return self._groups.get(Ref("PodGroup", pod.ref.namespace, pod.group)) if self.schedules(pod) else None

    def queue(self, name: str) -> Obj | None:
        return self._objects.get(Ref("Queue", "", name))

    def pool_of(self, queue: Obj) -> str:
        return labels_of(queue).get(self.names.pool_label, "")

    def counts(self, pod: Pod) -> bool:
        """Tell whether the pod is in a queue of one of the pools."""
        group = self.group_of(pod)
        return bool(group and group.queue in self.leaves and self.pool_of(self.leaves[group.queue]) in self.pools)

    def by_team(self) -> list[tuple[str, str, Obj]]:
        """Return (team, name, queue) for each leaf queue of the pools. Someone else's queue counts as a team."""
        return [
            (labels_of(queue).get(TEAM_LABEL, name), name, queue)
            for name, queue in sorted(self.leaves.items())
            if self.pool_of(queue) in self.pools and DEPARTMENT_LABEL not in labels_of(queue)
        ]
