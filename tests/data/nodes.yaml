# Model-written Node objects with invented names; none was captured from a cluster.
# Expected results: nodes.expected.yaml
# Load with `kubectl create -f`, which keeps status. The API server's TaintNodesByCondition
# admission plugin then adds node.kubernetes.io/not-ready to every node: disable it or remove the taint.
# No kubelet stands behind these nodes, so do not run the node lifecycle controller against them.
---
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Node
  metadata:
    name: node-01
    labels:
      feature.node.kubernetes.io/pci-10de.present: 'true'
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: node-01
      kubernetes.io/os: linux
      nvidia.com/cuda.driver-version.full: 550.107.02
      nvidia.com/gpu.count: '8'
      nvidia.com/gpu.family: hopper
      nvidia.com/gpu.memory: '81559'
      nvidia.com/gpu.present: 'true'
      nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3
      nvidia.com/gpu.replicas: '1'
      nvidia.com/gpu.sharing-strategy: none
      nvidia.com/mig.capable: 'true'
      nvidia.com/mig.config: all-disabled
      nvidia.com/mig.strategy: single
  spec:
    taints:
    - key: nvidia.com/gpu
      value: present
      effect: NoSchedule
  status:
    capacity:
      cpu: '192'
      memory: 2113929224Ki
      pods: '110'
      nvidia.com/gpu: '8'
      rdma/shared_mlx5: '63'
    allocatable:
      cpu: '192'
      memory: 2113826824Ki
      pods: '110'
      nvidia.com/gpu: '8'
      rdma/shared_mlx5: '63'
    conditions:
    - type: Ready
      status: 'True'
      reason: KubeletReady
- apiVersion: v1
  kind: Node
  metadata:
    name: node-02
    labels:
      feature.node.kubernetes.io/pci-10de.present: 'true'
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: node-02
      kubernetes.io/os: linux
      nvidia.com/cuda.driver-version.full: 580.126.16
      nvidia.com/gpu.count: '8'
      nvidia.com/gpu.family: hopper
      nvidia.com/gpu.memory: '81559'
      nvidia.com/gpu.present: 'true'
      nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3
      nvidia.com/gpu.replicas: '1'
      nvidia.com/gpu.sharing-strategy: none
      nvidia.com/mig.capable: 'true'
      nvidia.com/mig.config: all-disabled
      nvidia.com/mig.strategy: single
  spec:
    taints:
    - key: nvidia.com/gpu
      value: present
      effect: NoSchedule
  status:
    capacity:
      cpu: '192'
      memory: 2113929208Ki
      pods: '110'
      nvidia.com/gpu: '8'
      rdma/shared_mlx5: '63'
    allocatable:
      cpu: '192'
      memory: 2113826808Ki
      pods: '110'
      nvidia.com/gpu: '7'
      rdma/shared_mlx5: '63'
    conditions:
    - type: Ready
      status: 'True'
      reason: KubeletReady
- apiVersion: v1
  kind: Node
  metadata:
    name: node-03
    labels:
      feature.node.kubernetes.io/pci-10de.present: 'true'
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: node-03
      kubernetes.io/os: linux
      nvidia.com/cuda.driver-version.full: 550.107.02
      nvidia.com/gpu.count: '8'
      nvidia.com/gpu.family: hopper
      nvidia.com/gpu.memory: '81559'
      nvidia.com/gpu.present: 'true'
      nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3
      nvidia.com/gpu.replicas: '1'
      nvidia.com/gpu.sharing-strategy: none
      nvidia.com/mig.capable: 'true'
      nvidia.com/mig.config: all-disabled
      nvidia.com/mig.strategy: single
  spec:
    unschedulable: true
    taints:
    - key: nvidia.com/gpu
      value: present
      effect: NoSchedule
    - key: node.kubernetes.io/unschedulable
      effect: NoSchedule
  status:
    capacity:
      cpu: '192'
      memory: 2113929224Ki
      pods: '110'
      nvidia.com/gpu: '8'
      rdma/shared_mlx5: '63'
    allocatable:
      cpu: '192'
      memory: 2113826824Ki
      pods: '110'
      nvidia.com/gpu: '8'
      rdma/shared_mlx5: '63'
    conditions:
    - type: Ready
      status: 'True'
      reason: KubeletReady
