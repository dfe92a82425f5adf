"""Writes to the nodes, after the guards that other stages have for them."""

from __future__ import annotations

from ..._engine.changes import Steps
from ..._engine.desired import Desired
from ..._engine.plan import Comparison


def node_pool_steps(comparison: Comparison, facts: None, desired: Desired) -> Steps:
    steps = Steps()
    for definition in comparison.context.definitions:
        definition.guard_nodes(comparison, steps)
    steps.write(comparison.node_moves.early)
    return steps
