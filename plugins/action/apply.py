"""Applies one stage of the play's plan. A stage with nothing to do costs no module call."""

from __future__ import annotations

from typing import Any

from ansible.utils.display import Display

from ..plugin_utils._progress import showing_progress
from ..plugin_utils._saved_plan import PlanningAction

display = Display()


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
        if stage["steps"] and not self._task.check_mode:
            display.display(f"{self.host}: {stage['outlook']}", stderr=True)
            # The later stages' plans assume that this one succeeds, so drop them until it has.
            self.save({})
            with showing_progress(f"{self.host}: {name}") as progress:
                args |= {"stage": name, **{f"_{key}": stage[key] for key in ("steps", "ticket", "timeout")}}
                applied = self.call("apply", {**args, "_progress": progress if self._is_local else None})
            if applied.get("failed"):
                self.keep_offer(None)
                return {**applied, "changed": result["changed"]}
        self.save(remaining)
        return result

    def _is_next(self, name: str) -> bool:
        """Tell whether the saved plan for a stage is still valid: no earlier stage may have unapplied changes."""
        for planned, stage in self.saved().items():
            if planned == name or stage["changes"]:
                return bool(planned == name)
        return False
