---
gpu_clusters:
  hosts:
    sandbox:
      ansible_connection: local
      ansible_python_interpreter: "{{ ansible_playbook_python }}"
      sandbox_folder: "{{ lookup('env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}/sandbox"
      gpufleet_kubeconfig: "{{ sandbox_folder }}/kubeconfig"
      gpufleet_kueue_manifest: "{{ (lookup('file', sandbox_folder ~ '/sandbox.json') | from_json).manifest }}"
      gpufleet_pools:
        - name: h100
          selector: {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3}
          taint: true
      gpufleet_teams:
        - name: vision
          quota: {h100: 12}
        - name: speech
