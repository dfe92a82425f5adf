---
apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
nodes:
  - role: control-plane
  # prepare.yml gives these two their GPUs.
  - role: worker
  - role: worker
  # Kueue's controller runs here, as the GPU pool is tainted.
  - role: worker
