---
- name: Require a cluster
  ansible.builtin.import_playbook: _require_cluster.yml

- name: Remove the queues and Kueue
  hosts: gpu_clusters
  gather_facts: false
  tasks:
    - name: Remove everything that site.yml made
      gpufleet.kueue.uninstall:
      register: __gpufleet_removal

    - name: Show what was removed
      ansible.builtin.debug:
        msg: "{{ __gpufleet_removal.msg }}"
