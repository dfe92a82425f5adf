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
    # Slurm's partition and QOS, if the inventory has others to choose from but not these.
    ignored: tuple[str, ...] = ()

    @property
    def pod_set(self) -> PodSet:
        return self.workload.pod_sets[0]

    @property
    def pool(self) -> str:
        """The pool that it selects, if any."""
        return str(self.pod_set.placement["nodeSelector"].get(POOL_LABEL, ""))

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
            return self._kind(job.team, job.pool, job.gpu_type, job.queue, job.priority, job.user, job.gpus, job.pods)
        except ValueError as error:
            raise Failure(f"{self._history.path}, line {job.line}: {error}") from None

    def _kind_of(
        self, name: str, partition: str, gpu_type: str, queue: str, qos: str, user: str, gpus: int, pods: int
    ) -> Kind:
        team, pools = self._teams[self._known(name, self._teams, "team")], self._planned.pools
        if not pools:
            raise ValueError("the inventory has no pool of accelerators that Kueue schedules.")
        is_from_slurm = self._history.is_from_slurm
        pool = partition and self._known(partition, pools, "pool", is_optional=is_from_slurm)
        pool = pool or self._known(gpu_type, pools, "pool", is_optional=True)
        priority = qos and self._known(qos, self._classes, "priority class", is_from_slurm)
        ignored = [f"the partition {partition}"] if partition and not pool and len(pools) > 1 else []
        ignored += [f"the QOS {qos}"] if qos and not priority and self._classes else []
        queues = {each.name: each for each in team.all_queues}
        rules = queues[self._known(queue or team.name, queues, f"queue of {team.name} called")]
        # A job that names no pool asks for the most common kind of device.
        reached = [pools[pool]] if pool else sorted(pools.values(), key=lambda each: -_devices(each))
        device = max(reached[0].units, key=lambda unit: reached[0].installed.get(unit, 0))
        most = max(node.capacity.get(device, 0) for each in reached for node in each.typical_nodes)
        placement = placement_of({"nodeSelector": {POOL_LABEL: pool} if pool else {}})
        chosen = self._classes.get(priority) or next((each for each in self._classes.values() if each.default), None)
        local_queue, value = self._local_queue(team, rules.name, user, pool), chosen.value if chosen else 0
        # The ways to split it into equal pods, the fewest first.
        sizes = (size for size in range(min(most, gpus // max(1, pods)), 0, -1) if not gpus % size)
        pod_sets = (PodSet("main", gpus // n, gpus // n, {device: n}, None, placement, {}) for n in sizes)
        ways = [_workload(team, local_queue, pod_set, value) for pod_set in pod_sets]
        fitting, is_over = next(filter(self._can_fit, ways), None), rules.max_gpus is not None and gpus > rules.max_gpus
        refusal = "over max_gpus" if is_over else "" if fitting else "larger than their queue can get"
        time_limit = rules.max_runtime or rules.default_runtime or math.inf
        return Kind(team.name, fitting or ways[0], time_limit, refusal, tuple(ignored))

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
