#!/usr/bin/python
# Copyright: The gpufleet.kueue contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: scheduled_run
short_description: Make one run of the schedule (private)
version_added: 0.4.0
description:
  - The CronJob of C(gpufleet_schedule) calls this with the settings that C(site.yml) has stored. Do not call it
    yourself.
extends_documentation_fragment:
  - gpufleet.kueue._common
  - gpufleet.kueue._common.writes
options: {}
"""

EXAMPLES = r"""
- name: Follow time and hardware
  gpufleet.kueue.scheduled_run:
"""

RETURN = r"""
changes:
  description: What the run has changed.
  returned: success
  type: list
  elements: str
  sample: [update ClusterQueue vision]
"""

from pathlib import Path
from typing import Any

from ..module_utils._run.module import ClusterModule
from ..module_utils._run.scheduled import scheduled_run
from ..module_utils._stages.schedule.stored import MOUNT


def run(module: ClusterModule) -> dict[str, Any]:
    changes = scheduled_run(module.client(), Path(MOUNT), module.problems, module.check_mode)
    return {"changed": bool(changes), "changes": changes}


def main() -> None:
    ClusterModule({}).run(run)


if __name__ == "__main__":
    main()
