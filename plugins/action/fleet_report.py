"""Gives the module `fleet_report` the host's variables, and writes its files on the controller."""

from __future__ import annotations

from typing import Any

from ..module_utils._insight.report.inquiry import OPTIONS
from ..module_utils._kube.failure import Failure
from ..module_utils._kube.packing import pack
from ..plugin_utils._inquiry_action import InquiryAction
from ..plugin_utils._variables import variable_names

_OF_BUDGETS = ("gpufleet_teams", "gpufleet_accelerators", "gpufleet_now", "gpufleet_prometheus_")


class ActionModule(InquiryAction):
    def act(self, args: dict[str, Any]) -> dict[str, Any]:
        args = self.with_defaults(args, OPTIONS, "gpufleet_report_")
        args["name"] = str(args.get("name") or self.host)
        try:
            budgets = {
                "variables": self.variables(n for n in variable_names(self.task_vars) if n.startswith(_OF_BUDGETS))
            }
        except Failure as failure:
            # The rest of the report needs none of these variables.
            budgets = {"failure": {"msg": str(failure)}}
        hidden = {"_budgets": pack(budgets), "_workers": pack(self.worker_connections())}
        return self.with_files(super().act({**args, **hidden}), args["name"])
