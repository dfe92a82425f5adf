"""The rules that span several stages."""

from __future__ import annotations

from collections.abc import Mapping

from .._engine.changes import Steps
from .._engine.plan import Comparison
from .._stages.admission.plan import fresh_limits
from .._stages.node_pools.node_moves import node_moves


def defer_node_moves(comparison: Comparison) -> None:
    """Defer the node changes that could disturb admitted jobs to the stage `queues`, if it is in the run."""
    if not (desired := comparison.plan.desired.get("node_pools")):
        return
    moves = comparison.node_moves = node_moves(comparison, desired.patches)
    if "queues" not in comparison.context.stages:
        moves.early, moves.late = [*moves.early, *moves.late], []


def refresh_limits(comparison: Comparison, steps: Mapping[str, Steps]) -> None:
    """Add fresh limits for the policies to the last stage that makes queues, if `admission` is not in the run."""
    plan, context = comparison.plan, comparison.context
    makers = [each.name for each in context.definitions if each.makes_queues and each.name in plan.active_stages]
    if makers and "admission" not in context.stages:
        steps[makers[-1]].write(comparison.comparer.patches(fresh_limits(context, plan.after)))
