"""Makes a relative `dest` start from the working directory, not from the folder of an installed playbook."""

from __future__ import annotations

import os
from typing import Any

from ..plugin_utils._action import ClusterAction


class ActionModule(ClusterAction):
    def act(self, args: dict[str, Any]) -> dict[str, Any]:
        if self._is_local and isinstance(args.get("dest"), str):
            args["dest"] = os.path.abspath(os.path.expanduser(args["dest"]))
        return super().act(args)
