"""Plans how queues and flavors are emptied before they are deleted or replaced."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from .._inventory.problems import Problems
from .._kube.objects import Obj, Ref, new_object
from .._model.patches import overlaid
from .._model.workloads import Work
from .changes import Change, Steps
from .comparer import Comparer
from .vacating import RequireIdle, Vacating, WaitUntilDrained, busy_message

QUEUE_KINDS = ("ClusterQueue", "LocalQueue")


@dataclass
class Drain:
    steps: Steps
    comparer: Comparer
    problems: Problems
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
        self, vacating: Vacating, held: Mapping[str, list[Work]], stopped: Iterable[Obj], interim: Sequence[Obj] = ()
    ) -> None:
        """Refuse the run if there is work, or else add the steps that evict it.

        `held` is that work by its holder. The queues `stopped` are applied only to evict, and `interim` in any case.
        """
        workloads = self.comparer.kinds["Workload"]
        if not self.allowed:
            for holder, work in held.items():
                self.problems.error(holder, f"{busy_message(work)} {self.hint}".rstrip(), consent="drain")
            # Work may have arrived since the plan was made.
            self.steps.add(RequireIdle(f"{self.subject} to prove empty", workloads, vacating))
            self._apply(interim)
            return
        if self.only_planned:
            known = [item.job for work in held.values() for item in work]
            self.steps.add(RequireIdle("the queues to hold only the approved jobs", workloads, vacating, known))
        self._apply([*interim, *stopped])
        self.steps.add(WaitUntilDrained("the evicted jobs to stop", workloads, vacating))
        shown = {change.ref for change in self.steps.changes}
        for holder, work in held.items():
            listed = (_eviction(holder, item) for item in work if item.cluster_queue or self.lists_waiting)
            self.steps.changes += [change for change in listed if change.ref not in shown]

    def _apply(self, objects: Iterable[Obj]) -> None:
        self.steps.write((self.comparer.applying("update", obj) for obj in objects), shown=False)


def with_spec(live: Obj, metadata: Obj, **fields: object) -> Obj:
    """Return a live object with other spec fields, to apply temporarily. The next apply reverts them."""
    ref = Ref.of(live)
    obj = new_object(ref.kind, ref.name, ref.namespace, spec=overlaid(live["spec"], fields))
    # With its uid, the apply cannot bring back an object that has just been deleted.
    return {**obj, "metadata": {**obj["metadata"], **metadata, "uid": live["metadata"]["uid"]}}


def _eviction(holder: str, item: Work) -> Change:
    ref = Ref("Workload", item.namespace, item.name)
    if item.cluster_queue:
        return Change(
            "evict", ref, {item.job: f"admitted to {item.cluster_queue}"}, {item.job: f"evicted from {holder}"}
        )
    return Change("suspend", ref, {item.job: f"waiting in {holder}"}, {item.job: "suspended while that is gone"})
