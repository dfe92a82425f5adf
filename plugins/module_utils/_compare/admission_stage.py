"""The order in which policies are written."""

from __future__ import annotations

from .._plan.plan import Plan
from .changes import Stage, in_order
from .comparer import Comparer

_ORDER = (("ValidatingAdmissionPolicy",), ("*",))


def admission_stage(plan: Plan, comparer: Comparer) -> Stage:
    stage, desired = Stage(), plan.desired["admission"]
    for group in in_order(comparer.objects(desired.objects), _ORDER):
        stage.write(group)
    stage.write(comparer.marks([*desired.marks, *desired.releases]))
    for group in reversed(in_order(map(comparer.deleting, plan.pruned["admission"]), _ORDER)):
        stage.write(group)
    return stage
