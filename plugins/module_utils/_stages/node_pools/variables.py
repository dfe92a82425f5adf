"""The variables of the stage `node_pools`."""

from __future__ import annotations

from dataclasses import dataclass

from ..._inventory.fields import Boolean, Option


@dataclass(frozen=True)
class NodePoolSettings:
    label_new_nodes: bool = False


NODE_POOL_VARIABLES = {
    "label_new_nodes": Option(Boolean(), "Have the API server put a new node into its pool, without waiting for a run.")
}
