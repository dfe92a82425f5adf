---
- name: Label and taint nodes into pools
  gpufleet.kueue.apply:
    stage: node_pools
  register: node_pools_gpufleet_result
