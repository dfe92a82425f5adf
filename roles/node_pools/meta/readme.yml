---
# `make generated` writes README.md from this.
about: >-
  The role gives each node the label `gpufleet/pool`, and its pool's other labels and taints. Nodes that no declared
  pool selects are pooled by the hardware that their labels and resources show.
manual: docs/discovery.md
requirements:
  - >-
    Accelerators are found only on nodes whose device plugin or labeller has published them.
example: |
  - name: Run the role node_pools
    hosts: gpu_clusters
    gather_facts: false
    vars:
      gpufleet_pools:
        - name: h100
          selector: {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3}
          taint: true
    roles:
      - gpufleet.kueue.node_pools
    post_tasks:
      - name: Show what changed
        ansible.builtin.debug:
          var: node_pools_gpufleet_result.changes
