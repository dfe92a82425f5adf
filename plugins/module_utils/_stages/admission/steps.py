"""The order in which policies are written: a namespace is selected only once what selects it is in force."""

from __future__ import annotations

from collections.abc import Callable

from ..._engine.changes import Stage, in_order
from ..._engine.comparer import Comparer
from ..._engine.policy import BINDING, POLICY
from ..._kube.objects import Obj, Ref, stamped
from ..._run.planning import Plan
from ..kai.stray_work import warn_of_stray_kai_work
from .sentinel import SENTINEL, answer, next_revision, probe, revision_of, sentinel
from .unqueued import warn_of_unqueued

_ORDER = ((POLICY,), ("*",))


def admission_stage(plan: Plan, comparer: Comparer, read: Callable[[str], list[Obj]]) -> Stage:
    stage, desired = Stage(), plan.desired["admission"]
    wanted = {Ref.of(obj): obj for obj in desired.objects}
    changes = comparer.objects(desired.objects)
    for group in in_order((change for change in changes if change.ref.name != SENTINEL), _ORDER):
        stage.write(group)
    if changes:
        revision = next_revision(revision_of(wanted[Ref(BINDING, "", SENTINEL)]))
        stage.write(comparer.objects(stamped(obj, "admission") for obj in sentinel(revision)))
        if plan.context.settings.wait:
            stage.wait("in_force", "the policies to be in force", probe=probe(revision), answer=answer(revision))
    stage.write(comparer.marks([*desired.marks, *desired.releases]))
    for group in reversed(in_order(map(comparer.deleting, plan.pruned["admission"]), _ORDER)):
        stage.write(group)
    warn_of_unqueued(plan.context, desired.marks, read)
    warn_of_stray_kai_work(plan.context, desired.marks, read)
    return stage
