"""The order in which queues are made, replaced and removed, so that nothing hangs and no job is disturbed."""

from __future__ import annotations

from collections.abc import Iterable

from ..._engine.changes import Action, Change, Steps
from ..._engine.comparison import Comparison
from ..._engine.desired import Desired
from ..._engine.ordering import delete_in_order, delete_replaced, in_order, replaced
from ..._guards.drain import QUEUE_KINDS, Drain, with_spec
from ..._guards.vacating import Vacating
from ..._inventory.problems import Risk
from ..._inventory.wording import count, join_truncated
from ..._kube.kueue_api import is_held_for_restart, is_stopped
from ..._kube.names import BUDGET_ANNOTATION, PAUSED_ANNOTATION, USER_QUEUE_PREFIX
from ..._kube.objects import Obj, Objects, Ref, annotations_of, dig, labels_of, with_stage_labels
from ..._kube.readiness import not_active
from ..._model.pool_record import RECORD
from ..._model.quota_tree import QuotaNode, QuotaTree
from ..._model.references import held_objects
from ..._multikueue.steps import guard_change_of_role, issue_tokens, recall_jobs, stop_copies, wait_until_connected
from .flavors import gets_first_node
from .pausing import drain_paused
from .placement import moving_flavors
from .quota_order import first_lowered
from .recounting import recount_overbooked
from .renaming import moves_with_its_team
from .reshaping import Reshaping
from .stranded import warn_of_stranded


def queue_steps(comparison: Comparison, facts: object, desired: Desired) -> Steps:
    return _QueueSteps(comparison, desired).build()


