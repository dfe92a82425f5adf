---
# `make generated` writes README.md from this.
about: >-
  The role writes the objects from which Karpenter or Exostellar launches the nodes of each pool with `autoscale`,
  and Karpenter's node overlays. On a cluster that has never had either, it does nothing.
manual: docs/autoscaling.md
requirements:
  - >-
    The autoscaler must be installed already. For Karpenter, the node class must exist too.
  - >-
    `gpufleet_node_overlays` needs Karpenter's feature gate NodeOverlay.
example: |
  - name: Run the role autoscaling
    hosts: gpu_clusters
    gather_facts: false
    vars:
      gpufleet_pools:
        - name: burst
          reserve: {cpu: 1, memory: 12Gi}
          autoscale:
            provider: karpenter
            max_nodes: 3
            node: {nvidia.com/gpu: 4, cpu: 48, memory: 192Gi}
            node_class: {name: default}
            instance_types: [{name: g6.12xlarge}]
    roles:
      - gpufleet.kueue.autoscaling
    post_tasks:
      - name: Show what changed
        ansible.builtin.debug:
          var: autoscaling_gpufleet_result.changes