- apiVersion: v1
  kind: Node
  metadata:
    name: node-04
    labels:
      feature.node.kubernetes.io/pci-0302_10de.present: 'true'
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: node-04
      kubernetes.io/os: linux
      nvidia.com/gpu.count: '8'
      nvidia.com/gpu.family: ampere
      nvidia.com/gpu.memory: '40537'
      nvidia.com/gpu.product: A100-SXM4-40GB
  status:
    capacity:
      cpu: '128'
      memory: 1056410708Ki
      pods: '110'
      nvidia.com/gpu: '8'
    allocatable:
      cpu: '128'
      memory: 1056308308Ki
      pods: '110'
      nvidia.com/gpu: '8'
    conditions:
    - type: Ready
      status: 'True'
      reason: KubeletReady
- apiVersion: v1
  kind: Node
  metadata:
    name: node-05
    labels:
      feature.node.kubernetes.io/pci-10de.present: 'true'
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: node-05
      kubernetes.io/os: linux
      nvidia.com/gpu.count: '8'
      nvidia.com/gpu.family: ampere
      nvidia.com/gpu.memory: '40960'
      nvidia.com/gpu.present: 'true'
      nvidia.com/gpu.product: NVIDIA-A100-SXM4-40GB
      nvidia.com/gpu.replicas: '1'
      nvidia.com/gpu.sharing-strategy: none
      nvidia.com/mig.strategy: single
  status:
    capacity:
      cpu: '128'
      memory: 1044790192Ki
      pods: '110'
      nvidia.com/gpu: '8'
      nvidia.com/mig-1g.5gb: '0'
      nvidia.com/mig-3g.20gb: '0'
    allocatable:
      cpu: '128'
      memory: 1044687792Ki
      pods: '110'
      nvidia.com/gpu: '8'
      nvidia.com/mig-1g.5gb: '0'
      nvidia.com/mig-3g.20gb: '0'
    conditions:
    - type: Ready
      status: 'True'
      reason: KubeletReady
- apiVersion: v1
  kind: Node
  metadata:
    name: node-06
    labels:
      feature.node.kubernetes.io/pci-10de.present: 'true'
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: node-06
      kubernetes.io/os: linux
      nvidia.com/gpu.count: '56'
      nvidia.com/gpu.family: ampere
      nvidia.com/gpu.memory: '4864'
      nvidia.com/gpu.present: 'true'
      nvidia.com/gpu.product: NVIDIA-A100-SXM4-40GB-MIG-1g.5gb
      nvidia.com/gpu.replicas: '1'
      nvidia.com/gpu.sharing-strategy: none
      nvidia.com/gpu.slices.ci: '1'
      nvidia.com/gpu.slices.gi: '1'
      nvidia.com/mig.capable: 'true'
      nvidia.com/mig.config: all-1g.5gb
      nvidia.com/mig.config.state: success
      nvidia.com/mig.strategy: single
  status:
    capacity:
      cpu: '128'
      memory: 1056410708Ki
      pods: '110'
      nvidia.com/gpu: '56'
    allocatable:
      cpu: '128'
      memory: 1056308308Ki
      pods: '110'
      nvidia.com/gpu: '56'
    conditions:
    - type: Ready
      status: 'True'
      reason: KubeletReady
- apiVersion: v1
  kind: Node
  metadata:
    name: node-07
    labels:
      feature.node.kubernetes.io/pci-10de.present: 'true'
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: node-07
      kubernetes.io/os: linux
      nvidia.com/gpu.count: '8'
      nvidia.com/gpu.family: ampere
      nvidia.com/gpu.memory: '81920'
      nvidia.com/gpu.present: 'true'
      nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB
      nvidia.com/gpu.replicas: '1'
      nvidia.com/gpu.sharing-strategy: none
      nvidia.com/mig-1g.10gb.count: '12'
      nvidia.com/mig-1g.10gb.memory: '9728'
      nvidia.com/mig-1g.10gb.product: NVIDIA-A100-SXM4-80GB-MIG-1g.10gb
      nvidia.com/mig-2g.20gb.count: '6'
      nvidia.com/mig-2g.20gb.memory: '19968'
      nvidia.com/mig-2g.20gb.product: NVIDIA-A100-SXM4-80GB-MIG-2g.20gb
      nvidia.com/mig-3g.40gb.count: '6'
      nvidia.com/mig-3g.40gb.memory: '40192'
      nvidia.com/mig-3g.40gb.product: NVIDIA-A100-SXM4-80GB-MIG-3g.40gb
      nvidia.com/mig.capable: 'true'
      nvidia.com/mig.config.state: success
      nvidia.com/mig.strategy: mixed
  status:
    capacity:
      cpu: '128'
      memory: 1056410708Ki
      pods: '110'
      nvidia.com/gpu: '2'
      nvidia.com/mig-1g.10gb: '12'
      nvidia.com/mig-2g.20gb: '6'
      nvidia.com/mig-3g.40gb: '6'
    allocatable:
      cpu: '128'
      memory: 1056308308Ki
      pods: '110'
      nvidia.com/gpu: '2'
      nvidia.com/mig-1g.10gb: '12'
      nvidia.com/mig-2g.20gb: '6'
      nvidia.com/mig-3g.40gb: '6'
    conditions:
    - type: Ready
      status: 'True'
      reason: KubeletReady
