"""Gives the module `fleet_report` the host's variables, and writes its files on the controller."""

from __future__ import annotations

from typing import Any

from ..module_utils._insight.report.inquiry import OPTIONS
from ..module_utils._kube.failure import Failure
from ..module_utils._kube.packing import pack
from ..plugin_utils._inquiry_action import InquiryAction
from ..plugin_utils._variables import variable_names

_OF_BUDGETS = ("gpufleet_teams", "gpufleet_accelerators", "gpufleet_now", "gpufleet_prometheus_")
_OF_POLICIES = ("gpufleet_strict_isolation", "gpufleet_allowed_pod_priority_classes", "gpufleet_max_grace_period")


class ActionModule(InquiryAction):
    def act(self, args: dict[str, Any]) -> dict[str, Any]:
        args = self.with_defaults(args, OPTIONS, "gpufleet_report_")
        args["name"] = str(args.get("name") or self.host)
        try:
            names = (n for n in variable_names(self.task_vars) if n.startswith((*_OF_BUDGETS, *_OF_POLICIES)))
            given = {"variables": self.variables(names)}
        except Failure as failure:
            # The rest of the report needs none of these variables.
            given = {"failure": {"msg": str(failure)}}
        hidden = {"_inventory": pack(given), "_workers": pack(self.worker_connections())}
        return self.with_files(super().act({**args, **hidden}), args["name"])