class _QueueSteps:
    def __init__(self, comparison: Comparison, desired: Desired) -> None:
        self.comparison, self.context, self.comparer = comparison, comparison.context, comparison.comparer
        self.desired, self.after, self.live = desired, comparison.plan.after, comparison.comparer.live
        self.wanted = {Ref.of(obj): obj for obj in desired.objects}
        self.changes = {change.ref: change for change in self.comparer.objects(desired.objects)}
        self.losses = moving_flavors(self.live, self.wanted)
        self.steps = Steps()
        # The queues that are applied in a temporary form, or deleted, before the others are written.
        self.cleared: set[Ref] = set()
        # Queues and cohorts with the quota that they have meanwhile.
        self.lowered = Objects()
        self.reshaping = Reshaping(comparison, self.changes)
        self.held = set(map(Ref.of, self.reshaping.held))

    def build(self) -> Steps:
        moves = self.comparison.node_moves
        self.steps.write(self.comparer.patches(self.desired.patches))
        guard_change_of_role(self.comparison)
        self._spare_consent_for_unused_flavors()
        self._empty_moving_flavors()
        self._clear_for_replacement()
        drain_paused(self.steps, self.comparison, self.changes.values(), self.wanted)
        self.reshaping.begin(self.steps)
        written = self._lower_quotas()
        others = (change for ref, change in self.changes.items() if ref != RECORD and ref not in written)
        for group in in_order(self.comparer, others, lambda change: change.ref):
            for level in self._parents_first(group):
                self.steps.write(level)
        self.reshaping.end(self.steps)
        recount_overbooked(self.steps, self.comparison)
        # The record of pool sizes comes last, so that an interrupted run is repeated against the old sizes.
        self.steps.write(filter(None, [self.changes.get(RECORD)]))
        issue_tokens(self.steps, self.comparison)
        recall_jobs(self.steps, self.comparison, self.desired.pruned)
        self._prune(moves.emptied)
        stop_copies(self.steps, self.comparison, self.desired.pruned)
        self.steps.write(moves.late)
        self.steps.write(self.comparer.patches(self.desired.unmanage))
        wait_until_connected(self.steps, self.comparison)
        self._wait_until_active()
        return self.steps

    def _parents_first(self, group: list[Change]) -> list[list[Change]]:
        """Split cohorts by their level, so that swapping a parent and its child never makes a cycle."""
        if group[0].ref.kind != "Cohort":
            return [group]
        tree = QuotaTree(QuotaNode(Ref.of(obj).name, dig(obj, "spec", "parentName")) for obj in self.after.of("Cohort"))
        return [[self.changes[ref] for ref in level] for level in tree.by_level(change.ref for change in group)]

    def _spare_consent_for_unused_flavors(self) -> None:
        """Let a pool's first node bring its labels and taints to the flavor, on which nothing can have run."""
        for flavor in self.live.of("ResourceFlavor"):
            if (wanted := self.wanted.get(Ref.of(flavor))) and gets_first_node(flavor, wanted):
                self._needs_no_consent(Ref.of(flavor))

    def _clear_for_replacement(self) -> None:
        """Delete the objects that are replaced, after removing them from the objects that refer to them."""
        going = set(replaced(self.changes.values()))
        for flavor in self._users("ResourceFlavor", going):
            going.add(Ref.of(flavor))
            self._apply_again(Ref.of(flavor), "replace")
        flavors = {ref for ref in going if ref.kind == "ResourceFlavor"}
        users = [queue for queue in self._users("ClusterQueue", flavors) if Ref.of(queue) not in going]
        names = {ref.name for ref in flavors}
        self.steps.risks += self._vacate(
            going - self._renamed(going),
            [_without_flavors(q, names | self.losses.get(Ref.of(q).name, set())) for q in users],
        )
        for queue in users:
            self._apply_again(Ref.of(queue), "update")
        for group in reversed(in_order(self.comparer, going, lambda ref: ref)):
            delete_replaced(self.steps, self.comparer, group)

    def _renamed(self, replaced_refs: set[Ref]) -> set[Ref]:
        """Return the LocalQueues that follow their team to its new name. That disturbs no job, and needs no consent."""
        settings = self.context.settings
        moving = {
            ref for ref in replaced_refs if moves_with_its_team(settings, self.live.get(ref), self.wanted.get(ref))
        }
        for ref in moving:
            self._needs_no_consent(ref)
        return moving

    def _needs_no_consent(self, ref: Ref) -> None:
        if ref in self.changes:
            self.changes[ref].immutable_fields = ()

    def _lower_quotas(self) -> set[Ref]:
        """Take quota away before it is given to others, and return the objects whose change is then complete."""
        refs = {*self.changes, *map(Ref.of, self.desired.pruned)}
        lowered = {
            ref: groups for ref, groups in first_lowered(refs, self.live, self.after).items() if ref not in self.cleared
        }
        final = sorted(ref for ref, groups in lowered.items() if groups is None)
        self.lowered = Objects(
            _with_spec(live, resourceGroups=groups)
            for ref, groups in sorted(lowered.items())
            if groups and (live := self.live.get(ref))
        )
        # The live stopPolicy would undo the hold.
        meanwhile = (_with_spec(obj, stopPolicy=None) if Ref.of(obj) in self.held else obj for obj in self.lowered)
        self.steps.write((self.comparer.applying("update", obj) for obj in meanwhile), shown=False)
        self.steps.write(self.changes[ref] for ref in final)
        return set(final)

    def _empty_moving_flavors(self) -> None:
        """Ensure that no job runs on a flavor that goes from one queue of a team to its other.

        Kueue would count such a job as borrowing, and so evict it for the first job of the flavor's new queue.
        """
        if not (losses := self.losses):
            return
        moving = set[str]().union(*losses.values())
        losing = [queue for queue in self.live.of("ClusterQueue") if Ref.of(queue).name in losses]
        flavors = {Ref("ResourceFlavor", "", name) for name in moving}
        if self._vacate(flavors, [_without_flavors(queue, moving) for queue in losing], only_in=sorted(losses)):
            work = self.comparison.work
            jobs = sorted(str(w.job) for w in work if w.cluster_queue in losses and w.flavors & moving)
            cause = (
                f"moves {join_truncated(sorted(moving))} to each team's other queue, but {count(len(jobs), 'job')} "
                f"would stay behind: {join_truncated(jobs, 10)}. Wait for them, or add `drain` to gpufleet_allow. "
                "An evicted job that selects such a pool then waits until its label names the other queue."
            )
            self.steps.risks.append(Risk("drain", "gpufleet_placement", cause))

    def _users(self, kind: str, going: set[Ref]) -> list[Obj]:
        """Return the live objects of a kind that hold one of `going`, and that this run may change."""
        if not going:
            return []
        return [
            obj
            for obj in self.live.of(kind)
            if any(ref in going and self._can_free(obj, ref.name) for ref in held_objects(obj))
        ]

    def _can_free(self, user: Obj, name: str) -> bool:
        ref = Ref.of(user)
        if ref in self.wanted or ref not in self.after:
            return True
        cause = f"uses '{name}', which must be replaced and would hang in Terminating. Remove that use first."
        self.context.problems.error(f"{ref} (not in the inventory)", cause)
        return False

    def _apply_again(self, ref: Ref, action: Action) -> None:
        if ref in self.changes and action == "replace":
            self.changes[ref].action = action
        elif ref in self.wanted and ref not in self.changes:
            self.changes[ref] = self.comparer.applying(action, self.wanted[ref], self.wanted[ref])

    def _prune(self, emptied: Iterable[str]) -> None:
        """Delete what is no longer wanted. A flavor that loses every node is emptied like one that is deleted."""
        pruned = [
            obj
            for obj in self.desired.pruned
            if not (self._is_account_in_use(Ref.of(obj)) or self._is_users_queue_in_use(obj))
        ]
        going = {*map(Ref.of, pruned), *(Ref("ResourceFlavor", "", name) for name in emptied)}
        self.steps.risks += self._vacate(going, [])
        delete_in_order(self.steps, self.comparer, pruned, self.context.settings.wait)

    def _is_users_queue_in_use(self, obj: Obj) -> bool:
        """Tell whether this is the LocalQueue of a user who no longer takes turns, but still has jobs in it."""
        ref, target = Ref.of(obj), Ref("ClusterQueue", "", dig(obj, "spec", "clusterQueue") or "")
        if ref.kind != "LocalQueue" or not ref.name.startswith(USER_QUEUE_PREFIX) or target not in self.after:
            return False
        jobs = [str(item.job) for item in self.comparison.work if (item.ref.namespace, item.local_queue) == ref[1:]]
        if jobs:
            self.context.problems.warn(f"{ref} takes no new work, but stays until these end: {join_truncated(jobs)}.")
        return bool(jobs)

    def _is_account_in_use(self, ref: Ref) -> bool:
        """Tell whether jobs still run as this ServiceAccount. It loses its rights, but they need it to create pods."""
        if ref.kind != "ServiceAccount":
            return False
        jobs = [
            str(item.job)
            for item in self.comparison.work
            if item.ref.namespace == ref.namespace
            and any(pod_set.service_account == ref.name for pod_set in item.pod_sets)
            and Ref("LocalQueue", ref.namespace, item.local_queue) in self.after
        ]
        if jobs:
            self.context.problems.warn(
                f"{ref} is no longer a member, but stays while jobs run as it: {join_truncated(jobs)}."
            )
        return bool(jobs)

    def _vacate(self, refs: set[Ref], detached: list[Obj], only_in: list[str] | None = None) -> list[Risk]:
        """Add the steps that empty the objects which are about to be deleted, and return the risk to their jobs."""
        # A LocalQueue that moves to another ClusterQueue is handled as a replacement.
        unchanged = [queue for queue in self.live.of("LocalQueue") if Ref.of(queue) not in self.changes]
        if not (vacating := Vacating.of(refs, unchanged)):
            return []
        vacating.flavors_leave = only_in
        self.cleared |= {*refs, *map(Ref.of, detached)}
        queues = [
            self.lowered.get(ref) or live
            for ref in sorted(refs)
            if ref.kind in QUEUE_KINDS and (live := self.live.get(ref))
        ]
        allowed, only_planned = "drain" in self.context.settings.allow, self.context.settings.require_plan
        drain = Drain(self.steps, self.comparer, allowed, only_planned, lists_waiting=True)
        held = vacating.holding(self.comparison.work)
        if any(ref.kind == "ClusterQueue" and change.action == "create" for ref, change in self.changes.items()):
            drain.hint = "If a team has a new name, give it `renamed_from` instead."
        warn_of_stranded((item for work in held.values() for item in work), self.after, self.context.problems)
        return drain.vacate(vacating, held, map(stopped_queue, queues), detached)

    def _wait_until_active(self) -> None:
        def stopped(ref: Ref) -> bool:
            kept = ref not in self.changes or dig(self.changes[ref].before, "spec", "stopPolicy") is None
            live = self.live.get(ref) if kept else None
            is_released = bool(live and is_held_for_restart(live))
            return is_stopped(self.wanted.get(ref, {})) or bool(live and is_stopped(live) and not is_released)

        too_large = {
            ref.name
            for ref, obj in self.wanted.items()
            if ref.kind == "ClusterQueue" and self.comparer.api.outgrows_local_queue_status(obj)
        }
        if too_large:
            self.context.problems.warn(
                f"The queues {join_truncated(sorted(too_large))} have more flavors or resources than this Kueue "
                "release can show in a LocalQueue's status. They admit jobs, but their LocalQueues will show no "
                "state or usage."
            )
        for kind in QUEUE_KINDS:
            pending = []
            for ref, obj in self.wanted.items():
                target = dig(obj, "spec", "clusterQueue") or ""
                if ref.kind != kind or target in too_large or stopped(Ref("ClusterQueue", "", target)):
                    continue
                if is_stopped(obj) and annotations_of(obj).keys() & {BUDGET_ANNOTATION, PAUSED_ANNOTATION}:
                    continue
                if stopped(ref):
                    self.context.problems.warn(f"{ref} has a stopPolicy, so it admits nothing.")
                elif ref in self.changes or ref in self.held or not_active(self.live.get(ref) or obj):
                    pending.append(ref)
            if self.context.settings.wait:
                what = f"{count(len(pending), kind)} to be Active"
                self.steps.wait_until_ready(what, self.comparer.kinds[kind], pending)


def stopped_queue(live: Obj) -> Obj:
    return _with_spec(live, stopPolicy="HoldAndDrain")


def _with_spec(live: Obj, **fields: object) -> Obj:
    labels = {key: value for key, value in labels_of(live).items() if key.startswith("gpufleet/")}
    return with_stage_labels(with_spec(live, {"labels": labels}, **fields), "queues")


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
