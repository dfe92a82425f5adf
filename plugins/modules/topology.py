#!/usr/bin/python
# Copyright: The gpufleet.kueue contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: topology
short_description: Manage a Kueue Topology
version_added: 0.1.0
description:
  - A Topology lists the node labels by which Kueue places the pods of a job close together.
  - One that a ResourceFlavor uses is neither deleted nor replaced. Remove that use first.
extends_documentation_fragment:
  - gpufleet.kueue._common
  - gpufleet.kueue._common.writes
  - gpufleet.kueue._object
options:
  levels:
    description:
      - A list of node labels, the widest first. V(kubernetes.io/hostname) can only be the last.
      - Required, here or in O(spec). Changing it needs V(replace) in O(allow).
    type: raw
"""

EXAMPLES = r"""
- name: Describe the data centre
  gpufleet.kueue.topology:
    name: racks
    levels: [topology.kubernetes.io/zone, example.com/rack, kubernetes.io/hostname]

- name: Schedule a flavor by it
  gpufleet.kueue.resource_flavor:
    name: h100
    node_labels: {example.com/pool: h100}
    topology: racks
"""

RETURN = r"""
resource:
  description: The Topology in the cluster's API version, or what check mode would write. Null when absent.
  returned: success
  type: dict
changes:
  description: Every change, in order.
  returned: success
  type: list
  elements: str
  sample: [create Topology racks]
"""

from ..module_utils._objects.manage import run_module


def main() -> None:
    run_module("Topology")


if __name__ == "__main__":
    main()
