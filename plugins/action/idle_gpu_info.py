"""Gives the module `idle_gpu_info` the host's variables, so that tasks need not pass secrets."""

from __future__ import annotations

from typing import Any

from ..module_utils._idle.options import VARIABLE_OF
from ..plugin_utils._inquiry_action import InquiryAction


class ActionModule(InquiryAction):
    def act(self, args: dict[str, Any]) -> dict[str, Any]:
        for prefix in ("gpufleet_idle_", "gpufleet_prometheus_"):
            args = self.with_defaults(args, {o: v for o, v in VARIABLE_OF.items() if v.startswith(prefix)}, prefix)
        if self._is_local and isinstance(path := args.get("prometheus_ca_cert"), str) and path.strip():
            args["prometheus_ca_cert"] = self._find(path.strip())
        return super().act(args)
