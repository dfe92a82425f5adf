"""Lets the module `gpu_node_info` default to the pools of the inventory."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._action import ClusterAction


class ActionModule(ClusterAction):
    def act(self, args: dict[str, Any]) -> dict[str, Any]:
        names = [
            f"gpufleet_{option}"
            for option in ("pools", "exclude_nodes", "capacity", "accelerators")
            if option not in args
        ]
        inherited = {name.removeprefix("gpufleet_"): value for name, value in self.variables(names).items()}
        return super().act({**inherited, **args})
