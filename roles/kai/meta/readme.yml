---
# `make generated` writes README.md from this.
about: >-
  The role installs KAI Scheduler, and gives each pool with `scheduler: kai` a shard and each team a queue in it. On
  a cluster that has never had such a pool, it does nothing.
manual: docs/kai.md
requirements:
  - >-
    Helm 3 or 4 is needed, unless someone else installs KAI 0.16 or later and `gpufleet_kai_install` is `external`.
  - >-
    Jobs find their nodes only once the role `node_pools` has labelled them.
  - >-
    The teams' namespaces come from the role `queues`.
example: |
  - name: Run the role kai
    hosts: gpu_clusters
    gather_facts: false
    vars:
      gpufleet_pools:
        - name: h100
          selector: {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3}
          scheduler: kai
      gpufleet_teams:
        - {name: vision, quota: {h100: 8}}
        - {name: speech}
    roles:
      - gpufleet.kueue.kai
    post_tasks:
      - name: Show what changed
        ansible.builtin.debug:
          var: kai_gpufleet_result.changes
