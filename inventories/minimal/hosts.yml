---
# No configuration at all: Kueue is installed, nodes are pooled by their hardware, and one team named
# gpufleet gets everything. Submit to the queue gpufleet in the namespace gpufleet.
#
# One host is one cluster. Without further settings, the current context of your kubeconfig is used.
gpu_clusters:
  hosts:
    my-cluster:
      ansible_connection: local
      # gpufleet_kubeconfig: ~/.kube/production
      # gpufleet_context: production
