"""The roles' argument specs.

They belong to an entry point of their own. For a spec of `main`, Ansible would add a task to every role that templates
all variables again, refuses spellings that the collection accepts (`- vision` for a team, `Deny`, any role parameter
of the user's own), and fails before the collection can list all errors with their paths. For four roles and 200 teams
those tasks took 1.2 s of CPU time, where loading these files takes 0.15 s (ansible-core 2.19).
"""

import re
from collections.abc import Mapping
from typing import Any

from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.shape import Key
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.variables import PREFIX
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.registry import STAGES

from tools.generate.variables import entry_shape, known_keys, type_says_all, written_default

ENTRY_POINT = "strict"

_EVERY_ROLE = ("kubeconfig", "context", "wait", "wait_timeout", "prune", "allow", "require_plan", "plan_file")
_ONLY_FOR_UNINSTALL = "gpufleet_kueue_delete_crds"


def read_by(role: str, variables: Mapping[str, Key]) -> dict[str, Key]:
    """Pick the variables that the role reads."""
    stage = next(stage for stage in STAGES if stage.name == role)
    names = {PREFIX + name for name in (*stage.variables, *stage.shared_variables, *_EVERY_ROLE)}
    return {name: key for name, key in variables.items() if name in names - {_ONLY_FOR_UNINSTALL}}


def argument_specs(role: str, purpose: str, variables: Mapping[str, Key]) -> dict[str, Any]:
    spec = {
        "short_description": purpose.rstrip("."),
        "description": [
            "The role reads these variables however it is called. Its default entry point C(main) checks them itself. "
            "It also takes shorter spellings, such as a lone string for a list, and reports all errors in one message.",
            f"With C(tasks_from={ENTRY_POINT}), Ansible first holds them to the types below, and then runs C(main).",
        ],
        "author": "The gpufleet.kueue contributors",
        "options": _options(read_by(role, variables)),
    }
    return {"argument_specs": {ENTRY_POINT: spec}}


def _options(keys: Mapping[str, Key]) -> dict[str, Any]:
    return {name: _option(key) for name, key in keys.items()}


def _option(key: Key) -> dict[str, Any]:
    shape, inner = key.shape, entry_shape(key.shape)
    known = known_keys(inner)
    description = [re.sub(r"`([^`]+)`", r"C(\1)", key.description)]
    if not (type_says_all(inner) or (inner.choices and inner.type == "str")):
        description.append(f"Must be {shape.summary}.")
    option = {
        "description": description,
        "type": shape.type,
        "elements": None if inner is shape else inner.type,
        "required": key.required or None,
        "choices": list(inner.choices) if inner.choices and inner.type == "str" else None,
        "default": written_default(key),
        "options": known and _options(known),
    }
    return {name: value for name, value in option.items() if value is not None}
