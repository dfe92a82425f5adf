---
- name: Start kind
  hosts: gpu_clusters
  gather_facts: false
  tasks:
    - name: Create the cluster
      ansible.builtin.command:
        argv:
          - kind
          - create
          - cluster
          - --name={{ kind_name }}
          - --config={{ playbook_dir }}/files/cluster.yaml
          - --kubeconfig={{ gpufleet_kubeconfig }}
        creates: "{{ gpufleet_kubeconfig }}"
