"""Gives the module `simulate` the host's variables, shows its progress, and writes its files on the controller."""

from __future__ import annotations

from typing import Any

from ..module_utils._inventory.fields import is_structure
from ..module_utils._kube.packing import pack
from ..plugin_utils._inquiry_action import InquiryAction
from ..plugin_utils._progress import showing_progress

_FILES = ("gpufleet_simulate_history", "gpufleet_simulate_nodes", "gpufleet_simulate_against")


class ActionModule(InquiryAction):
    def act(self, args: dict[str, Any]) -> dict[str, Any]:
        name, variables = str(args.get("name") or self.host), self.variables()
        for key in _FILES if self._is_local else ():
            if isinstance(path := variables.get(key), str) and path.strip() and not is_structure(path):
                variables[key] = self._find(path.strip())
        with showing_progress(f"{self.host}: the simulation") as progress:
            args |= {"name": name, "_variables": pack(variables), "_progress": progress if self._is_local else None}
            # With its nodes given, it needs no credentials, and the kubeconfig need not exist.
            is_offline = bool(variables.get("gpufleet_simulate_nodes"))
            result = self.execute("gpufleet.kueue.simulate", args) if is_offline else super().act(args)
        return self.with_files(result, name, "gpufleet_simulate_dest")
