#!/usr/bin/python
# Copyright: The gpufleet.kueue contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: queue_info
short_description: Report Kueue's queues with their quota, usage and state
version_added: 0.1.0
description:
  - Returns ClusterQueues with their LocalQueues, flavors and cohorts, in the same form for every Kueue API version.
  - Filters choose ClusterQueues, which must pass all of them. The other lists then hold what belongs to those.
  - Quantities are text in one spelling, such as V(12) for V(12000m) and V(1Ti) for V(1024Gi).
  - Without Kueue's CRDs it fails. In check mode it then warns and returns empty lists.
extends_documentation_fragment:
  - gpufleet.kueue._common
  - gpufleet.kueue._common.reads
options:
  name:
    description: One name or a list. Only these ClusterQueues.
    type: raw
  cohort:
    description: One name or a list. Only ClusterQueues in these cohorts, or in cohorts below them.
    type: raw
  flavor:
    description: One name or a list. Only ClusterQueues that list one of these flavors.
    type: raw
  namespace:
    description: One name or a list. Only LocalQueues in these namespaces, and the ClusterQueues that they lead to.
    type: raw
  label_selector:
    description: Only ClusterQueues with these labels, as a mapping, a label selector, or text such as V(team=vision).
    type: raw
  active:
    description: V(true) or V(false). Only ClusterQueues that are, or are not, Active.
    type: raw
"""

EXAMPLES = r"""
- name: Read one queue
  gpufleet.kueue.queue_info:
    name: vision
  register: vision

- name: Show the H100s that it uses
  ansible.builtin.debug:
    msg: "{{ vision.cluster_queues[0].quotas.h100['nvidia.com/gpu'].used }}"

- name: Fail if any queue cannot admit jobs
  gpufleet.kueue.queue_info:
    active: false
  register: inactive
  failed_when: inactive.cluster_queues | length > 0
"""

RETURN = r"""
api_version:
  description: The API version in which the cluster stores ClusterQueues.
  returned: success
  type: str
  sample: kueue.x-k8s.io/v1beta2
cluster_queues:
  description: The ClusterQueues, by name.
  returned: success
  type: list
  elements: dict
  contains:
    name: &name {description: Its name., type: str}
    labels: &labels {description: Its labels., type: dict}
    managed_by_site: &site {description: Whether C(site.yml) manages it., type: bool}
    active: &active {description: Whether it can admit jobs., type: bool}
    reason: &reason {description: Kueue's reason. V(Unknown) until it has given one., type: str, sample: Ready}
    message: &message {description: The reason as a sentence., type: str}
    stop_policy: &stop {description: "V(None), V(Hold) or V(HoldAndDrain).", type: str}
    pending: &pending {description: Workloads that wait for quota., type: int}
    reserving: &reserving {description: Workloads that hold quota., type: int}
    admitted: &admitted {description: Workloads that hold quota and have passed their checks., type: int}
    cohort: {description: Its cohort. Null without one., type: str}
    namespace_selector: {description: Whom it admits from. Empty is every namespace and null is none., type: dict}
    queueing_strategy: {description: V(BestEffortFIFO) or V(StrictFIFO)., type: str}
    admission_checks: {description: The names of its checks., type: list, elements: str}
    flavors: {description: The names of its flavors in Kueue's order., type: list, elements: str}
    quotas:
      description:
        - By flavor and resource. A limit that is not set is null.
        - C(used) counts admitted workloads. C(reserved) and C(borrowed) count all that hold quota.
      type: dict
      sample:
        h100:
          nvidia.com/gpu:
            {nominal: "16", borrowing_limit: "8", lending_limit: null, used: "20", reserved: "20", borrowed: "4"}
    local_queues: {description: Those of RV(local_queues) that lead to it., type: list, elements: dict}
local_queues:
  description: The LocalQueues, by namespace and name.
  returned: success
  type: list
  elements: dict
  contains:
    name: *name
    namespace: {description: Its namespace., type: str}
    cluster_queue: {description: The ClusterQueue that it leads to., type: str}
    labels: *labels
    managed_by_site: *site
    active: *active
    reason: *reason
    message: *message
    stop_policy: *stop
    pending: *pending
    reserving: *reserving
    admitted: *admitted
    usage: {description: What its admitted workloads use., type: dict, sample: {h100: {nvidia.com/gpu: "4"}}}
flavors:
  description: The ResourceFlavors, by name.
  returned: success
  type: list
  elements: dict
  contains:
    name: *name
    labels: *labels
    managed_by_site: *site
    node_labels: {description: The labels of its nodes., type: dict}
    node_taints: {description: The taints that a job must tolerate., type: list, elements: dict}
    tolerations: {description: The tolerations that admitted pods get., type: list, elements: dict}
    topology: {description: Its Topology. Null without one., type: str}
    cluster_queues: {description: The names of all ClusterQueues that list it., type: list, elements: str}
cohorts:
  description: The cohorts, by name.
  returned: success
  type: list
  elements: dict
  contains:
    name: *name
    labels: *labels
    managed_by_site: *site
    implicit: {description: Whether it is only named and has no Cohort object., type: bool}
    parent: {description: The cohort above it. Null without one., type: str}
    quotas: {description: Its own quota in the form of a ClusterQueue's but without usage., type: dict}
    cluster_queues: {description: The names of all ClusterQueues directly in it., type: list, elements: str}
"""

from typing import Any

from ..module_utils._objects.info import FILTERS, queue_info
from ..module_utils._run.module import ClusterModule


def run(module: ClusterModule) -> dict[str, Any]:
    return queue_info(module.params, module.client, module.check_mode, module.problems)


def main() -> None:
    ClusterModule({option: {"type": "raw"} for option in FILTERS}).run(run)


if __name__ == "__main__":
    main()
