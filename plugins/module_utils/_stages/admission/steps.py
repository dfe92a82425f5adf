"""The order in which policies are written: a namespace gets its mode label only once they are in force."""

from __future__ import annotations

from ..._engine.changes import Steps
from ..._engine.comparison import Comparison
from ..._engine.ordering import delete_in_order, write_in_order
from ..._kube.objects import Ref, with_stage_labels
from ..._policy.validating import BINDING
from ..kai.stray_work import warn_of_stray_kai_work
from .in_force import WaitUntilInForce
from .plan import AdmissionPlan
from .refused_work import refused_work
from .rule_warnings import warn_of_cron_jobs
from .sentinel import SENTINEL, answer, next_revision, probe, revision_of, sentinel


def admission_steps(comparison: Comparison, facts: object, desired: AdmissionPlan) -> Steps:
    steps, comparer = Steps(), comparison.comparer
    changes = comparer.objects(desired.objects)
    write_in_order(steps, comparer, (change for change in changes if change.ref.name != SENTINEL))
    if changes:
        revision = next_revision(revision_of(comparison.plan.after.get(Ref(BINDING, "", SENTINEL))))
        probes = sentinel(revision, desired.mutating)
        steps.write(comparer.objects(with_stage_labels(obj, "admission") for obj in probes))
        if comparison.context.settings.wait:
            awaited = "the policies to be in force"
            steps.add(WaitUntilInForce(awaited, probe(revision), answer(revision), bool(desired.mutating)))
    steps.write(comparer.patches([*desired.patches, *desired.unmanage]))
    delete_in_order(steps, comparer, desired.pruned, wait=False)
    steps.risks += refused_work(comparison, desired)
    warn_of_cron_jobs(comparison, desired.patches)
    warn_of_stray_kai_work(comparison, desired.patches)
    return steps
