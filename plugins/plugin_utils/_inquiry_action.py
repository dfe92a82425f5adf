"""Lets a read-only module's options default to the host's variables."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..module_utils._inventory.problems import Problems
from ..module_utils._inventory.wording import suggest
from ._action import ClusterAction
from ._variables import variable_names


class InquiryAction(ClusterAction):
    def with_defaults(self, args: dict[str, Any], options: Mapping[str, str], prefix: str) -> dict[str, Any]:
        """Fill in missing options from the host's variables, and refuse unknown variables with the prefix.

        Otherwise a misspelt variable would be ignored, and the module would answer a different question.
        """
        problems = Problems()
        for name in variable_names(self.task_vars):
            if name.startswith(prefix) and name not in options.values():
                problems.error(name, f"unknown variable. {suggest(name, options.values())}")
        problems.raise_errors()
        given = self.variables(name for option, name in options.items() if option not in args)
        return {**{option: given[name] for option, name in options.items() if name in given}, **args}
