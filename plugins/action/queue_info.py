"""Gives a module the inventory's credentials. meta/runtime.yml routes the modules that need no more to this action."""

from __future__ import annotations

from typing import Any

from ..module_utils._inventory.fields import is_empty
from ..plugin_utils._action import ClusterAction
from ..plugin_utils._variables import collect


class ActionModule(ClusterAction):
    def act(self, args: dict[str, Any]) -> dict[str, Any]:
        # Ansible would silently turn a date or the key `no` into text. collect() prefixes them with NOT_TEXT.
        plain = collect(args, args, None)
        return super().act({option: value for option, value in plain.items() if not is_empty(value)})
