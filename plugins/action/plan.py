"""Gives the module `plan` the host's variables, and keeps its result for `apply`."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._saved_plan import PlanningAction


class ActionModule(PlanningAction):
    def act(self, args: dict[str, Any]) -> dict[str, Any]:
        return self.plan(args)
