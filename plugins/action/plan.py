"""Gives the module `plan` the host's variables, keeps its result for `apply`, and writes the plan's files."""

from __future__ import annotations

from typing import Any

from ..module_utils._inventory.fields import Text
from ..module_utils._inventory.problems import Problems
from ..module_utils._kube.failure import Failure
from ..plugin_utils._plan_file import VARIABLE, plan_paths, write_plan
from ..plugin_utils._saved_plan import PlanningAction


class ActionModule(PlanningAction):
    def act(self, args: dict[str, Any]) -> dict[str, Any]:
        # The module reports a value that is no text.
        if not (given := Text().read(self.variables([VARIABLE]).get(VARIABLE), VARIABLE, Problems())):
            return self.plan(args)
        paths = plan_paths(given, self.host, len(self._clusters) > 1)
        try:
            result = self.plan(args)
        except Failure as failure:
            write_plan(paths, self.host, {}, str(failure))
            raise
        refusal = self.document.get("refusal", result.get("msg")) if result.get("failed") else None
        write_plan(paths, self.host, self.document, refusal)
        return result
