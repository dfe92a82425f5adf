---
gpu_clusters:
  hosts:
    sandbox:
      sandbox_folder: "{{ lookup('env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}/sandbox"
      sandbox_files: "{{ lookup('file', sandbox_folder ~ '/sandbox.json') | from_json }}"
      kubectl: "{{ sandbox_files.kubectl }}"
      runs_containers: false
      gpufleet_kubeconfig: "{{ sandbox_folder }}/kubeconfig"
      gpufleet_kueue_manifest: "{{ sandbox_files.manifest }}"
