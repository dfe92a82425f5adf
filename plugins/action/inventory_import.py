"""Finds the files for the module `inventory_import`, and writes its result on the controller."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from ..module_utils._import.destination import file_in, refuse_shadowed_host_vars, save
from ..module_utils._inventory.fields import Boolean, ListOf, Text
from ..module_utils._inventory.problems import Problems
from ..module_utils._kube.failure import Failure
from ..plugin_utils._files import absolute
from ..plugin_utils._inquiry_action import InquiryAction

_FIELDS = {"src": ListOf(Text()), "dest": Text(), "overwrite": Boolean()}


class ActionModule(InquiryAction):
    def act(self, args: dict[str, Any]) -> dict[str, Any]:
        args = self.with_defaults(args, {option: f"gpufleet_import_{option}" for option in _FIELDS}, "gpufleet_import_")
        problems = Problems()
        sources, dest, overwrite = (
            field.read(args.pop(option, None), f"gpufleet_import_{option}", problems)
            for option, field in _FIELDS.items()
        )
        problems.raise_errors()
        path = self._destination(dest) if dest else None
        result = super().act({**args, "src": [self._find(s) if self._is_local else s for s in sources or []]})
        if result.get("failed") or not path:
            return result
        before = save(path, result["content"], bool(overwrite), self._task.check_mode)
        result |= {"dest": str(path), "changed": before is not None}
        if before is not None and self._task.diff:
            result["diff"] = {"before": before, "after": result["content"], "after_header": str(path)}
        return result

    def _destination(self, dest: str) -> Path:
        path, host = absolute(dest), self.host
        if path.is_dir() or dest.endswith(os.sep):
            return file_in(path, host)
        if len(self.task_vars.get("ansible_play_hosts_all") or ()) > 1 and host not in dest:
            raise Failure("gpufleet_import_dest: several clusters would write one file. Give a folder, or use --limit.")
        return refuse_shadowed_host_vars(path, host) if path.parent.name == "host_vars" else path
