#!/usr/bin/python
# Copyright: The gpufleet.kueue contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: fleet_report
short_description: Draw up a balance sheet of a cluster's GPUs, by pool and by team
version_added: 0.1.0
description:
  - Sets what is installed against what is promised, in use, borrowed and waited for. Each ClusterQueue is a team.
  - Works from the live cluster, whoever made its queues, also while Kueue is down or absent. It sends no write.
extends_documentation_fragment:
  - gpufleet.kueue._common
  - gpufleet.kueue._common.reads
options:
  dir:
    description:
      - A folder on the controller for the report as HTML, JSON and text. C(gpufleet_report_dir) is the default.
      - Without one, and in check mode, no file is written.
    type: raw
  name:
    description: The cluster's name in the page and in the names of the files. By default the host's.
    type: str
  accelerators:
    description: Further resources that are accelerators, like C(gpufleet_accelerators), which is the default.
    type: raw
  rows:
    description: Most rows of teams, and most warnings, in RV(lines). By default C(gpufleet_report_rows), else 25.
    type: raw
  pools:
    description:
      - Declared pools, written like C(gpufleet_pools), which is the default.
      - They give each pool's reserve, and place the nodes that have no pool label yet.
    type: raw
  exclude_nodes:
    description: Nodes that join no pool, written like C(gpufleet_exclude_nodes), which is the default.
    type: raw
  _inventory:
    description: Private. The action plugin passes the variables of budgets, Prometheus and the policies here.
    type: str
  _workers:
    description: Private. On a manager, the action plugin passes the connections to its workers here.
    type: str
"""

EXAMPLES = r"""
- name: Write reports/<host>.html, .json and .txt
  gpufleet.kueue.fleet_report:
    dir: reports
  register: sheet

- name: Fail when a pool promises more than it can give
  ansible.builtin.assert:
    that: sheet.report.pools | selectattr('main') | selectattr('spare', 'lt', 0) | list == []
"""

RETURN = r"""
report:
  description: The balance sheet.
  returned: success
  type: dict
  contains:
    read_at: {description: When the cluster was read., type: str, sample: "2026-12-01T09:30:00Z"}
    kueue: {description: "V(running), V(down), V(absent), or V(unknown) when no controller is in sight.", type: str}
    kueue_version: {description: The controller's release. Null when unknown., type: str}
    notes: {description: Discovery's warnings and the sheet's own., type: list, elements: str}
    pools:
      description: A line for each pool and each of its accelerators, its CPU and its memory.
      type: list
      elements: dict
      contains:
        pool: {description: Its name. Pools that one flavor spans are joined by a plus sign., type: str}
        resource: {description: What the line counts., type: str, sample: nvidia.com/gpu}
        unit: {description: "V(devices), V(millicores) or V(bytes).", type: str}
        main: {description: Whether it counts accelerators or the cores of a CPU pool., type: bool}
        nodes: {description: How many nodes the pool has., type: int}
        installed: {description: What its nodes have., type: int}
        launchable: {description: What an autoscaler may still add. It counts as spare and as free., type: int}
        unavailable: {description: Unhealthy or on nodes that are cordoned or not Ready., type: int}
        overhead: {description: DaemonSets and the reserve., type: int}
        promised: {description: The nominal quota of all ClusterQueues and departments., type: int}
        spare: {description: What works and is promised to nobody. Negative when too much is promised., type: int}
        in_use: {description: Quota that jobs hold., type: int}
        borrowed: {description: The part of that above their queues' own quota., type: int}
        unused: {description: Promised quota that its owners do not use., type: int}
        draining: {description: In use and unavailable at once., type: int}
        unqueued: {description: Held by pods outside any queue., type: int}
        free: {description: What works and nobody holds. Negative when too much is admitted., type: int}
        waiting: {description: Asked for by jobs that have no quota yet., type: int}
    budgets:
      description: What each team has spent of its budget in each pool. C(docs/usage.md) describes the keys.
      type: list
      elements: dict
    workers:
      description:
        - On a manager, a line for each worker's pool and accelerator.
        - What the manager's jobs hold, what other work holds and what is free are null if the worker was not read.
      type: list
      elements: dict
      sample:
        - {worker: east, state: connected, pool: h100, resource: nvidia.com/gpu,
           installed: 16, sent: 8, local: 2, free: 6}
    departments:
      description: Every department, after the one above it. Its figures include all that is below it.
      type: list
      elements: dict
      contains:
        name: {description: Its name., type: str}
        department: {description: The department above it. Null at the top., type: str}
        pools:
          description: As for a team. What its teams borrow from each other does not count as borrowed.
          type: list
          elements: dict
    teams:
      description: Every ClusterQueue.
      type: list
      elements: dict
      contains:
        name: {description: Its name., type: str}
        department: {description: The department that it is in. Null without one., type: str}
        state: {description: "V(active), V(held), V(inactive) or V(deleted).", type: str}
        admitted_jobs: {description: How many jobs hold its quota., type: int}
        waiting_jobs: {description: How many wait for it., type: int}
        pools:
          description: Its part of each main line in which it has one.
          type: list
          elements: dict
          sample: [{pool: h100, resource: nvidia.com/gpu, promised: 8, in_use: 12, borrowed: 4, unused: 0, waiting: 2}]
lines:
  description: The sheet as the lines of a few tables.
  returned: success
  type: list
  elements: str
files:
  description: The paths that were written.
  returned: success
  type: list
  elements: str
"""

from typing import Any

from ..module_utils._insight.report.inquiry import OPTIONS, fleet_report
from ..module_utils._run.module import ClusterModule


def main() -> None:
    options: dict[str, Any] = {**{option: {"type": "raw"} for option in OPTIONS}, "name": {"type": "str"}}
    options |= {name: {"type": "str", "no_log": True} for name in ("_inventory", "_workers")}
    ClusterModule(options).run(lambda module: fleet_report(module.params, module.client, module.problems))


if __name__ == "__main__":
    main()
