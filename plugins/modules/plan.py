#!/usr/bin/python
# Copyright: The gpufleet.kueue contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: plan
short_description: Plan everything that an inventory asks of a cluster
version_added: 0.1.0
description:
  - Validates the host's C(gpufleet_*) variables, reads the cluster once, and works out the changes of each stage.
  - Fails with one message that holds every error and every change that lacks consent. It writes nothing
    to the cluster.
  - If C(gpufleet_plan_file) is set, it writes the plan there on the controller, in check mode too.
  - Later M(gpufleet.kueue.apply) tasks of the same play, and so the collection's roles, carry out this plan.
extends_documentation_fragment:
  - gpufleet.kueue._common
  - gpufleet.kueue._common.reads
options:
  stages:
    description:
      - The stages that will be applied, by default all. Each has the name of one of the collection's roles.
      - They are planned in the order of the playbook C(site), each on the outcome of those before it.
    type: list
    elements: str
  _variables:
    description: Private. The action plugin passes the host's C(gpufleet_*) variables here.
    type: str
"""

EXAMPLES = r"""
- name: Plan two roles as one, so that neither writes unless both can
  gpufleet.kueue.plan:
    stages: [node_pools, queues]
  register: fleet_plan

- name: Fail on drift
  ansible.builtin.assert:
    that: not fleet_plan.drift
"""

RETURN = r"""
drift:
  description: Whether applying the plan would change anything.
  returned: success
  type: bool
stages:
  description: A one-line account of the changes of each stage. Optional stages are left out unless used.
  returned: success
  type: dict
  sample: {install: nothing to change, queues: update 1 ClusterQueue}
kueue_version:
  description: The release that the cluster will run, or null when its image does not say.
  returned: success
  type: str
  sample: v0.19.2
pools:
  description: The pools, as M(gpufleet.kueue.gpu_node_info) returns them.
  returned: success
  type: list
  elements: dict
teams:
  description: What each team gets. Empty unless the stage C(queues) is planned.
  returned: success
  type: list
  elements: dict
  sample:
    - name: vision
      department: research
      namespaces: [vision]
      quota: {h100: {cpu: "96", memory: 1Ti, nvidia.com/gpu: "8"}}
      queues: [{name: serving, quota: {h100: {cpu: "24", memory: 256Gi, nvidia.com/gpu: "2"}}}]
departments:
  description: What each department gets, with all that is below it. Empty unless the stage C(queues) is planned.
  returned: success
  type: list
  elements: dict
  sample: [{name: research, department: null, quota: {h100: {cpu: "192", memory: 2Ti, nvidia.com/gpu: "16"}}}]
next_boundary:
  description: When a reservation next needs a run, or null.
  returned: success
  type: str
  sample: 2027-01-10T09:00Z
jobs_at_risk:
  description:
    - The running jobs that the changes expose to eviction.
    - C(evicted_at_once_by) is the waiting job that would evict one as soon as the changes are made, or null.
  returned: success
  type: list
  elements: dict
  sample: [{kind: Job, job: vision/train, queue: vision, evicted_at_once_by: speech/tune}]
overlays:
  description:
    - What holds for each kind of machine in the pools that a node overlay reaches.
    - Where overlays overlap, the winner is listed first. Prices are exact decimals, or null when unknown.
  returned: success
  type: list
  elements: dict
  sample:
    - pool: burst
      machine: g6.12xlarge, on-demand
      base_price: "4.6"
      price: "3.22"
      price_overlays: [savings-plan]
      capacity: {example.com/fuse: "4"}
      capacity_overlays: {example.com/fuse: [fuse]}
summary:
  description: The pools, the teams and what changes for them, as lines for a terminal.
  returned: success
  type: list
  elements: str
overview:
  description: The figures behind RV(summary). C(docs/plan.md) describes them.
  returned: success
  type: dict
budgets:
  description: What each team has spent of its budget in each pool. Empty unless the stage C(queues) is planned.
  returned: success
  type: list
  elements: dict
  sample: [{team: vision, pool: h100, gpu_hours: 40000, spent: 31000.5, runs_out: 2027-01-28T04:00Z}]
review:
  description:
    - What an approver needs. The playbook C(site) hands it to AWX as the artifact C(kueue_plan).
    - It repeats RV(drift), RV(stages), RV(kueue_version) and RV(summary), and adds C(warnings) and C(changes).
    - Each change ends in a digest of what it writes, which C(gpufleet_require_plan) compares.
  returned: success
  type: dict
"""

from typing import Any

from ..module_utils._inventory.wording import suggest
from ..module_utils._kube.failure import Failure
from ..module_utils._kube.packing import unpack
from ..module_utils._run.module import PLAN_OPTIONS, ClusterModule
from ..module_utils._run.result import plan_result
from ..module_utils._stages.registry import STAGE_NAMES


def run(module: ClusterModule) -> dict[str, Any]:
    names = STAGE_NAMES if module.params["stages"] is None else module.params["stages"]
    for name in sorted(set(names) - set(STAGE_NAMES)):
        raise Failure(f"stage: '{name}' is not a stage. {suggest(name, STAGE_NAMES)}")
    return plan_result(module, unpack(module.params["_variables"]), names)


def main() -> None:
    ClusterModule(PLAN_OPTIONS).run(run)


if __name__ == "__main__":
    main()
