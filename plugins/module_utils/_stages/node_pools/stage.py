"""The stage `node_pools`: the labels and taints that make nodes members of their pools."""

from __future__ import annotations

from ..._engine.changes import Steps
from ..._engine.comparison import Comparison
from ..._engine.desired import Desired
from ..._engine.ordering import delete_in_order, write_in_order
from ..._engine.stage import StageDefinition
from ..._inventory.variables import POOLING
from .plan import NODE_POOL_VARIABLES, NodePoolSettings, plan_node_pools, plan_node_removal, read_node_pools


def node_pool_steps(comparison: Comparison, facts: object, desired: Desired) -> Steps:
    steps = Steps()
    # The policy for new nodes goes first, or its old form would label a node again that leaves its pool.
    write_in_order(steps, comparison.comparer, comparison.comparer.objects(desired.objects))
    delete_in_order(steps, comparison.comparer, desired.pruned, wait=False)
    steps.write(comparison.node_moves.early)
    return steps


NODE_POOLS = StageDefinition(
    name="node_pools",
    variables=NODE_POOL_VARIABLES,
    settings=NodePoolSettings,
    shared_variables=POOLING,
    read=read_node_pools,
    plan=plan_node_pools,
    steps=node_pool_steps,
    plan_removal=plan_node_removal,
)
