---
- name: Require a cluster
  ansible.builtin.import_playbook: _require_cluster.yml

- name: Migrate Kueue's storage to v1beta2
  hosts: gpu_clusters
  gather_facts: false
  tasks:
    - name: Rewrite the stored objects
      gpufleet.kueue.migrate_storage:
      register: __gpufleet_migration

    - name: Show what was rewritten
      ansible.builtin.debug:
        msg: "{{ __gpufleet_migration.msg }}"
