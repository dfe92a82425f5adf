---
- name: Stop kind
  hosts: gpu_clusters
  gather_facts: false
  tasks:
    - name: Delete the cluster
      ansible.builtin.command:
        argv: [kind, delete, cluster, "--name={{ kind_name }}", "--kubeconfig={{ gpufleet_kubeconfig }}"]
      changed_when: true

    - name: Delete its kubeconfig
      ansible.builtin.file:
        path: "{{ gpufleet_kubeconfig }}"
        state: absent