- apiVersion: v1
  kind: Node
  metadata:
    name: node-08
    labels:
      feature.node.kubernetes.io/pci-10de.present: 'true'
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: node-08
      kubernetes.io/os: linux
      nvidia.com/gpu.count: '1'
      nvidia.com/gpu.family: turing
      nvidia.com/gpu.memory: '16106127360'
      nvidia.com/gpu.present: 'true'
      nvidia.com/gpu.product: Tesla-T4-SHARED
      nvidia.com/gpu.replicas: '8'
      nvidia.com/mig.strategy: single
  status:
    capacity:
      cpu: '4'
      memory: 16105592Ki
      pods: '110'
      nvidia.com/gpu: '8'
    allocatable:
      cpu: '4'
      memory: 16003192Ki
      pods: '110'
      nvidia.com/gpu: '8'
    conditions:
    - type: Ready
      status: 'True'
      reason: KubeletReady
- apiVersion: v1
  kind: Node
  metadata:
    name: node-09
    labels:
      feature.node.kubernetes.io/pci-10de.present: 'true'
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: node-09
      kubernetes.io/os: linux
      nvidia.com/gpu.count: '2'
      nvidia.com/gpu.family: ada-lovelace
      nvidia.com/gpu.memory: '46068'
      nvidia.com/gpu.present: 'true'
      nvidia.com/gpu.product: NVIDIA-L40S
      nvidia.com/gpu.replicas: '10'
      nvidia.com/gpu.sharing-strategy: mps
      nvidia.com/mps.capable: 'true'
  status:
    capacity:
      cpu: '64'
      memory: 528205354Ki
      pods: '110'
      nvidia.com/gpu: '0'
      nvidia.com/gpu.shared: '20'
    allocatable:
      cpu: '64'
      memory: 528102954Ki
      pods: '110'
      nvidia.com/gpu: '0'
      nvidia.com/gpu.shared: '20'
    conditions:
    - type: Ready
      status: 'True'
      reason: KubeletReady
- apiVersion: v1
  kind: Node
  metadata:
    name: node-10
    labels:
      feature.node.kubernetes.io/pci-10de.present: 'true'
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: node-10
      kubernetes.io/os: linux
      nvidia.com/gpu.count: '1'
      nvidia.com/gpu.family: ampere
      nvidia.com/gpu.memory: '24576'
      nvidia.com/gpu.present: 'true'
      nvidia.com/gpu.product: NVIDIA-GeForce-RTX-3090
      nvidia.com/gpu.replicas: '1'
      nvidia.com/gpu.sharing-strategy: none
  status:
    capacity:
      cpu: '32'
      memory: 131833012Ki
      pods: '110'
      nvidia.com/gpu: '3'
    allocatable:
      cpu: '32'
      memory: 131730612Ki
      pods: '110'
      nvidia.com/gpu: '3'
    conditions:
    - type: Ready
      status: 'True'
      reason: KubeletReady
- apiVersion: v1
  kind: Node
  metadata:
    name: node-11
    labels:
      feature.node.kubernetes.io/pci-0300_102b.present: 'true'
      feature.node.kubernetes.io/pci-0302_10de.present: 'true'
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: node-11
      kubernetes.io/os: linux
  status:
    capacity:
      cpu: '64'
      memory: 528205354Ki
      pods: '110'
    allocatable:
      cpu: '64'
      memory: 528102954Ki
      pods: '110'
    conditions:
    - type: Ready
      status: 'True'
      reason: KubeletReady
