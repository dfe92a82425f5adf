"""Gives the module `uninstall` the host's variables."""

from __future__ import annotations

from typing import Any

from ..module_utils._kube.packing import pack
from ..plugin_utils._action import ClusterAction


class ActionModule(ClusterAction):
    def act(self, args: dict[str, Any]) -> dict[str, Any]:
        return super().act({**args, "_variables": pack(self.variables())})
