---
# One host is one cluster. Without further settings, the current context of your kubeconfig is used.
gpu_clusters:
  hosts:
    my-cluster:
      ansible_connection: local
      # gpufleet_kubeconfig: ~/.kube/production
      # gpufleet_context: production
