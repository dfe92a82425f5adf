"""Turns the jobs of a history into the Workloads that their teams would submit."""

from __future__ import annotations

import math
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache

from .._inventory.organisation import user_queue
from .._inventory.settings import Team
from .._inventory.wording import suggest
from .._kube.failure import Failure
from .._kube.kueue_api import flavor_names
from .._kube.names import POOL_LABEL, QUEUE_SUFFIXES
from .._kube.objects import Ref
from .._model.fleet import Pool
from .._model.scheduling.queues import Queues, fit
from .._model.scheduling.workload import Condition, PodSet, Workload, placement_of
from .history import History, PastJob
from .planning import Planned


@dataclass(frozen=True)
class Kind:
    """What all jobs have in common that differ only in their times."""

    team: str
    workload: Workload
    # In seconds.
    time_limit: float
    # Why the policies would refuse it, if they would.
    refusal: str

    @property
    def pod_set(self) -> PodSet:
        return self.workload.pod_sets[0]

    @property
    def gpus(self) -> int:
        return self.pod_set.pods * sum(self.pod_set.per_pod.values())


class Submissions:
    def __init__(self, planned: Planned, history: History) -> None:
        self._planned, self._history, situation = planned, history, planned.situation
        self._queues = Queues(situation.objects, situation.kueue, (), maintenance=False)
        self._teams = {name: team for team in planned.settings.teams for name in (team.renamed_from, team.name) if name}
        self._classes = {each.name: each for each in planned.settings.priority_classes}
        self._kind = cache(self._kind_of)

    def kind(self, job: PastJob) -> Kind:
        try:
            return self._kind(job.team, job.pool, job.queue, job.priority, job.user, job.gpus, job.pods)
        except ValueError as error:
            raise Failure(f"{self._history.path}, line {job.line}: {error}") from None

    def _kind_of(self, name: str, pool: str, queue: str, priority: str, user: str, gpus: int, pods: int) -> Kind:
        team, pools = self._teams[self._known(name, self._teams, "team")], self._planned.pools
        if not pools:
            raise ValueError("the inventory has no pool of accelerators that Kueue schedules.")
        pool = pool and self._known(pool, pools, "pool", is_optional=self._history.is_from_slurm)
        priority = priority and self._known(priority, self._classes, "priority class", self._history.is_from_slurm)
        queues = {each.name: each for each in team.all_queues}
        rules = queues[self._known(queue or team.name, queues, f"queue of {team.name} called")]
        # A job that names no pool asks for the most common kind of device.
        reached = [pools[pool]] if pool else sorted(pools.values(), key=lambda each: -_devices(each))
        device = max(reached[0].units, key=lambda unit: reached[0].installed.get(unit, 0))
        most = max(node.capacity.get(device, 0) for each in reached for node in each.typical_nodes)
        pods = max(pods, math.ceil(gpus / most))
        placement = placement_of({"nodeSelector": {POOL_LABEL: pool} if pool else {}})
        pod_set = PodSet("main", pods, pods, {device: math.ceil(gpus / pods)}, None, placement, {})
        chosen = self._classes.get(priority) or next((each for each in self._classes.values() if each.default), None)
        workload = _workload(
            team, self._local_queue(team, rules.name, user, pool), pod_set, chosen.value if chosen else 0
        )
        is_over = rules.max_gpus is not None and gpus > rules.max_gpus
        refusal = "over max_gpus" if is_over else "" if self._can_fit(workload) else "larger than their queue can get"
        return Kind(team.name, workload, rules.max_runtime or rules.default_runtime or math.inf, refusal)

    @staticmethod
    def _known(name: str, known: Collection[str], what: str, is_optional: bool = False) -> str:
        """Slurm's names may have capitals and underscores, which those of Kubernetes cannot."""
        spelt = re.sub("[^a-z0-9.]+", "-", name.lower()).strip("-")
        if spelt not in known and not is_optional:
            raise ValueError(f"the inventory has no {what} {name[:100]!r}. {suggest(spelt, known)}")
        return spelt if spelt in known else ""

    def _local_queue(self, team: Team, name: str, user: str, pool: str) -> str:
        for suffix in QUEUE_SUFFIXES[1:] if pool else ():
            target = self._queues.spec("LocalQueue", name + suffix, team.namespaces[0]).get("clusterQueue")
            if target and pool in flavor_names({"spec": self._queues.spec("ClusterQueue", target)}):
                return name + suffix
        return user_queue(user) if team.per_user and name == team.name and user in team.members.users else name

    def _can_fit(self, workload: Workload) -> bool:
        queue = self._queues.cluster_queue(workload) or ""
        asks, uncovered = self._queues.asks(workload, queue)
        [(device, amount)] = workload.pod_sets[0].per_pod.items()

        def has_nodes(name: str) -> bool:
            pool = self._planned.pools.get(name)
            return pool is not None and sum(n // amount for n in node_sizes(pool, device)) >= workload.pod_sets[0].pods

        asks = [replace(ask, flavors=list(filter(has_nodes, ask.flavors))) for ask in asks]
        return not (uncovered or fit(asks, self._queues.maxima(queue) or {}).stuck)


def node_sizes(pool: Pool, device: str) -> list[int]:
    """An autoscaled pool has all its nodes at once."""
    times = pool.autoscale_limits.max_nodes if pool.autoscale_limits else 1
    return [node.allocatable.get(device, 0) for node in pool.typical_nodes] * times


def _devices(pool: Pool) -> int:
    return sum(pool.installed.get(unit, 0) for unit in pool.units)


def _workload(team: Team, local_queue: str, pod_set: PodSet, priority: int) -> Workload:
    ref, never = Ref("Workload", team.namespaces[0], ""), Condition()
    return Workload(
        ref, (ref,), local_queue, None, {}, (pod_set,), priority, "", True, never, never, never, never, "", ()
    )
