---
# yaml-language-server: $schema=../../../meta/variables.schema.json
# Pools of the same name on several workers are one pool on the manager.

gpufleet_pools:
  - {name: h100, selector: {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3}}
