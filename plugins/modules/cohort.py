#!/usr/bin/python
# Copyright: The gpufleet.kueue contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cohort
short_description: Manage a Kueue Cohort
version_added: 0.1.0
description:
  - The ClusterQueues of a cohort borrow from each other. A Cohort object adds quota that all of them can borrow, or
    places the cohort in a tree.
  - Deleting it removes its quota and its parent. Queues that name it go on sharing with each other.
extends_documentation_fragment:
  - gpufleet.kueue._common
  - gpufleet.kueue._common.writes
  - gpufleet.kueue._object
  - gpufleet.kueue._object.quotas
  - gpufleet.kueue._object.weight
options:
  parent:
    description:
      - The cohort above it, which borrowing and lending limits need. A cycle is refused. Stands for C(parentName).
    type: raw
"""

EXAMPLES = r"""
- name: Keep 8 H100s for whichever research team needs them
  gpufleet.kueue.cohort:
    name: research
    parent: company
    quotas:
      h100:
        nvidia.com/gpu: {nominal: 8, lending_limit: 0}
        cpu: 96
        memory: 1Ti

- name: Remove a cohort
  gpufleet.kueue.cohort:
    name: interns
    state: absent
"""

RETURN = r"""
resource:
  description: The Cohort in the cluster's API version, or what check mode would write. Null when absent.
  returned: success
  type: dict
changes:
  description: Every change, in order.
  returned: success
  type: list
  elements: str
  sample: [create Cohort research]
"""

from ..module_utils._objects.manage import run_module


def main() -> None:
    run_module("Cohort")


if __name__ == "__main__":
    main()
