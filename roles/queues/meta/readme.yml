---
# `make generated` writes README.md from this.
about: >-
  The role gives each pool a ResourceFlavor, and each team a ClusterQueue, its namespaces, their LocalQueues and its
  members' access. It works out every quota from what the pools' nodes hold.
manual: docs/quota.md
requirements:
  - >-
    Kueue 0.10 or later must run in the cluster. The role `install` sees to that.
  - >-
    Jobs find their nodes only once the role `node_pools` has labelled them.
example: |
  - name: Run the role queues
    hosts: gpu_clusters
    gather_facts: false
    vars:
      gpufleet_pools:
        - {name: h100, selector: {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3}}
      gpufleet_teams:
        - {name: vision, quota: {h100: 8}, borrow: {h100: 8}}
        - {name: speech, share: 2}
    roles:
      - gpufleet.kueue.queues
    post_tasks:
      - name: Show what changed
        ansible.builtin.debug:
          var: queues_gpufleet_result.changes
