---
# yaml-language-server: $schema=../../../meta/variables.schema.json
# Three teams on mixed hardware: H100s, A100s, and whatever else discovery finds.

# Declaring a pool gives it a short name and settings. Nodes that no pool selects are pooled by
# discovery, under names such as amd-mi300x and cpu.
gpufleet_pools:
  - name: h100
    selector: {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3}
    taint: true  # keeps unqueued pods off; queued jobs get the toleration
    reserve: {cpu: 2, memory: 8Gi}  # per node, on top of what DaemonSets request
  - name: a100
    selector: {nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB}

gpufleet_teams:
  # Fixed quotas come first. They count GPUs, and CPU and memory are split in proportion to those.
  - name: vision
    namespaces: [vision-dev, vision-prod]
    quota: {h100: 8, a100: 25%}
    borrow: {h100: 8}  # at most 8 more H100s while they are idle

  # What is left of every pool is split by share, here two to one.
  - name: speech
    share: 2
    default_queue: true  # work without a queue label is queued, not refused
  - name: research

# A job picks one with the label kueue.x-k8s.io/priority-class.
gpufleet_priority_classes:
  - {name: high, value: 1000, description: Deadline work}
  - {name: low, value: 10, description: Work that can wait}
