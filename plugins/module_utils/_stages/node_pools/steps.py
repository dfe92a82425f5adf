"""The order in which nodes, and the policy for new ones, are written."""

from __future__ import annotations

from ..._engine.changes import Steps
from ..._engine.comparison import Comparison
from ..._engine.desired import Desired
from ..._engine.ordering import delete_in_order, write_in_order


def node_pool_steps(comparison: Comparison, facts: object, desired: Desired) -> Steps:
    steps = Steps()
    # The policy for new nodes goes first, or its old form would label a node again that leaves its pool.
    write_in_order(steps, comparison.comparer, comparison.comparer.objects(desired.objects))
    delete_in_order(steps, comparison.comparer, desired.pruned, wait=False)
    steps.write(comparison.node_moves.early)
    return steps
