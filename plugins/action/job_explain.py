"""Lets the module `job_explain` default to the host's variables."""

from __future__ import annotations

from typing import Any

from ..module_utils._insight.explain.inquiry import OPTIONS
from ..module_utils._kube.packing import pack
from ..plugin_utils._inquiry_action import InquiryAction


class ActionModule(InquiryAction):
    def act(self, args: dict[str, Any]) -> dict[str, Any]:
        fleet = {"_workers": pack(self.worker_connections()), "_is_worker": bool(self.managers)}
        pooling = pack(self.variables(f"gpufleet_{name}" for name in ("pools", "exclude_nodes", "accelerators")))
        return super().act({**self.with_defaults(args, OPTIONS, "gpufleet_explain_"), **fleet, "_pooling": pooling})
