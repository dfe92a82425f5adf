---
gpu_clusters:
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    gpufleet_pools:
      - name: h100
        selector: {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3}
        taint: true
    gpufleet_teams:
      - name: vision
        quota: {h100: 12}
      - name: speech