- apiVersion: v1
  kind: Node
  metadata:
    name: node-12
    labels:
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: node-12
      kubernetes.io/os: linux
      nvidia.com/gpu.count: '4'
      nvidia.com/gpu.family: volta
      nvidia.com/gpu.memory: '16384'
      nvidia.com/gpu.present: 'true'
      nvidia.com/gpu.product: Tesla-V100-SXM2-16GB
      nvidia.com/gpu.replicas: '1'
  status:
    capacity:
      cpu: '48'
      memory: 263514892Ki
      pods: '110'
      nvidia.com/gpu: '0'
    allocatable:
      cpu: '48'
      memory: 263412492Ki
      pods: '110'
      nvidia.com/gpu: '0'
    conditions:
    - type: Ready
      status: 'True'
      reason: KubeletReady
- apiVersion: v1
  kind: Node
  metadata:
    name: node-13
    labels:
      amd.com/gpu.cu-count: '304'
      amd.com/gpu.device-id: 74a1
      amd.com/gpu.family: AI
      amd.com/gpu.product-name: AMD_Instinct_MI300X_OAM
      amd.com/gpu.vram: 192G
      beta.amd.com/gpu.cu-count: '304'
      beta.amd.com/gpu.cu-count.304: '8'
      beta.amd.com/gpu.device-id: 74a1
      beta.amd.com/gpu.device-id.74a1: '8'
      beta.amd.com/gpu.family: AI
      beta.amd.com/gpu.family.AI: '8'
      beta.amd.com/gpu.product-name: AMD_Instinct_MI300X_OAM
      beta.amd.com/gpu.product-name.AMD_Instinct_MI300X_OAM: '8'
      beta.amd.com/gpu.vram: 192G
      beta.amd.com/gpu.vram.192G: '8'
      feature.node.kubernetes.io/amd-gpu: 'true'
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: node-13
      kubernetes.io/os: linux
  status:
    capacity:
      cpu: '192'
      memory: 2377248512Ki
      pods: '110'
      amd.com/gpu: '8'
    allocatable:
      cpu: '192'
      memory: 2377146112Ki
      pods: '110'
      amd.com/gpu: '8'
    conditions:
    - type: Ready
      status: 'True'
      reason: KubeletReady
- apiVersion: v1
  kind: Node
  metadata:
    name: node-14
    labels:
      amd.com/gpu.cu-count: '304'
      amd.com/gpu.device-id: 74a1
      amd.com/gpu.family: AI
      amd.com/gpu.product-name: AMD_Instinct_MI300X_OAM
      amd.com/gpu.vram: 192G
      beta.amd.com/gpu.cu-count: '304'
      beta.amd.com/gpu.cu-count.304: '8'
      beta.amd.com/gpu.device-id: 74a1
      beta.amd.com/gpu.device-id.74a1: '8'
      beta.amd.com/gpu.family: AI
      beta.amd.com/gpu.family.AI: '8'
      beta.amd.com/gpu.product-name: AMD_Instinct_MI300X_OAM
      beta.amd.com/gpu.product-name.AMD_Instinct_MI300X_OAM: '8'
      beta.amd.com/gpu.vram: 192G
      beta.amd.com/gpu.vram.192G: '8'
      feature.node.kubernetes.io/amd-gpu: 'true'
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: node-14
      kubernetes.io/os: linux
  spec:
    taints:
    - key: node.kubernetes.io/unreachable
      effect: NoSchedule
    - key: node.kubernetes.io/unreachable
      effect: NoExecute
  status:
    capacity:
      cpu: '192'
      memory: 2377248504Ki
      pods: '110'
      amd.com/gpu: '8'
    allocatable:
      cpu: '192'
      memory: 2377146104Ki
      pods: '110'
      amd.com/gpu: '8'
    conditions:
    - type: Ready
      status: Unknown
      reason: NodeStatusUnknown
- apiVersion: v1
  kind: Node
  metadata:
    name: node-15
    labels:
      amd.com/gpu.cu-count: '38'
      amd.com/gpu.device-id: 74a1
      amd.com/gpu.family: AI
      amd.com/gpu.product-name: AMD_Instinct_MI300X_OAM
      amd.com/gpu.vram: 24G
      beta.amd.com/gpu.cu-count: '38'
      beta.amd.com/gpu.cu-count.38: '64'
      beta.amd.com/gpu.family: AI
      beta.amd.com/gpu.family.AI: '64'
      beta.amd.com/gpu.product-name: AMD_Instinct_MI300X_OAM
      beta.amd.com/gpu.product-name.AMD_Instinct_MI300X_OAM: '8'
      beta.amd.com/gpu.vram: 24G
      beta.amd.com/gpu.vram.24G: '64'
      feature.node.kubernetes.io/amd-gpu: 'true'
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: node-15
      kubernetes.io/os: linux
  status:
    capacity:
      cpu: '192'
      memory: 2377248512Ki
      pods: '110'
      amd.com/gpu: '64'
    allocatable:
      cpu: '192'
      memory: 2377146112Ki
      pods: '110'
      amd.com/gpu: '64'
    conditions:
    - type: Ready
      status: 'True'
      reason: KubeletReady
