"""Gives the module `gpu_usage` the host's variables, and writes its files on the controller."""

from __future__ import annotations

from typing import Any

from ..module_utils._kube.packing import pack
from ..plugin_utils._inquiry_action import InquiryAction


class ActionModule(InquiryAction):
    def act(self, args: dict[str, Any]) -> dict[str, Any]:
        name = str(args.get("name") or self.host)
        variables = self.variables()
        args = {**args, "name": name, "_variables": pack(variables)}
        # Without max_idle, the cluster's credentials need not exist.
        needs_cluster = "max_idle" in str(variables.get("gpufleet_teams"))
        result = super().act(args) if needs_cluster else self.execute("gpufleet.kueue.gpu_usage", args)
        return self.with_files(result, f"{name}-usage")
