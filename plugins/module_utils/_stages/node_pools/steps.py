"""Writes to the nodes, after the guards that other stages have for them."""

from __future__ import annotations

from ..._engine.changes import Steps
from ..._engine.desired import Desired
from ..._engine.ordering import delete_in_order, write_in_order
from ..._engine.plan import Comparison


def node_pool_steps(comparison: Comparison, facts: object, desired: Desired) -> Steps:
    steps = Steps()
    for definition in comparison.context.definitions:
        definition.guard_nodes(comparison, steps)
    # The policy for new nodes goes first, or its old form would label a node again that leaves its pool.
    write_in_order(steps, comparison.comparer, comparison.comparer.objects(desired.objects))
    delete_in_order(steps, comparison.comparer, desired.pruned, wait=False)
    steps.write(comparison.node_moves.early)
    return steps
