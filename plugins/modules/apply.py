#!/usr/bin/python
# Copyright: The gpufleet.kueue contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: apply
short_description: Bring one stage of a cluster to what the inventory asks
version_added: 0.1.0
description:
  - Makes the changes that an earlier M(gpufleet.kueue.plan) of the same play found for this stage, and waits until
    they are usable. Without such a plan, it plans this stage alone first.
  - Each of the collection's roles is this module with the role's name as O(stage).
extends_documentation_fragment:
  - gpufleet.kueue._common
  - gpufleet.kueue._common.writes
options:
  stage:
    description: The stage to apply. It has the name of one of the collection's roles, such as V(queues).
    type: str
    required: true
  _steps:
    description: Private. The action plugin passes the planned steps here.
    type: str
  _ticket:
    description: Private. What entitles the plan to the cluster's lock.
    type: dict
  _timeout:
    description: Private. The action plugin passes C(gpufleet_wait_timeout) here.
    type: int
  _progress:
    description: Private. A file in which the module tells the action plugin how far it is.
    type: str
"""

EXAMPLES = r"""
- name: Build the teams' queues
  gpufleet.kueue.apply:
    stage: queues
  vars:
    gpufleet_teams: [vision, speech]
"""

RETURN = r"""
changes:
  description: Every change, in order.
  returned: success
  type: list
  elements: str
  sample: [create ClusterQueue vision, update Node gpu-1]
msg:
  description: The changes in one line.
  returned: always
  type: str
  sample: create 2 ClusterQueues, 3 LocalQueues
"""

import signal
from typing import Any

from ..module_utils._engine.execute import Wait
from ..module_utils._engine.lock import Ticket, run_locked
from ..module_utils._run.module import ClusterModule, progress_writer
from ..module_utils._stages.install.restart_hold import HoldQueues
from ..module_utils._stages.step_types import unpack_steps


def run(module: ClusterModule) -> dict[str, Any]:
    steps, timeout = unpack_steps(module.params["_steps"]), module.params["_timeout"]
    if any(isinstance(step, HoldQueues) for step in steps):
        # Held queues admit nothing, so this stage is finished even if its playbook is interrupted.
        for interrupt in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
            signal.signal(interrupt, signal.SIG_IGN)
    if not module.check_mode:
        run_locked(
            module.client(webhook_seconds=timeout),
            Ticket(**module.params["_ticket"]),
            steps,
            timeout,
            module.problems,
            progress_writer(module.params["_progress"]),
        )
    return {"changed": not all(isinstance(step, Wait) for step in steps)}


def main() -> None:
    options = {
        "stage": {"type": "str", "required": True},
        "_steps": {"type": "str", "no_log": True},
        "_ticket": {"type": "dict"},
        "_timeout": {"type": "int"},
        "_progress": {"type": "str"},
    }
    ClusterModule(options).run(run)


if __name__ == "__main__":
    main()
