"""The order of an uninstall, in which nothing hangs and a run that was interrupted can be repeated."""

from __future__ import annotations

from collections.abc import Iterable

from ..._engine.changes import Change, Stage, in_order
from ..._engine.comparer import Comparer
from ..._engine.context import Context
from ..._engine.desired import Marks
from ..._engine.guards import Vacating, busy_message, evictions
from ..._inventory.problems import count, some
from ..._kube.objects import Obj, Ref, dig, is_terminating, stage_of
from ..._model.workloads import Work
from .removal import Removal
from .steps import CALLING_KINDS

_POLICIES = (("ValidatingAdmissionPolicyBinding",), ("*",))
_QUEUES = (("LocalQueue",), ("ClusterQueue",), ("*",), ("ResourceFlavor",), ("Topology",))
_FINALIZED = ("AdmissionCheck", "ClusterQueue", "CustomResourceDefinition", "ResourceFlavor", "Topology")
# Kueue puts a finalizer on the pods of these, and evicts by deleting them.
_POD_OWNERS = ("Pod ", "StatefulSet ", "LeaderWorkerSet ")


class UninstallStage:
    def __init__(self, context: Context, removal: Removal, comparer: Comparer, work: list[Work]) -> None:
        self.context, self.removal, self.comparer, self.work = context, removal, comparer, work
        self.stage = Stage()
        self.controller_goes = any(obj["kind"] == "Deployment" for obj in removal.kueue)

    def build(self) -> Stage:
        removal, stage = self.removal, self.stage
        policies = [obj for obj in removal.objects if stage_of(obj) == "admission"]
        queues = [obj for obj in removal.objects if stage_of(obj) != "admission"]
        vacating = self._vacating(queues)
        self._check_work(vacating)
        drains = self.context.allows("drain")
        if not drains:
            self._wait_for_work("idle", "the queues to prove empty", vacating)
        self._delete(policies, _POLICIES)
        if drains:
            self._drain(queues, vacating)
        self._delete(queues, _QUEUES)
        stage.write(self.comparer.marks(removal.marks))
        if self.controller_goes and "Workload" in self.comparer.kinds:
            self._release_workloads()
        self._delete([obj for obj in removal.kueue if obj["kind"] in CALLING_KINDS])
        # The controller clears the finalizers of whatever the CRDs still hold.
        self._delete(removal.crds)
        self._delete([obj for obj in removal.kueue if obj["kind"] not in CALLING_KINDS], (("Deployment",), ("*",)))
        stage.write(map(self._relabelling, removal.kept_crds))
        self._delete(removal.helm_records)
        return stage

    def _vacating(self, objects: list[Obj]) -> Vacating:
        refs = sorted(map(Ref.of, objects))
        cluster_queues = [ref.name for ref in refs if ref.kind == "ClusterQueue"]
        local_queues = [
            f"{queue['metadata']['namespace']}/{queue['metadata']['name']}"
            for queue in self.comparer.live.of("LocalQueue")
            if stage_of(queue) or dig(queue, "spec", "clusterQueue") in cluster_queues
        ]
        return Vacating(cluster_queues, local_queues, [ref.name for ref in refs if ref.kind == "ResourceFlavor"])

    def _check_work(self, vacating: Vacating) -> None:
        problems, held = self.context.problems, vacating.holding(self.work)
        pods = [work for work in self.work if self.controller_goes and work.job.startswith(_POD_OWNERS)]
        if pods:
            problems.error(
                some(sorted(map(str, pods)), 10),
                "Kueue's finalizer is on these pods, and nothing would remove it later. Delete them, or what owns "
                "them, first.",
            )
        if self.context.allows("drain"):
            return
        for holder, work in held.items():
            problems.error(holder, busy_message(work))
        counted = {item for work in held.values() for item in work}
        if self.controller_goes and (others := [work for work in self.work if work not in counted]):
            problems.error("Kueue", busy_message(others))

    def _drain(self, objects: list[Obj], vacating: Vacating) -> None:
        stopped = [obj for obj in objects if obj["kind"] in ("ClusterQueue", "LocalQueue") and not is_terminating(obj)]
        held = vacating.holding(self.work)
        if stopped:
            paths = [self.comparer.path(Ref.of(obj)) for obj in stopped]
            self.stage.steps.append({"task": "stop_queues", "arguments": {"paths": paths}})
        self._wait_for_work("drained", "the evicted jobs to stop", vacating)
        self.stage.changes += evictions(held)

    def _wait_for_work(self, check: str, what: str, vacating: Vacating) -> None:
        if vacating and "Workload" in self.comparer.kinds:
            vacating.wait(self.stage, check, what, self.comparer.kinds["Workload"])

    def _release_workloads(self) -> None:
        arguments = {"kind": list(self.comparer.kinds["Workload"])}
        self.stage.steps.append({"task": "release_workloads", "arguments": arguments})
        for item in self.work:
            before, after = {item.job: "known to Kueue"}, {item.job: "stays, suspended"}
            self.stage.changes.append(Change("delete", Ref("Workload", item.namespace, item.name), before, after, {}))

    def _delete(self, objects: Iterable[Obj], order: Iterable[Iterable[str]] = (("*",),)) -> None:
        for group in in_order(map(self.comparer.deleting, objects), order):
            self.stage.write(group)
            # Not closing waits: whatever is still terminating when the controller goes stays so.
            for kind in _FINALIZED if self.context.settings.wait or self.removal.kueue else ():
                refs = [change.ref for change in group if change.ref.kind == kind]
                if refs:
                    what = f"{count(len(refs), kind)} to be deleted"
                    self.stage.wait_for_objects("gone", what, self.comparer.kinds[kind], refs)

    def _relabelling(self, marks: Marks) -> Change:
        edits = {"labels": dict(marks.labels), "annotations": dict(marks.annotations)}
        write = {"op": "mark", "path": self.comparer.path(marks.ref), **edits}
        return Change("update", marks.ref, None, {"labels": edits["labels"]}, write)
