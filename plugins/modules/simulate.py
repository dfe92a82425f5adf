#!/usr/bin/python
# Copyright: The gpufleet.kueue contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: simulate
short_description: Play a history of jobs on the queues of an inventory
version_added: 0.4.0
description:
  - Plans the inventory, plays the jobs at their true times on a model of Kueue, and gives GPU-hours, waits and
    evictions by team and pool. It can show a second inventory beside the first.
  - It takes its settings from the host's variables, such as C(gpufleet_simulate_history). It never writes to a cluster,
    and reads one only for its nodes, unless C(gpufleet_simulate_nodes) gives those.
  - With C(gpufleet_simulate_dest), it writes JSON and a page there on the controller, except in check mode.
extends_documentation_fragment:
  - gpufleet.kueue._common
  - gpufleet.kueue._common.reads
options:
  name:
    description: The cluster's name in the page and in the names of the files. By default the host's.
    type: str
  _variables:
    description: Private. The action plugin passes the host's C(gpufleet_*) variables here.
    type: str
  _progress:
    description: Private. A file in which the module says how far it is.
    type: str
"""

EXAMPLES = r"""
- name: Play the last quarter on 16 nodes
  gpufleet.kueue.simulate:
  vars:
    gpufleet_simulate_history: jobs.csv
    gpufleet_simulate_nodes: {h100: 16x8}
  register: quarter
"""

RETURN = r"""
simulation:
  description: The figures that C(docs/simulate.md) describes, without those of single jobs and of the plots.
  returned: success
  type: dict
lines:
  description: The same as tables for a terminal.
  returned: success
  type: list
  elements: str
files:
  description: The files that were written.
  returned: success
  type: list
  elements: str
"""

import gc
from typing import Any

from ..module_utils._kube.packing import unpack
from ..module_utils._run.module import ClusterModule, progress_writer
from ..module_utils._simulate.inquiry import simulate


def run(module: ClusterModule) -> dict[str, Any]:
    # Unlike a plan, a long history leaves too much garbage to keep.
    gc.enable()
    variables, say = unpack(module.params["_variables"]), progress_writer(module.params["_progress"])
    return simulate(variables, module.params["name"], module.client, module.problems, say)


def main() -> None:
    hidden = {"_variables": {"type": "str", "no_log": True}, "_progress": {"type": "str"}}
    ClusterModule({"name": {"type": "str"}, **hidden}).run(run)


if __name__ == "__main__":
    main()
