---
# yaml-language-server: $schema=../../../meta/variables.schema.json
# A pool that Karpenter grows from no node to three. Karpenter and the node class must exist already.

gpufleet_pools:
  - name: burst
    taints: [{key: nvidia.com/gpu, effect: NoSchedule}]  # the one taint that NVIDIA's device plugin tolerates
    reserve: {cpu: 1, memory: 12Gi}  # what the kubelet and the GPU operator take of each node
    autoscale:
      provider: karpenter
      max_nodes: 3
      node: {nvidia.com/gpu: 4, cpu: 48, memory: 192Gi, ephemeral-storage: 400Gi}
      node_class: default
      instance_types:  # the prices are examples, and only the plan shows them
        - {name: g6.12xlarge, prices: {on-demand: 4.6, spot: 1.9}}
        - {name: g5.12xlarge, prices: {on-demand: 5.67, spot: 2.4}}
      requirements: {karpenter.sh/capacity-type: on-demand}
      disruption: {consolidate_after: 10m}  # an empty node stays this long

# These need Karpenter's feature gate NodeOverlay.
gpufleet_node_overlays:
  - name: savings-plan
    pools: [burst]
    requirements: {node.kubernetes.io/instance-type: g5.12xlarge}
    price_adjustment: "-30%"
    weight: 10
  - name: fuse
    pools: [burst]
    capacity: {example.com/fuse: 4}

gpufleet_teams:
  - name: vision
    quota: {burst: 8}
  - name: speech
