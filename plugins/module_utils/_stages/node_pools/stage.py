"""The stage `node_pools`: the labels and taints that make nodes members of their pools."""

from __future__ import annotations

from ..._engine.stage import StageDefinition
from ..._inventory.variables import POOLING
from .plan import plan_node_pools, plan_node_removal, read_node_pools
from .steps import node_pool_steps
from .variables import NODE_POOL_VARIABLES, NodePoolSettings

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
