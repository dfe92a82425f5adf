"""Turns a plan into each stage's steps, with the rules and guards that span several stages."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .._engine.changes import Steps
from .._engine.comparison import Comparison
from .._engine.stage import Stages
from .._guards.adopt import adoptions
from .._guards.jobs_at_risk import jobs_at_risk
from .._guards.pinned_work import pinned_work
from .._guards.replace import replacements
from .._guards.unqueued_work import unqueued_work
from .._kube.objects import Obj
from .._stages.admission.plan import fresh_limits
from .._stages.kai.guards import guard_shard_nodes
from .._stages.node_pools.node_moves import node_moves
from .write_checks import check_by_dry_run, check_sizes


def compare(
    comparison: Comparison, facts: Mapping[str, Any], running: Stages, uninstalling: bool
) -> tuple[dict[str, Steps], list[Obj]]:
    """Return each stage's steps with their risks, and the running jobs that they expose to eviction."""
    plan, problems, exposed = comparison.plan, comparison.context.problems, list[Obj]()
    if nodes := plan.desired.get("node_pools"):
        comparison = replace(comparison, node_moves=node_moves(comparison, nodes.patches))
    steps = {each.name: each.steps(comparison, facts.get(each.name), plan.desired[each.name]) for each in running}
    if not uninstalling:
        if nodes:
            steps["node_pools"] = guard_shard_nodes(comparison) + steps["node_pools"]
        makers = [each.name for each in running if each.makes_queues and each.name in plan.active_stages]
        if makers and "admission" not in steps:
            # The policies hold each queue's limits, which must not go stale.
            steps[makers[-1]].write(comparison.comparer.patches(fresh_limits(plan.context, plan.after)))
        if stage := next((name for name in ("queues", "install") if name in steps), None):
            steps[stage] += unqueued_work(comparison)
        if guarded := next((name for name in ("queues", "install", "node_pools") if name in steps), None):
            exposed, guard = jobs_at_risk(comparison, [change for each in steps.values() for change in each.changes])
            steps[guarded] += guard
        if "queues" in steps:
            steps["queues"].risks += pinned_work(comparison)
    for name, own in steps.items():
        own.risks += [
            *adoptions(name, plan.desired[name].objects, comparison.comparer.live),
            *replacements(own.changes),
        ]
        check_sizes(own.changes, problems)
        check_by_dry_run(comparison.client, plan.desired[name].dry_run, own.changes, problems)
    return steps, exposed
