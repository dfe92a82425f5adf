"""Collects a host's `gpufleet_*` variables as plain data for a module."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Set
from datetime import date
from typing import Any

from ansible.errors import AnsibleError

from ..module_utils._inventory.fields import NOT_TEXT
from ..module_utils._inventory.problems import Problems
from ..module_utils._inventory.variables import PREFIX
from ..module_utils._kube.limits import MAX_DEPTH, MAX_VALUES, is_too_large

_OMITTED = "__omit_place_holder__"
_SECRET_ENDINGS = ("_password", "_token")
# `-e name=null` and a survey deliver text, and so does a template whose value is none.
_NULLS = ("null", "Null", "NULL", "~", "None")


def variable_names(task_vars: Mapping[str, Any]) -> list[str]:
    return sorted(name for name in task_vars if isinstance(name, str) and name.startswith(PREFIX))


def collect(names: Iterable[str], task_vars: Mapping[str, Any], templar: Any) -> dict[str, Any]:
    """Return the named variables as plain data. Raise Failure if one cannot be templated or is too large."""
    problems, variables = Problems(), {}
    for name in names:
        if is_too_large(task_vars[name]):
            problems.error(
                name, f"expands to over {MAX_VALUES:,} values or {MAX_DEPTH} levels. Check its YAML aliases."
            )
        else:
            value = _plain(task_vars[name], name, templar, problems)
            variables[name] = None if value in _NULLS and not name.endswith(_SECRET_ENDINGS) else value
    problems.raise_errors()
    return variables


def _plain(value: Any, path: str, templar: Any, problems: Problems) -> Any:
    """Convert a value to JSON's types. Jinja is slow on large structures, so it gets only templated strings."""
    if isinstance(value, str):
        if templar is None or not ("{{" in value or "{%" in value):
            return None if value.startswith(_OMITTED) else "".join([value, ""])
        try:
            return _plain(templar.template(value), path, None, problems)
        except AnsibleError as error:
            if type(error).__name__ != "AnsibleValueOmittedError":
                cause = " ".join(str(error).split()).rstrip(".")
                if path.partition(".")[0].endswith(_SECRET_ENDINGS):
                    cause = "the cause is not shown, as it may quote a secret"
                problems.error(path, f"its template failed: {cause}. For braces that are plain text, use !unsafe.")
            return None
    if isinstance(value, Mapping):
        return {
            key if isinstance(key, str) else f"{NOT_TEXT}{key}": _plain(item, f"{path}.{key}", templar, problems)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple | Set):
        return [_plain(item, f"{path}[{index}]", templar, problems) for index, item in enumerate(value)]
    if value is None or isinstance(value, bool | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    # What remains is a date, infinity or bytes, or else a vaulted string.
    return NOT_TEXT + str(value) if isinstance(value, date | float | bytes) else str(value)
