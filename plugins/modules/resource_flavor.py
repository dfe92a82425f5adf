#!/usr/bin/python
# Copyright: The gpufleet.kueue contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: resource_flavor
short_description: Manage a Kueue ResourceFlavor
version_added: 0.1.0
description:
  - A flavor is a kind of node that queues hold quota of.
  - One that a ClusterQueue or Cohort uses is neither deleted nor replaced. Remove that use first.
extends_documentation_fragment:
  - gpufleet.kueue._common
  - gpufleet.kueue._common.writes
  - gpufleet.kueue._object
options:
  node_labels:
    description: A mapping of the labels that its nodes have. Admitted pods get them as their node selector.
    type: raw
  node_taints:
    description:
      - A list of taints that a job must tolerate to get this flavor. Each is C(key=value:effect) as for kubectl, or a
        mapping with C(key), C(value) and C(effect). The effect is V(NoSchedule) by default.
    type: raw
  tolerations:
    description:
      - A list of tolerations that admitted pods get. Each is a mapping with C(key), C(operator), C(value), C(effect)
        and C(toleration_seconds), or C(key=value:effect).
      - In the short form, a key without a value tolerates every value.
    type: raw
  topology:
    description:
      - The Topology to schedule by. Needs O(node_labels). Stands for C(topologyName).
      - Once it is set, changing it needs V(replace) in O(allow). So do O(node_labels) and O(tolerations) before Kueue
        0.20, and O(node_taints) before 0.17.
    type: raw
"""

EXAMPLES = r"""
- name: Describe the H100 nodes
  gpufleet.kueue.resource_flavor:
    name: h100
    node_labels:
      nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3
    tolerations: [nvidia.com/gpu]

- name: Make a flavor for any node
  gpufleet.kueue.resource_flavor:
    name: any

- name: Remove a flavor that no queue uses
  gpufleet.kueue.resource_flavor:
    name: v100
    state: absent
"""

RETURN = r"""
resource:
  description: The ResourceFlavor in the cluster's API version, or what check mode would write. Null when absent.
  returned: success
  type: dict
changes:
  description: Every change, in order.
  returned: success
  type: list
  elements: str
  sample: [create ResourceFlavor h100]
"""

from ..module_utils._objects.manage import run_module


def main() -> None:
    run_module("ResourceFlavor")


if __name__ == "__main__":
    main()
