"""Checks that queues and flavors are empty before they are deleted, and empties them where that is allowed."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import partial

from .._cluster.running_work import read_workloads
from .._engine.execute import Recheck, Wait
from .._inventory.wording import count, join_truncated
from .._kube.client import ApiError, Client, concurrently
from .._kube.failure import Failure
from .._kube.kinds import KindInfo
from .._kube.objects import Obj, Ref, dig, new_condition
from .._model.scheduling.workload import Workload


@dataclass
class Vacating:
    """Queues and flavors that are about to be deleted."""

    cluster_queues: list[str]
    # As namespace/name, including those that lead to the ClusterQueues above.
    local_queues: list[str]
    flavors: list[str]
    # The ClusterQueues that lose those flavors, if not all do.
    flavors_leave: list[str] | None = None
    # Whether the queues are only drained, so that waiting jobs lose nothing.
    stays: bool = False

    @classmethod
    def of(cls, refs: Collection[Ref], local_queues: Iterable[Obj]) -> Vacating:
        """Collect the queues and flavors in `refs`, and those `local_queues` that point to one of the ClusterQueues."""
        cluster_queues = {ref.name for ref in refs if ref.kind == "ClusterQueue"}
        leading = (Ref.of(queue) for queue in local_queues if dig(queue, "spec", "clusterQueue") in cluster_queues)
        return cls(
            sorted(cluster_queues),
            sorted({f"{ref.namespace}/{ref.name}" for ref in (*refs, *leading) if ref.kind == "LocalQueue"}),
            sorted(ref.name for ref in refs if ref.kind == "ResourceFlavor"),
        )

    def __bool__(self) -> bool:
        return bool(self.cluster_queues or self.local_queues or self.flavors)

    def holding(self, work: Iterable[Workload]) -> dict[str, list[Workload]]:
        """Return the work that would be disturbed, by the object that holds it."""
        cluster_queues, local_queues = set(self.cluster_queues), set(self.local_queues)
        held: dict[str, list[Workload]] = {}
        for item in (each for each in work if each.cluster_queue or not self.stays):
            if item.cluster_queue in cluster_queues:
                held.setdefault(f"ClusterQueue {item.cluster_queue}", []).append(item)
            elif f"{item.ref.namespace}/{item.local_queue}" in local_queues:
                held.setdefault(f"LocalQueue {item.ref.namespace}/{item.local_queue}", []).append(item)
            elif (flavors := item.flavors.intersection(self.flavors)) and (
                self.flavors_leave is None or item.cluster_queue in self.flavors_leave
            ):
                held.setdefault(f"ResourceFlavor {min(flavors)}", []).append(item)
        return held

    def busy_message(self, work: list[Workload]) -> str:
        pods = " A running bare Pod is deleted." if any(w.cluster_queue and w.job.kind == "Pod" for w in work) else ""
        return (
            f"would be {'drained' if self.stays else 'removed'}, but holds {count(len(work), 'job')}: "
            f"{join_truncated(sorted(map(str, work)), 10)}. "
            f"Wait for them, or add `drain` to gpufleet_allow, which evicts them and deletes no Job.{pods}"
        )


@dataclass(frozen=True)
class RequireIdle(Recheck):
    workloads: KindInfo
    vacating: Vacating
    # The jobs whose eviction an approved plan names. None without the consent `drain`.
    known: list[str] | None = None

    def missing(self, client: Client) -> None:
        unknown = (item for item in read_workloads(client, self.workloads) if str(item.job) not in (self.known or ()))
        for holder, work in self.vacating.holding(unknown).items():
            cause = (
                f"{holder} {self.vacating.busy_message(work)}"
                if self.known is None
                else unapproved_message(str(item.job) for item in work)
            )
            raise Failure(f"Work arrived during the run. {cause}")


@dataclass(frozen=True)
class WaitUntilDrained(Wait):
    workloads: KindInfo
    vacating: Vacating

    def missing(self, client: Client) -> str | None:
        held = self.vacating.holding(read_workloads(client, self.workloads))
        # Kueue evicts from a stopped queue by itself, but has no way to drain a flavor.
        on_flavors = [item for holder, work in held.items() if holder.startswith("ResourceFlavor") for item in work]
        concurrently(partial(_evict, client, self.workloads), [item for item in on_flavors if not item.evicted.holds])
        return join_truncated(str(item.job) for work in held.values() for item in work if item.cluster_queue) or None

    def advice(self) -> str:
        return "Check that Kueue's controller is running, and that the jobs' pods can stop"


def _evict(client: Client, workloads: KindInfo, work: Workload) -> None:
    """Set the condition that Kueue sets on a preempted Workload, so that its job is suspended and queued again."""
    why = "Evicted by gpufleet.kueue, because its flavor is being removed, replaced or moved to another queue"
    condition = new_condition("Evicted", "Preempted", why)
    metadata = {"name": work.ref.name, "namespace": work.ref.namespace, "resourceVersion": work.resource_version}
    body = {"apiVersion": workloads.api_version, "kind": "Workload", "metadata": metadata}
    try:
        client.apply(f"{workloads.path(*work.ref[1:])}/status", {**body, "status": {"conditions": [condition]}})
    except ApiError as error:
        # The Workload has ended or changed. The next poll checks it again.
        if error.status not in (404, 409):
            raise


def unapproved_message(affected: Iterable[str]) -> str:
    """Return the error for jobs or nodes that a write would disturb and the approved plan does not name."""
    return f"The approved plan does not name {join_truncated(affected, 20)}. Plan and approve again."
