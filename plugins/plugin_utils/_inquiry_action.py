"""Lets a read-only module's options default to the host's variables, and writes its files."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..module_utils._inventory.problems import Problems
from ..module_utils._inventory.wording import suggest
from ..module_utils._kube.packing import unpack
from ._files import absolute, file_name_of, write_files
from ._fleet import FleetAction
from ._variables import variable_names


class InquiryAction(FleetAction):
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

    def with_files(self, result: dict[str, Any], name: str, variable: str = "gpufleet_report_dir") -> dict[str, Any]:
        """Write the files that a module has returned, and return its result with their paths."""
        if not (packed := result.pop("_files", None)) or self._task.check_mode:
            return {**result, "files": []}
        files = unpack(packed)
        texts = {absolute(files["dir"]) / f"{file_name_of(name)}.{end}": text for end, text in files["texts"].items()}
        return {**result, "changed": True, "files": write_files(texts, variable)}
