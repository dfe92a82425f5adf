"""Holds admission while the tree of cohorts, its weights or the priorities change, or while Kueue restarts for a queue.

These change one object at a time. In between, a department can seem to borrow, or a waiting job can outrank a running
one of its own class, and Kueue would evict for that.
"""

from __future__ import annotations

from collections.abc import Mapping

from ..._engine.changes import Change, Steps
from ..._engine.comparison import Comparison
from ..._engine.execute import Writes
from ..._engine.waits import WaitForWebhook
from ..._engine.writes import Patch
from ..._inventory.wording import join_truncated
from ..._kube.client import ignoring_forbidden
from ..._kube.kubectl import kubectl
from ..._kube.kueue_api import is_held_for_reshaping, is_held_for_restart, is_stopped
from ..._kube.names import RESHAPING, RESTART_DUE_ANNOTATION
from ..._kube.objects import Obj, Objects, Ref, annotations_of, dig, is_terminating, stage_of
from ..._kube.quantity import parse
from ..._model.releases import PRIORITIES_FOLLOW_CLASS
from ..install.restart_hold import EndOfReshaping, HoldQueues, RestartKueue, WaitForPriorities
from ..install.steps import awaits_new_queues, release_queues


class Reshaping:
    def __init__(self, comparison: Comparison, changes: Mapping[Ref, Change]) -> None:
        self.comparison, self.context, self.live = comparison, comparison.context, comparison.comparer.live
        updated = [ref for ref, change in changes.items() if change.action == "update"]
        self.restarted = self._to_restart([ref for ref in updated if self._differs(ref, "admissionScope")])
        self._values = self._new_priorities(updated)
        moves = (
            any(self._differs(ref, field) for ref in updated for field in ("cohortName", "parentName"))
            or sum(self._weight(self.live, ref) != self._weight(comparison.plan.after, ref) for ref in updated) > 1
            or bool(self._values)
        )
        self._moves = moves or any(map(is_held_for_reshaping, self.live.of("ClusterQueue")))
        self._is_handed_on = awaits_new_queues(self.context)
        is_at_risk = (moves or self.restarted or self._is_handed_on) and any(
            item.cluster_queue for item in comparison.work
        )
        self.held = [
            queue
            for queue in self.live.of("ClusterQueue")
            if stage_of(queue) and not is_terminating(queue) and self._is_to_hold(queue, bool(is_at_risk))
        ]

    def _differs(self, ref: Ref, field: str) -> bool:
        before, after = (dig(each.get(ref), "spec", field) for each in (self.live, self.comparison.plan.after))
        return ref.kind in ("ClusterQueue", "Cohort") and (before or None) != (after or None)

    def _new_priorities(self, updated: list[Ref]) -> dict[str, int]:
        """Return the new values of the classes that jobs name."""
        values = {
            ref.name: value
            for ref in updated
            if ref.kind == "WorkloadPriorityClass" and PRIORITIES_FOLLOW_CLASS.is_in(self.context.kueue.version)
            if (value := dig(self.comparison.plan.after.get(ref), "value")) != dig(self.live.get(ref), "value")
        }
        with ignoring_forbidden():
            named = {each.priority_class for each in self.comparison.work} if values else set()
            return {name: value for name, value in values.items() if name in named}
        return {}

    @staticmethod
    def _weight(objects: Objects, ref: Ref) -> object:
        given = dig(objects.get(ref), "spec", "fairSharing", "weight") if ref.kind != "LocalQueue" else None
        return parse(1 if given is None else given)

    def _is_to_hold(self, queue: Obj, is_at_risk: bool) -> bool:
        if is_held_for_restart(queue):
            return True
        stops = not self._is_handed_on and is_stopped(self.comparison.plan.after.get(Ref.of(queue)) or {})
        return is_at_risk and not (is_stopped(queue) or stops)

    def _to_restart(self, reordered: list[Ref]) -> Ref | None:
        """Return Kueue's Deployment if it must restart: it reads a queue's admissionScope only once."""
        deployment = self.context.cluster.installation.deployment if self.context.cluster.installation else None
        if deployment and not self.context.kueue.is_external:
            return Ref.of(deployment) if reordered or RESTART_DUE_ANNOTATION in annotations_of(deployment) else None
        if reordered:
            ref = Ref.of(deployment) if deployment else None
            command = f": {kubectl(ref.namespace, 'rollout', 'restart', f'deployment/{ref.name}')}" if ref else "."
            self.context.problems.warn(
                f"The order of jobs in {join_truncated(sorted(each.name for each in reordered))} changes only when "
                f"Kueue restarts. Restart it after this run{command}"
            )
        return None

    def begin(self, steps: Steps) -> None:
        if self.restarted:
            path = self.comparison.comparer.path(self.restarted)
            steps.add(Writes([Patch(path, annotations={RESTART_DUE_ANNOTATION: "true"})]))
        if self.held:
            kind, names = self.comparison.comparer.kinds["ClusterQueue"], sorted(Ref.of(q).name for q in self.held)
            steps.add(HoldQueues(kind, names, RESHAPING) if self._moves else HoldQueues(kind, names))
            after = {"stopPolicy": "Hold until Kueue has loaded every change, and then None"}
            steps.changes.append(Change("update", Ref("ClusterQueue", "", "(those of the inventory)"), None, after))

    def end(self, steps: Steps) -> None:
        kinds = self.comparison.comparer.kinds
        if self.held and self._moves:
            steps.add(EndOfReshaping())
        if self.held and self._values:
            steps.add(WaitForPriorities("Kueue to give jobs their new priorities", kinds["Workload"], self._values))
        if self.restarted:
            steps.add(RestartKueue(self.comparison.comparer.path(self.restarted)))
            steps.changes.append(Change("update", self.restarted, None, {"restart": "to change the order of a queue"}))
            steps.wait_until_ready("Kueue's controller to roll out", kinds["Deployment"], [self.restarted])
            steps.add(WaitForWebhook("Kueue's webhook to answer", kinds["ResourceFlavor"]))
        wanted = (obj for obj in self.comparison.plan.desired["queues"].objects if obj["kind"] == "ClusterQueue")
        stopped = [Ref.of(queue).name for queue in wanted if is_stopped(queue)]
        release_queues(steps, self.comparison, self.held, wait=False, stopped=stopped)
