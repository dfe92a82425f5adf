---
- name: Label and taint nodes into pools
  gpufleet.kueue.apply:
    stage: node_pools
