"""Applies one stage of the play's plan. A stage with nothing to do costs no module call."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import groupby
from typing import Any

from ansible.utils.display import Display

from ..module_utils._inventory.problems import Failure, suggest
from ..module_utils._inventory.settings import STAGES
from ..module_utils._kube.packing import pack, unpack
from ..plugin_utils._saved_plan import PlanningAction

display = Display()
# Every run reads all of Helm's records, and each holds the whole chart.
_HELM_HISTORY = 3


class ActionModule(PlanningAction):
    def act(self, args: dict[str, Any]) -> dict[str, Any]:
        name = str(args.pop("stage", ""))
        if name not in STAGES:
            raise Failure(f"stage: '{name}' is not a stage. {suggest(name, STAGES)}")
        result: dict[str, Any] = {}
        if not self._is_next(name):
            result = self.plan({**args, "stages": [name]})
            if result.get("failed"):
                return result
        remaining = self.saved()
        stage = remaining.pop(name)
        result |= {"changed": bool(stage["changes"]), "changes": stage["changes"], "msg": stage["headline"]}
        if stage["diff"]:
            result["diff"] = stage["diff"]
        if stage["steps"] and not self._task.check_mode:
            display.display(f"{self.task_vars.get('inventory_hostname')}: {stage['outlook']}", stderr=True)
            # The later stages were planned on this one's success.
            self.save({})
            applied = self._carry_out(args, name, stage["steps"], stage["timeout"])
            if applied.get("failed"):
                return {**applied, "changed": result["changed"]}
        self.save(remaining)
        return result

    def _carry_out(self, args: dict[str, Any], name: str, packed: str, timeout: int) -> dict[str, Any]:
        """Run the steps in order: each Helm step through kubernetes.core.helm, and the others through `apply`."""
        for for_helm, steps in groupby(unpack(packed), lambda step: "helm" in step):
            if for_helm:
                results: Iterable[dict[str, Any]] = (self._helm(args, step) for step in steps)
            else:
                results = [self.call("apply", {**args, "stage": name, "_steps": pack([*steps]), "_timeout": timeout})]
            if failure := next((result for result in results if result.get("failed")), None):
                return failure
        return {}

    def _helm(self, args: dict[str, Any], step: dict[str, Any]) -> dict[str, Any]:
        directory = self._connection._shell.tmpdir or self._make_tmp_path()
        files = self.call("helm_files", {**args, "directory": directory, "manifest": pack(step.get("manifest"))})
        if files.get("failed"):
            return files
        options = {**step["helm"], **files["helm_options"], "create_namespace": True, "history_max": _HELM_HISTORY}
        result = self.execute("kubernetes.core.helm", options)
        if result.get("failed"):
            cause = " ".join(str(result.get("stderr") or result.get("msg")).rpartition("Error: ")[2].split())
            return {"failed": True, "msg": f"Helm failed: {cause[:800].rstrip('.')}. Remove the cause and run again."}
        return {}

    def _is_next(self, name: str) -> bool:
        """A stage's plan holds only if the changes planned before it were made."""
        for planned, stage in self.saved().items():
            if planned == name or stage["changes"]:
                return bool(planned == name)
        return False
