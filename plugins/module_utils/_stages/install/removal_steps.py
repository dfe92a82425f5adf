"""The order in which Kueue is removed, so that nothing hangs and an interrupted run can be repeated."""

from __future__ import annotations

from ..._engine.changes import Change, Steps
from ..._engine.comparer import Comparer
from ..._engine.comparison import Comparison
from ..._engine.ordering import delete_in_order
from ..._engine.writes import Patch
from ..._guards.drain import job_change
from ..._guards.vacating import Vacating
from ..._inventory.problems import Risk
from ..._inventory.wording import join_truncated
from ..._kube.objects import Ref
from ..._model.job_kinds import JOB_KINDS
from ..._model.patches import MetadataPatch
from .read import InstallFacts
from .release_workloads import ReleaseWorkloads
from .removal import Removal
from .steps import SERVED_BY_CONTROLLER

# Kueue puts a finalizer on the pods of these, and evicts by deleting them.
_POD_OWNERS = tuple(each.kind for each in JOB_KINDS.values() if each.queueing == "gate")


def kueue_removal_steps(comparison: Comparison, facts: InstallFacts, removal: Removal) -> Steps:
    steps, comparer = Steps(), comparison.comparer
    controllers = [obj for obj in removal.pruned if obj["kind"] == "Deployment"]
    if controllers and (workloads := comparer.kinds.get("Workload")):
        steps.risks += _stranded_work(comparison)
        steps.add(ReleaseWorkloads(workloads))
        steps.changes += [job_change("delete", item, "known to Kueue", "stays, suspended") for item in comparison.work]
    calling = [obj for obj in removal.pruned if obj["kind"] in SERVED_BY_CONTROLLER]
    rest = [obj for obj in removal.pruned if obj["kind"] not in SERVED_BY_CONTROLLER]
    # The controller clears the finalizers of whatever the CRDs still hold, so it goes after them.
    for objects in (calling, removal.crds, rest):
        delete_in_order(steps, comparer, objects, wait=True)
    steps.write(_relabelling(comparer, patch) for patch in removal.kept_crds)
    steps.write(map(comparer.deleting, removal.helm_records))
    return steps


def _stranded_work(comparison: Comparison) -> list[Risk]:
    """Refuse to leave pods with Kueue's finalizer. Return the risk for jobs that are in none of the queues that go."""
    context, work = comparison.context, comparison.work
    if pods := [item for item in work if item.job.kind in _POD_OWNERS]:
        context.problems.error(
            join_truncated(sorted(map(str, pods)), 10),
            "Kueue's finalizer is on these pods, and nothing would remove it later. Delete them, or what owns "
            "them, first.",
        )
    going = [Ref.of(obj) for desired in comparison.plan.desired.values() for obj in desired.pruned]
    vacating = Vacating.of(going, context.cluster.objects.of("LocalQueue"))
    held = vacating.holding(work)
    counted = {item.ref for items in held.values() for item in items}
    others = [item for item in work if item.ref not in counted]
    return [Risk("drain", "Kueue", vacating.busy_message(others))] if others else []


def _relabelling(comparer: Comparer, patch: MetadataPatch) -> Change:
    write = Patch(comparer.path(patch.ref), patch.labels, patch.annotations)
    return Change("update", patch.ref, None, {"labels": dict(patch.labels)}, write)
