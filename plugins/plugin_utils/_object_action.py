"""The controller's side of the per-object modules and `queue_info`."""

from __future__ import annotations

from typing import Any

from ..module_utils._inventory.fields import is_empty
from ._action import ClusterAction
from ._variables import collect


class ObjectAction(ClusterAction):
    def act(self, args: dict[str, Any]) -> dict[str, Any]:
        # Ansible would silently turn a date or the key `no` into text. collect() prefixes them with NOT_TEXT.
        plain = collect(args, args, None)
        return super().act({option: value for option, value in plain.items() if not is_empty(value)})
