"""The order in which queues are made, replaced and removed, so that nothing hangs and no job is disturbed."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from ..._engine.changes import Stage, in_order
from ..._engine.comparer import Comparer
from ..._engine.desired import overlaid
from ..._engine.guards import Vacating, busy_message, evictions
from ..._inventory.problems import count, some
from ..._kube.kueue_api import flavor_names, is_stopped
from ..._kube.names import MANAGED_BY, MANAGED_BY_LABEL, STAGE_LABEL
from ..._kube.objects import Obj, Ref, dig, labels_of, new_object, with_metadata
from ..._kube.readiness import not_active
from ..._model.workloads import Work
from ..._run.planning import Plan
from ..install.steps import replace_first
from ..node_pools.node_moves import NodeChanges

_QUEUES = ("ClusterQueue", "LocalQueue")
_CREATION = (
    ("Namespace", "Topology", "WorkloadPriorityClass", "ClusterRole"),
    ("ResourceFlavor",),
    ("Cohort", "ClusterQueue"),
    ("*",),
    # The record of pool sizes comes last, so that an interrupted run is measured against the same past.
    ("ConfigMap",),
)
_DELETION = (("LocalQueue",), ("ClusterQueue",), ("*",), ("ResourceFlavor",), ("Topology",))
# Kueue holds these back with a finalizer while anything uses them.
_FINALIZED = ("ClusterQueue", "ResourceFlavor", "Topology")


class QueuesStage:
    def __init__(self, plan: Plan, comparer: Comparer, read_work: Callable[[], list[Work]]) -> None:
        self.context, self.comparer, self.read_work = plan.context, comparer, read_work
        self.desired, self.pruned, self.after = plan.desired["queues"], plan.pruned["queues"], plan.after
        self.live, self.stage = comparer.live, Stage()
        self.wanted = {Ref.of(obj): obj for obj in self.desired.objects}
        self.changes = {change.ref: change for change in comparer.objects(self.desired.objects)}

    def build(self, moves: NodeChanges) -> Stage:
        self.stage.write(self.comparer.marks(self.desired.marks))
        self._clear_for_replacement()
        for group in in_order(self.changes.values(), _CREATION):
            self.stage.write(group)
        self._prune(moves.emptied)
        self.stage.write(moves.late)
        self.stage.write(self.comparer.marks(self.desired.releases))
        self._wait_until_active()
        return self.stage

    def _clear_for_replacement(self) -> None:
        replaced = {ref for ref, change in self.changes.items() if change.action == "replace"}
        topologies = {ref.name for ref in replaced if ref.kind == "Topology"}
        for flavor in self.live.of("ResourceFlavor"):
            if (topology := dig(flavor, "spec", "topologyName")) in topologies and self._can_free(flavor, topology):
                replaced.add(Ref.of(flavor))
                self._apply_again(Ref.of(flavor), "replace")
        flavors = {ref.name for ref in replaced if ref.kind == "ResourceFlavor"}
        users = [
            queue
            for queue in self.live.of("ClusterQueue")
            if Ref.of(queue) not in replaced
            and any(self._can_free(queue, name) for name in flavor_names(queue) & flavors)
        ]
        self._vacate(replaced, [_without_flavors(queue, flavors) for queue in users])
        for queue in users:
            self._apply_again(Ref.of(queue), "update")
        for kinds in _DELETION:
            named = {kind for group in _DELETION for kind in group}
            refs = [ref for ref in sorted(replaced) if ref.kind in kinds or ("*" in kinds and ref.kind not in named)]
            replace_first(self.stage, self.comparer, refs)

    def _can_free(self, user: Obj, name: str) -> bool:
        ref = Ref.of(user)
        if ref in self.wanted or ref not in self.after:
            return True
        cause = f"uses '{name}', which must be replaced and would hang in Terminating. Remove that use first."
        self.context.problems.error(f"{ref} (not in the inventory)", cause)
        return False

    def _apply_again(self, ref: Ref, action: str) -> None:
        if ref in self.changes and action == "replace":
            self.changes[ref].action = action
        elif ref in self.wanted and ref not in self.changes:
            self.changes[ref] = self.comparer.applying(action, self.wanted[ref], self.wanted[ref])

    def _prune(self, emptied: set[str]) -> None:
        """A flavor that loses every node is as gone to its jobs as one that is deleted."""
        pruned = [obj for obj in self.pruned if not self._is_account_in_use(Ref.of(obj))]
        self._vacate({*map(Ref.of, pruned), *(Ref("ResourceFlavor", "", name) for name in emptied)}, [])
        for group in in_order(map(self.comparer.deleting, pruned), _DELETION):
            self.stage.write(group)
            if group and (kind := group[0].ref.kind) in _FINALIZED and self.context.settings.wait:
                what = f"{count(len(group), kind)} to be deleted"
                self.stage.wait_for_objects("gone", what, self.comparer.kinds[kind], (c.ref for c in group))

    def _is_account_in_use(self, ref: Ref) -> bool:
        """It loses its rights at once, but a job cannot make pods without it."""
        if ref.kind != "ServiceAccount":
            return False
        jobs = [
            item.job
            for item in self.read_work()
            if item.namespace == ref.namespace
            and ref.name in item.service_accounts
            and Ref("LocalQueue", item.namespace, item.local_queue) in self.after
        ]
        if jobs:
            self.context.problems.warn(f"{ref} is no longer a member, but stays while jobs run as it: {some(jobs)}.")
        return bool(jobs)

    def _vacate(self, refs: set[Ref], detached: list[Obj]) -> None:
        """See that objects about to be deleted hold no work, evicting it if that is allowed."""
        cluster_queues = {ref.name for ref in refs if ref.kind == "ClusterQueue"}
        local_queues = [
            f"{queue['metadata']['namespace']}/{queue['metadata']['name']}"
            for queue in self.live.of("LocalQueue")
            # One that was moved to another ClusterQueue has been dealt with as a replacement.
            if Ref.of(queue) in refs
            or (dig(queue, "spec", "clusterQueue") in cluster_queues and Ref.of(queue) not in self.changes)
        ]
        vacating = Vacating(sorted(cluster_queues), local_queues, [r.name for r in refs if r.kind == "ResourceFlavor"])
        if not vacating:
            return
        held, workloads = vacating.holding(self.read_work()), self.comparer.kinds["Workload"]
        if not self.context.allows("drain"):
            for holder, work in held.items():
                self.context.problems.error(holder, busy_message(work))
            # Work may have arrived since the plan was made.
            vacating.wait(self.stage, "idle", "the queues and flavors that go to prove empty", workloads)
            self._apply_interim(detached)
            return
        if self.context.settings.require_plan:
            known = [item.job for work in held.values() for item in work]
            vacating.wait(self.stage, "idle", "the queues to hold only the approved jobs", workloads, known=known)
        queues = [live for ref in sorted(refs) if ref.kind in _QUEUES and (live := self.live.get(ref))]
        self._apply_interim([*detached, *(_with_spec(queue, stopPolicy="HoldAndDrain") for queue in queues)])
        vacating.wait(self.stage, "drained", "the evicted jobs to stop", workloads)
        shown = {change.ref for change in self.stage.changes}
        self.stage.changes += [change for change in evictions(held, waiting_too=True) if change.ref not in shown]

    def _apply_interim(self, objects: Iterable[Obj]) -> None:
        self.stage.write((self.comparer.applying("update", obj) for obj in objects), shown=False)

    def _wait_until_active(self) -> None:
        def stopped(ref: Ref) -> bool:
            kept = ref not in self.changes or dig(self.changes[ref].before, "spec", "stopPolicy") is None
            live = self.live.get(ref) if kept else None
            return is_stopped(self.wanted.get(ref, {})) or bool(live and is_stopped(live))

        too_large = {
            ref.name
            for ref, obj in self.wanted.items()
            if ref.kind == "ClusterQueue" and self.comparer.api.outgrows_local_queue_status(obj)
        }
        if too_large:
            self.context.problems.warn(
                f"The queues {some(sorted(too_large))} have more flavors or resources than this Kueue release can show "
                "in a LocalQueue's status. They admit jobs, but their LocalQueues will show no state or usage."
            )
        for kind in _QUEUES:
            pending = []
            for ref, obj in self.wanted.items():
                target = dig(obj, "spec", "clusterQueue") or ""
                if ref.kind != kind or target in too_large or stopped(Ref("ClusterQueue", "", target)):
                    continue
                if stopped(ref):
                    self.context.problems.warn(f"{ref} has a stopPolicy, so it admits nothing.")
                elif ref in self.changes or not_active(self.live.get(ref) or obj):
                    pending.append(ref)
            if self.context.settings.wait:
                what = f"{count(len(pending), kind)} to be Active"
                self.stage.wait_for_objects("active", what, self.comparer.kinds[kind], pending)


def _with_spec(live: Obj, **fields: object) -> Obj:
    """A live object as we would apply it for a while. The next apply takes back whatever this one adds."""
    ref = Ref.of(live)
    labels = {key: value for key, value in labels_of(live).items() if key.startswith("gpufleet/")}
    obj = new_object(ref.kind, ref.name, ref.namespace, spec=overlaid(live["spec"], fields))
    return with_metadata(obj, "labels", {**labels, MANAGED_BY_LABEL: MANAGED_BY, STAGE_LABEL: "queues"})


def _without_flavors(queue: Obj, flavors: set[str]) -> Obj:
    groups = [
        {**group, "flavors": kept}
        for group in queue["spec"]["resourceGroups"]
        if (kept := [flavor for flavor in group["flavors"] if flavor["name"] not in flavors])
    ]
    # Kueue refuses a check on a flavor that the queue lacks, and a rule without flavors would cover them all.
    rules = [
        {**rule, "onFlavors": left} if left else rule
        for rule in dig(queue, "spec", "admissionChecksStrategy", "admissionChecks") or []
        if (left := [name for name in rule.get("onFlavors") or [] if name not in flavors]) or not rule.get("onFlavors")
    ]
    return _with_spec(
        queue, resourceGroups=groups, admissionChecksStrategy={"admissionChecks": rules} if rules else None
    )
