---
# No manifest is named, so the collection downloads its pinned release of Kueue.
gpu_clusters:
  hosts:
    kind:
      kind_name: gpufleet
      kind_gpu_nodes: ["{{ kind_name }}-worker", "{{ kind_name }}-worker2"]
      kubectl: kubectl
      runs_containers: true
      gpufleet_kubeconfig: "{{ lookup('env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}/kubeconfig"