- apiVersion: v1
  kind: Node
  metadata:
    name: node-16
    labels:
      amd.com/gpu.cu-count.304: '5'
      amd.com/gpu.cu-count.38: '24'
      amd.com/gpu.device-id: 74a1
      amd.com/gpu.family: AI
      amd.com/gpu.product-name: AMD_Instinct_MI300X_OAM
      amd.com/gpu.vram.192G: '5'
      amd.com/gpu.vram.24G: '24'
      beta.amd.com/gpu.cu-count.304: '5'
      beta.amd.com/gpu.cu-count.38: '24'
      beta.amd.com/gpu.family: AI
      beta.amd.com/gpu.family.AI: '29'
      beta.amd.com/gpu.product-name: AMD_Instinct_MI300X_OAM
      beta.amd.com/gpu.product-name.AMD_Instinct_MI300X_OAM: '8'
      beta.amd.com/gpu.vram.192G: '5'
      beta.amd.com/gpu.vram.24G: '24'
      feature.node.kubernetes.io/amd-gpu: 'true'
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: node-16
      kubernetes.io/os: linux
  status:
    capacity:
      cpu: '192'
      memory: 2377248512Ki
      pods: '110'
      amd.com/spx_nps1: '5'
      amd.com/cpx_nps1: '24'
    allocatable:
      cpu: '192'
      memory: 2377146112Ki
      pods: '110'
      amd.com/spx_nps1: '5'
      amd.com/cpx_nps1: '24'
    conditions:
    - type: Ready
      status: 'True'
      reason: KubeletReady
- apiVersion: v1
  kind: Node
  metadata:
    name: node-17
    labels:
      gpu.intel.com/device.count: '2'
      gpu.intel.com/family: Flex_Series
      gpu.intel.com/product: Flex_170
      intel.feature.node.kubernetes.io/gpu: 'true'
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: node-17
      kubernetes.io/os: linux
  status:
    capacity:
      cpu: '64'
      memory: 263514892Ki
      pods: '110'
      gpu.intel.com/i915: '20'
      gpu.intel.com/monitoring: '1'
    allocatable:
      cpu: '64'
      memory: 263412492Ki
      pods: '110'
      gpu.intel.com/i915: '20'
      gpu.intel.com/monitoring: '1'
    conditions:
    - type: Ready
      status: 'True'
      reason: KubeletReady
- apiVersion: v1
  kind: Node
  metadata:
    name: node-18
    labels:
      feature.node.kubernetes.io/pci-1da3.present: 'true'
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: node-18
      kubernetes.io/os: linux
  status:
    capacity:
      cpu: '160'
      memory: 1056410708Ki
      pods: '110'
      habana.ai/gaudi: '8'
    allocatable:
      cpu: '160'
      memory: 1056308308Ki
      pods: '110'
      habana.ai/gaudi: '8'
    conditions:
    - type: Ready
      status: 'True'
      reason: KubeletReady
- apiVersion: v1
  kind: Node
  metadata:
    name: node-19
    labels:
      karpenter.k8s.aws/instance-accelerator-count: '12'
      karpenter.k8s.aws/instance-accelerator-manufacturer: aws
      karpenter.k8s.aws/instance-accelerator-name: inferentia2
      karpenter.sh/nodepool: inference
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: node-19
      kubernetes.io/os: linux
      node.kubernetes.io/instance-type: inf2.48xlarge
  status:
    capacity:
      cpu: '192'
      memory: 776470528Ki
      pods: '110'
      aws.amazon.com/neuron: '12'
      aws.amazon.com/neuroncore: '24'
    allocatable:
      cpu: 191450m
      memory: 736242688Ki
      pods: '110'
      aws.amazon.com/neuron: '12'
      aws.amazon.com/neuroncore: '24'
    conditions:
    - type: Ready
      status: 'True'
      reason: KubeletReady
