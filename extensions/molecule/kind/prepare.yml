---
- name: Make two workers look like GPU nodes
  hosts: gpu_clusters
  gather_facts: false
  environment:
    KUBECONFIG: "{{ gpufleet_kubeconfig }}"
  vars:
    devices: {nvidia.com/gpu: "8"}
  tasks:
    # kind waits only for the control plane.
    - name: Wait until every node is Ready
      ansible.builtin.command:
        argv: ["{{ kubectl }}", wait, nodes, --all, --for=condition=Ready, --timeout=300s]
      changed_when: false

    - name: Label them as GPU feature discovery would
      ansible.builtin.command:
        argv: "{{ [kubectl, 'label', 'nodes', '--overwrite'] + kind_gpu_nodes + labels }}"
      vars:
        labels:
          - nvidia.com/gpu.count=8
          - nvidia.com/gpu.memory=81559
          - nvidia.com/gpu.present=true
          - nvidia.com/gpu.product=NVIDIA-H100-80GB-HBM3
      changed_when: true

    # The kubelet keeps an extended resource that no device plugin claims, and starts pods that ask for it.
    - name: Advertise their GPUs
      ansible.builtin.command:
        argv:
          - "{{ kubectl }}"
          - patch
          - node/{{ item }}
          - --subresource=status
          - --type=merge
          - "--patch={{ {'status': {'capacity': devices, 'allocatable': devices}} | to_json }}"
      loop: "{{ kind_gpu_nodes }}"
      changed_when: true
