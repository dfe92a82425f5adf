#!/usr/bin/python
# Copyright: The gpufleet.kueue contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: workload_priority_class
short_description: Manage a Kueue WorkloadPriorityClass
version_added: 0.1.0
description:
  - A job names its class in the label C(kueue.x-k8s.io/priority-class). The class orders queueing and preemption, and
    leaves the priority of pods alone.
  - This kind has no C(spec) in Kubernetes, so O(spec) takes C(value) and C(description).
extends_documentation_fragment:
  - gpufleet.kueue._common
  - gpufleet.kueue._common.writes
  - gpufleet.kueue._object
options:
  value:
    description: The priority, a whole number. Higher goes first. Required, here or in O(spec).
    type: raw
  description:
    description: When to use this class.
    type: raw
"""

EXAMPLES = r"""
- name: Let deadline work go first
  gpufleet.kueue.workload_priority_class:
    name: high
    value: 1000
    description: Deadline work

- name: Remove a class
  gpufleet.kueue.workload_priority_class:
    name: urgent
    state: absent
"""

RETURN = r"""
resource:
  description: The WorkloadPriorityClass in the cluster's API version, or what check mode would write. Null when absent.
  returned: success
  type: dict
changes:
  description: Every change, in order.
  returned: success
  type: list
  elements: str
  sample: [create WorkloadPriorityClass high]
"""

from ..module_utils._objects.manage import run_module


def main() -> None:
    run_module("WorkloadPriorityClass")


if __name__ == "__main__":
    main()
