"""Hands a plan from the task that made it to those that apply it, without passing it through Jinja."""

from __future__ import annotations

import hashlib
import json
from functools import cached_property
from pathlib import Path
from typing import Any

from ansible import constants

from ..module_utils._inventory.fields import as_boolean
from ..module_utils._inventory.variables import MEMBERSHIP
from ..module_utils._kube.packing import pack, unpack
from ._fleet import FleetAction
from ._review import ARTIFACT, require_reviewed


class PlanningAction(FleetAction):
    # The last plan's Markdown and data, if gpufleet_plan_file asks for them.
    document: dict[str, Any]

    def plan(self, args: dict[str, Any]) -> dict[str, Any]:
        """Run the module `plan`, and keep its stages for later tasks of this play."""
        self.save({})
        args = {**args, "_variables": pack({**self._inventory, MEMBERSHIP: self.membership()})}
        # Another user may not be able to read the collection.
        if self._is_local and not self._connection.become:
            result = self.call("plan_in_place", {**args, "_plugins": str(Path(__file__).resolve().parents[1])})
        else:
            result = self.call("plan", args)
        offer = result.pop("_offer", None)
        stages = result.pop("_stages", {})
        self.document = unpack(packed) if (packed := result.pop("_document", None)) else {}
        if stages and as_boolean(self._inventory.get("gpufleet_require_plan")) and not self._task.check_mode:
            artifact = self.variables([ARTIFACT]).get(ARTIFACT)
            require_reviewed(result["review"]["changes"], artifact, self.host)
        self.save(stages)
        if offer or result.get("failed"):
            self.keep_offer(offer and unpack(offer))
        return result

    def saved(self) -> dict[str, Any]:
        """Return the stages that are planned and not yet applied, in order."""
        try:
            stages: dict[str, Any] = json.loads(self._file.read_text())
        except FileNotFoundError:
            return {}
        return stages

    def save(self, stages: dict[str, Any]) -> None:
        self._file.write_text(json.dumps(stages))

    @cached_property
    def _inventory(self) -> dict[str, Any]:
        return self.variables()

    @cached_property
    def _file(self) -> Path:
        """Return the plan's file for this host, play, mode and set of variables. Ansible removes it on exit."""
        task_vars = self.task_vars
        key = [task_vars.get("inventory_hostname"), self._task.get_play()._uuid, self._task.check_mode, self._task.diff]
        key += [self._task.args.get(option) for option in ("kubeconfig", "context", "host")]
        key += [self._inventory]
        name = hashlib.sha256(json.dumps(key, sort_keys=True, default=str).encode()).hexdigest()
        return Path(constants.DEFAULT_LOCAL_TMP) / f"gpufleet-plan-{name}.json"
