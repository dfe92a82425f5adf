"""The steps that take jobs off a worker which leaves its manager. Neither deletes a Job."""

from __future__ import annotations

from dataclasses import dataclass

from .._cluster.running_work import read_workloads
from .._engine.execute import Execution, Step, Wait
from .._inventory.wording import join_truncated
from .._kube.client import ApiError, Client, concurrently
from .._kube.kinds import KNOWN_KINDS, KindInfo
from .._kube.names import WORKERS_CHECK
from .._kube.objects import Obj, new_condition
from .._model.scheduling.workload import Workload


def _patch_unless_changed(client: Client, path: str, patch: Obj) -> None:
    try:
        client.patch(path, patch)
    except ApiError as error:
        if error.status not in (404, 409):
            raise


@dataclass(frozen=True)
class StopCopies(Step):
    """On the worker: deactivates what the manager has sent, which would otherwise run twice."""

    workloads: KindInfo

    def run(self, execution: Execution) -> None:
        def stop(work: Workload) -> None:
            path = self.workloads.path(*work.ref[1:])
            _patch_unless_changed(execution.client, path, {"spec": {"active": False}})

        concurrently(
            stop, [work for work in read_workloads(execution.client, self.workloads) if work.is_copy and work.active]
        )


@dataclass(frozen=True)
class WaitUntilRecalled(Wait):
    """On the manager: evicts the jobs of these workers, so that they are sent to others."""

    workloads: KindInfo
    workers: list[str]

    def missing(self, client: Client) -> str | None:
        def recall(work: Workload) -> None:
            if not work.evicted.holds:
                self._retry(client, work)
            elif work.job.kind == "Job":
                # Kueue waits until the Job has no active pods, and the worker no longer reports that.
                path = KNOWN_KINDS["Job"].path(*work.job[1:])
                _patch_unless_changed(client, f"{path}/status", {"status": {"active": 0, "ready": 0}})

        left = [
            work
            for work in read_workloads(client, self.workloads)
            if work.worker in self.workers and work.cluster_queue
        ]
        concurrently(recall, left)
        return join_truncated(str(work.job) for work in left) or None

    def _retry(self, client: Client, work: Workload) -> None:
        """Do as Kueue does for a lost worker. After a plain eviction, the check would still name that worker."""
        retry = new_condition("", "", "Evicted by gpufleet.kueue, because its worker is being removed")
        check = {
            "name": WORKERS_CHECK,
            "state": "Retry",
            **{key: retry[key] for key in ("message", "lastTransitionTime")},
        }
        patch = {"metadata": {"resourceVersion": work.resource_version}, "status": {"admissionChecks": [check]}}
        _patch_unless_changed(client, f"{self.workloads.path(*work.ref[1:])}/status", patch)

    def advice(self) -> str:
        return "Kueue waits while a job's status shows running pods. Delete such a job, and submit it again"
