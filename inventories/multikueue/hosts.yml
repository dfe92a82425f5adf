---
# One manager, which takes the jobs, and two workers, which run them. docs/multikueue.md explains the rest.
gpu_clusters:
  vars:
    ansible_connection: local
  hosts:
    hub:
      gpufleet_context: hub
    east:
      gpufleet_context: east
    west:
      gpufleet_context: west
      # The address at which the manager reaches this cluster, if it is not the kubeconfig's.
      # gpufleet_worker_server: https://west.internal.example.com:6443
