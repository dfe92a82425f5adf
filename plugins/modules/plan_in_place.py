#!/usr/bin/python
# Copyright: The gpufleet.kueue contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: plan_in_place
short_description: Run the module plan from the installed collection (private)
version_added: 0.4.0
description:
  - M(gpufleet.kueue.plan) uses this on the controller. It saves the seconds in which Ansible would pack the planner's
    files and Python would compile them again. Do not call it yourself.
extends_documentation_fragment: [gpufleet.kueue._common, gpufleet.kueue._common.reads]
options:
  stages: {description: As for M(gpufleet.kueue.plan)., type: list, elements: str}
  _variables: {description: As for M(gpufleet.kueue.plan)., type: str}
  _plugins: {description: The collection's folder of plugins., type: str, required: true}
"""

EXAMPLES = r"""
- name: Plan
  gpufleet.kueue.plan:
"""

import os
import sys
from importlib import import_module
from typing import Any

# Unused here, but Ansible must pack it for the planner.
from ansible.module_utils import urls  # noqa: F401  # pylint: disable=unused-import

from ..module_utils._run.module import PLAN_OPTIONS, ClusterModule

_PLUGINS = "ansible_collections.gpufleet.kueue.plugins."


def run(module: ClusterModule) -> Any:
    # Ansible has packed only what this file imports. Its packages find their other files in the collection.
    for name, package in list(sys.modules.items()):
        if name.startswith(_PLUGINS) and hasattr(package, "__path__"):
            package.__path__.append(os.path.join(module.params["_plugins"], *name.removeprefix(_PLUGINS).split(".")))
    return import_module(f"{_PLUGINS}modules.plan").run(module)


if __name__ == "__main__":
    ClusterModule({**PLAN_OPTIONS, "_plugins": {"type": "str", "required": True}}).run(run)
