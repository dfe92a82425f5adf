"""The consent `drain`, for queues and flavors that hold jobs and are to be deleted or replaced."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from .._engine.changes import Action, Change, Steps
from .._engine.comparer import Comparer
from .._inventory.problems import Risk
from .._kube.objects import Obj, Ref, new_object
from .._model.patches import overlaid
from .._model.scheduling.workload import Workload
from .vacating import RequireIdle, Vacating, WaitUntilDrained

QUEUE_KINDS = ("ClusterQueue", "LocalQueue")


@dataclass
class Drain:
    steps: Steps
    comparer: Comparer
    # Whether the consent `drain` is given, and whether it covers only the jobs that the plan names.
    allowed: bool
    only_planned: bool = False
    # Whether the plan lists the waiting jobs too.
    lists_waiting: bool = False
    # What is emptied, for the message of the wait.
    subject: str = "the queues and flavors that go"
    # Ends the refusal.
    hint: str = ""

    def vacate(
        self,
        vacating: Vacating,
        held: Mapping[str, list[Workload]],
        stopped: Iterable[Obj],
        interim: Sequence[Obj] = (),
    ) -> list[Risk]:
        """Add the steps that evict the work in `held`, which is listed by its holder, and return that risk.

        The queues `stopped` are applied only to evict, and `interim` in any case.
        """
        workloads = self.comparer.kinds["Workload"]
        if not (held or self.allowed):
            # Work may arrive after the plan is made, and nobody has agreed to evict it.
            self.steps.add(RequireIdle(f"{self.subject} to prove empty", workloads, vacating))
            self._apply(interim)
            return []
        if self.only_planned:
            known = [str(item.job) for work in held.values() for item in work]
            self.steps.add(RequireIdle("the queues to hold only the approved jobs", workloads, vacating, known))
        self._apply([*interim, *stopped])
        self.steps.add(WaitUntilDrained("the evicted jobs to stop", workloads, vacating))
        shown = {change.ref for change in self.steps.changes}
        for holder, work in held.items():
            listed = (_eviction(holder, item) for item in work if item.cluster_queue or self.lists_waiting)
            self.steps.changes += [change for change in listed if change.ref not in shown]
        return [
            Risk("drain", holder, f"{vacating.busy_message(work)} {self.hint}".rstrip())
            for holder, work in held.items()
        ]

    def _apply(self, objects: Iterable[Obj]) -> None:
        self.steps.write((self.comparer.applying("update", obj) for obj in objects), shown=False)


def with_spec(live: Obj, metadata: Obj, **fields: object) -> Obj:
    """Return a live object with other spec fields, to apply temporarily. The next apply reverts them."""
    ref = Ref.of(live)
    obj = new_object(ref.kind, ref.name, ref.namespace, spec=overlaid(live["spec"], fields))
    # With its uid, the apply cannot bring back an object that has just been deleted.
    return {**obj, "metadata": {**obj["metadata"], **metadata, "uid": live["metadata"]["uid"]}}


def _eviction(holder: str, item: Workload) -> Change:
    if item.cluster_queue:
        return job_change("evict", item, f"admitted to {item.cluster_queue}", f"evicted from {holder}")
    return job_change("suspend", item, f"waiting in {holder}", "suspended while that is gone")


def job_change(action: Action, workload: Workload, before: str, after: str) -> Change:
    """Return a change that tells people what becomes of a job. It has no write of its own."""
    return Change(action, workload.ref, {str(workload.job): before}, {str(workload.job): after})
