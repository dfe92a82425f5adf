---
# yaml-language-server: $schema=../../../meta/variables.schema.json
# GPUs that NVIDIA's DRA driver publishes need no setting of their own. docs/dra.md explains how they count.

gpufleet_pools:
  - {name: h100, selector: {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3}}

gpufleet_teams:
  - {name: vision, quota: {h100: 4}, borrow: false, members: {groups: [vision]}}
  - {name: speech}
  - {name: research}
