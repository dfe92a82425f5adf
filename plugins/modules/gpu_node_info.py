#!/usr/bin/python
# Copyright: The gpufleet.kueue contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_node_info
short_description: Discover a cluster's accelerators and the pools that its nodes fall into
version_added: 0.1.0
description:
  - Recognises NVIDIA, AMD and Intel GPUs, Gaudi, Neuron and TPUs, whole or shared, and devices published through DRA.
  - Counts come from each node's status. Labels only describe.
extends_documentation_fragment:
  - gpufleet.kueue._common
  - gpufleet.kueue._common.reads
options:
  pools:
    description: Declared pools, written like C(gpufleet_pools), which is the default.
    type: raw
  exclude_nodes:
    description: Nodes that join no pool, written like C(gpufleet_exclude_nodes), which is the default.
    type: raw
  accelerators:
    description: Further resources that are accelerators, like C(gpufleet_accelerators), which is the default.
    type: raw
  capacity:
    description: V(installed) or V(healthy), like C(gpufleet_capacity), which is the default.
    type: raw
"""

EXAMPLES = r"""
- name: Discover the GPUs
  gpufleet.kueue.gpu_node_info:
  register: hardware

- name: Show the pool names that quotas can use
  ansible.builtin.debug:
    msg: "{{ hardware.pools | map(attribute='name') }}"
"""

RETURN = r"""
pools:
  description: The pools, by name.
  returned: success
  type: list
  elements: dict
  contains:
    name: {description: Name of the pool and of its flavor., type: str, sample: nvidia-h100-80gb-hbm3}
    declared: {description: Whether a selector of the inventory defines it., type: bool}
    node_count: {description: How many nodes it has., type: int}
    max_nodes: {description: The most that its autoscaler may give it. Null without one., type: int}
    scheduler: {description: V(kueue) or V(kai)., type: str}
    nodes: {description: Their names. Only this module returns them., type: list, elements: str}
    vendor: {description: As for a node. Null when its nodes differ., type: str}
    model: {description: As for a node. Null when its nodes differ., type: str}
    sharing: {description: As for a node. Null when its nodes differ., type: str}
    units: {description: The resources that a team's C(quota) counts., type: list, elements: str}
    resources: {description: The accelerators that O(capacity) counts., type: dict, sample: {nvidia.com/gpu: 16}}
    capacity:
      description: Everything that quotas can divide, after DaemonSets and the reserve.
      type: dict
      sample: {cpu: "380", memory: 4Ti, nvidia.com/gpu: "16"}
nodes:
  description: Every node, by name.
  returned: success
  type: list
  elements: dict
  contains:
    name: {description: The node's name., type: str}
    pool: {description: Its pool. Null when it is excluded or its driver has never been up., type: str}
    vendor: {description: "The maker, such as V(nvidia), V(amd) or V(huawei), or else V(none).", type: str}
    model: {description: The accelerator's model. Null when unknown., type: str}
    resources: {description: Allocatable accelerators above zero., type: dict, sample: {nvidia.com/gpu: 8}}
    physical_gpus: {description: Cards or chips in the machine. Null when unknown., type: int}
    sharing:
      description: V(none), V(time-slicing), V(mps), V(mig-single), V(mig-mixed) or V(partitioned).
      type: str
    dra_devices: {description: Devices published through ResourceSlices for each driver., type: dict}
    counts_toward_quota: {description: Whether O(capacity) counts any of its accelerators., type: bool}
    warnings: {description: What is wrong or inconsistent., type: list, elements: str}
"""

from typing import Any

from ..module_utils._cluster.reader import Reader
from ..module_utils._kube.client import ignoring_forbidden
from ..module_utils._run.module import ClusterModule
from ..module_utils._run.summary import node_data, pool_data
from ..module_utils._stages.registry import read_settings
from ..module_utils._stages.resolve import resolve_fleet

OPTIONS = ("pools", "exclude_nodes", "capacity", "accelerators")


def run(module: ClusterModule) -> dict[str, Any]:
    settings = read_settings({f"gpufleet_{option}": module.params[option] for option in OPTIONS}, module.problems)
    module.problems.raise_errors()
    reader = Reader(module.client())
    reader.read_hardware()
    if reader.cluster.resource_slices:
        # Their devices count if Kueue's configuration says so.
        reader.read_device_classes()
        with ignoring_forbidden():
            reader.read_controller()
    fleet = resolve_fleet(settings, reader.cluster, module.problems)
    module.problems.raise_errors()
    pools = [{**pool, "nodes": [node.name for node in fleet.pools[pool["name"]].nodes]} for pool in pool_data(fleet)]
    return {"changed": False, "pools": pools, "nodes": node_data(fleet, settings.capacity)}


def main() -> None:
    ClusterModule({option: {"type": "raw"} for option in OPTIONS}).run(run)


if __name__ == "__main__":
    main()