- apiVersion: v1
  kind: Node
  metadata:
    name: node-20
    labels:
      cloud.google.com/gke-accelerator-count: '4'
      cloud.google.com/gke-nodepool: slice-a
      cloud.google.com/gke-tpu-accelerator: tpu-v5-lite-podslice
      cloud.google.com/gke-tpu-topology: 4x4
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: node-20
      kubernetes.io/os: linux
      node.kubernetes.io/instance-type: ct5lp-hightpu-4t
  spec:
    taints:
    - key: google.com/tpu
      value: present
      effect: NoSchedule
  status:
    capacity:
      cpu: '112'
      memory: 197132288Ki
      pods: '110'
      google.com/tpu: '4'
    allocatable:
      cpu: 111610m
      memory: 184549376Ki
      pods: '110'
      google.com/tpu: '4'
    conditions:
    - type: Ready
      status: 'True'
      reason: KubeletReady
- apiVersion: v1
  kind: Node
  metadata:
    name: node-21
    labels:
      cloud.google.com/gke-accelerator: nvidia-l4
      cloud.google.com/gke-gpu: 'true'
      cloud.google.com/gke-gpu-sharing-strategy: time-sharing
      cloud.google.com/gke-max-shared-clients-per-gpu: '3'
      cloud.google.com/gke-nodepool: shared-a
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: node-21
      kubernetes.io/os: linux
      node.kubernetes.io/instance-type: g2-standard-4
  spec:
    taints:
    - key: nvidia.com/gpu
      value: present
      effect: NoSchedule
  status:
    capacity:
      cpu: '4'
      memory: 16369152Ki
      pods: '110'
      nvidia.com/gpu: '3'
    allocatable:
      cpu: 3920m
      memory: 13586432Ki
      pods: '110'
      nvidia.com/gpu: '3'
    conditions:
    - type: Ready
      status: 'True'
      reason: KubeletReady
- apiVersion: v1
  kind: Node
  metadata:
    name: node-22
    labels:
      karpenter.k8s.aws/instance-gpu-count: '1'
      karpenter.k8s.aws/instance-gpu-manufacturer: nvidia
      karpenter.k8s.aws/instance-gpu-memory: '16384'
      karpenter.k8s.aws/instance-gpu-name: t4
      karpenter.sh/capacity-type: on-demand
      karpenter.sh/nodepool: gpu
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: node-22
      kubernetes.io/os: linux
      node.kubernetes.io/instance-type: g4dn.xlarge
  spec:
    taints:
    - key: nvidia.com/gpu
      value: 'true'
      effect: NoSchedule
  status:
    capacity:
      cpu: '4'
      memory: 16116152Ki
      pods: '110'
      nvidia.com/gpu: '1'
    allocatable:
      cpu: 3920m
      memory: 14828544Ki
      pods: '110'
      nvidia.com/gpu: '1'
    conditions:
    - type: Ready
      status: 'True'
      reason: KubeletReady
- apiVersion: v1
  kind: Node
  metadata:
    name: node-23
    labels:
      accelerator: nvidia
      kubernetes.azure.com/accelerator: nvidia
      kubernetes.azure.com/agentpool: gpunp
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: node-23
      kubernetes.io/os: linux
      node.kubernetes.io/instance-type: Standard_NC4as_T4_v3
  spec:
    taints:
    - key: sku
      value: gpu
      effect: NoSchedule
  status:
    capacity:
      cpu: '4'
      memory: 28736340Ki
      pods: '110'
      nvidia.com/gpu: '1'
    allocatable:
      cpu: 3860m
      memory: 24487764Ki
      pods: '110'
      nvidia.com/gpu: '1'
    conditions:
    - type: Ready
      status: 'True'
      reason: KubeletReady
- apiVersion: v1
  kind: Node
  metadata:
    name: node-24
    labels:
      feature.node.kubernetes.io/pci-0300_102b.present: 'true'
      feature.node.kubernetes.io/pci-8086.present: 'true'
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: node-24
      kubernetes.io/os: linux
      node-role.kubernetes.io/control-plane: ''
  spec:
    taints:
    - key: node-role.kubernetes.io/control-plane
      effect: NoSchedule
  status:
    capacity:
      cpu: '8'
      memory: 32777408Ki
      pods: '110'
    allocatable:
      cpu: '8'
      memory: 32675008Ki
      pods: '110'
    conditions:
    - type: Ready
      status: 'True'
      reason: KubeletReady
