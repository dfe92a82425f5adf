"""Applies one stage of the play's plan. A stage with nothing to do costs no module call."""

from __future__ import annotations

from typing import Any

from ansible.utils.display import Display

from ..module_utils._kube.packing import unpack
from ..plugin_utils._saved_plan import PlanningAction

display = Display()
# Keep few revisions: every run reads all of Helm's records, and each holds the whole chart.
_HELM_HISTORY = 3


class ActionModule(PlanningAction):
    def act(self, args: dict[str, Any]) -> dict[str, Any]:
        name = str(args.pop("stage", ""))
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
        if stage["calls"] and not self._task.check_mode:
            display.display(f"{self.task_vars.get('inventory_hostname')}: {stage['outlook']}", stderr=True)
            # The later stages' plans assume that this one succeeds, so drop them until it has.
            self.save({})
            applied = self._make_calls(args, name, stage["calls"], stage["timeout"])
            if applied.get("failed"):
                return {**applied, "changed": result["changed"]}
        self.save(remaining)
        return result

    def _make_calls(self, args: dict[str, Any], name: str, calls: list[dict[str, str]], timeout: int) -> dict[str, Any]:
        """Make the calls in order, and return the first failure."""
        for call in calls:
            if "helm" in call:
                result = self._helm(args, call)
            else:
                result = self.call("apply", {**args, "stage": name, "_steps": call["steps"], "_timeout": timeout})
            if result.get("failed"):
                return result
        return {}

    def _helm(self, args: dict[str, Any], call: dict[str, str]) -> dict[str, Any]:
        directory = self._connection._shell.tmpdir or self._make_tmp_path()
        files = self.call("helm_files", {**args, "directory": directory, "manifest": call["manifest"]})
        if files.get("failed"):
            return files
        options = {
            **unpack(call["helm"]),
            **files["helm_options"],
            "create_namespace": True,
            "history_max": _HELM_HISTORY,
        }
        result = self.execute("kubernetes.core.helm", options)
        if result.get("failed"):
            cause = " ".join(str(result.get("stderr") or result.get("msg")).rpartition("Error: ")[2].split())
            return {"failed": True, "msg": f"Helm failed: {cause[:800].rstrip('.')}. Remove the cause and run again."}
        return {}

    def _is_next(self, name: str) -> bool:
        """Tell whether the saved plan for a stage is still valid: no earlier stage may have unapplied changes."""
        for planned, stage in self.saved().items():
            if planned == name or stage["changes"]:
                return bool(planned == name)
        return False
