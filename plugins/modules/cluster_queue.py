#!/usr/bin/python
# Copyright: The gpufleet.kueue contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_queue
short_description: Manage a Kueue ClusterQueue
version_added: 0.1.0
description:
  - A ClusterQueue holds quota and admits jobs, which reach it through a M(gpufleet.kueue.local_queue).
  - Kueue admits nothing from a queue without a namespace selector. So where the task gives none, the queue keeps the
    one that it has, and else admits from every namespace.
  - Deleting a queue that holds admitted or pending jobs needs V(drain) in O(allow).
  - A queue that names a missing flavor or check is written. The wait then fails within seconds, with Kueue's reason.
  - Choices can be written in snake_case or in Kueue's CamelCase.
extends_documentation_fragment:
  - gpufleet.kueue._common
  - gpufleet.kueue._common.writes
  - gpufleet.kueue._object
  - gpufleet.kueue._object.quotas
  - gpufleet.kueue._object.weight
  - gpufleet.kueue._object.stop
options:
  cohort:
    description: The cohort that it borrows from and lends to. No Cohort object is needed.
    type: raw
  namespaces:
    description: A list of the namespaces that it admits from. Not together with O(namespace_selector).
    type: raw
  namespace_selector:
    description:
      - The namespaces that it admits from, as a mapping of labels, a Kubernetes label selector, or text such as
        V(team=vision,!legacy). V({}) is every namespace.
    type: raw
  queueing_strategy:
    description: V(best_effort_fifo), or V(strict_fifo), where a job that does not fit blocks later ones.
    type: raw
  preempt_within_queue:
    description:
      - Which of its own jobs a pending one may preempt. V(never), V(lower_priority) or
        V(lower_or_newer_equal_priority). Stands for C(preemption.withinClusterQueue).
    type: raw
  reclaim_within_cohort:
    description:
      - Which jobs that borrow its quota it may preempt. V(never), V(lower_priority) or V(any). Stands for
        C(preemption.reclaimWithinCohort).
    type: raw
  preempt_to_borrow:
    description:
      - Whether a job that borrows may preempt in other queues. V(never) or V(lower_priority), which needs
        O(reclaim_within_cohort). Stands for C(preemption.borrowWithinCohort.policy).
    type: raw
  preempt_to_borrow_max_priority:
    description: The highest priority that O(preempt_to_borrow) may preempt.
    type: raw
  when_can_borrow:
    description: V(may_stop_search) or V(try_next_flavor), when a job fits a flavor only by borrowing.
    type: raw
  when_can_preempt:
    description: V(may_stop_search) or V(try_next_flavor), when a job fits a flavor only by preempting.
    type: raw
  admission_checks:
    description: A list of AdmissionChecks, each a name or a mapping with C(name) and C(on_flavors).
    type: raw
"""

EXAMPLES = r"""
- name: Give the vision team 16 H100s, and up to 8 more when others are idle
  gpufleet.kueue.cluster_queue:
    name: vision
    cohort: research
    namespaces: [vision-dev, vision-prod]
    reclaim_within_cohort: any
    quotas:
      h100:
        nvidia.com/gpu: {nominal: 16, borrowing_limit: 8}
        cpu: 192
        memory: 2Ti

- name: Apply the spec of an existing manifest, on hold
  gpufleet.kueue.cluster_queue:
    name: speech
    spec: "{{ (lookup('ansible.builtin.file', 'speech.yaml') | from_yaml).spec }}"
    stop_policy: hold

- name: Remove a queue, evicting its jobs
  gpufleet.kueue.cluster_queue:
    name: speech
    state: absent
    allow: [drain]
"""

RETURN = r"""
resource:
  description: The ClusterQueue in the cluster's API version, or what check mode would write. Null when absent.
  returned: success
  type: dict
changes:
  description: Every change, in order.
  returned: success
  type: list
  elements: str
  sample: [create ClusterQueue vision]
"""

from ..module_utils._objects.manage import run_module


def main() -> None:
    run_module("ClusterQueue")


if __name__ == "__main__":
    main()
