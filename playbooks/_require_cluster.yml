---
# A play that matches no host succeeds, so this one runs on whatever host there is. It connects to none.
- name: Check the inventory
  hosts: gpu_clusters:all:localhost
  gather_facts: false
  tags: [always]
  tasks:
    - name: Require a cluster  # noqa: run-once[task]
      ansible.builtin.assert:
        that: groups['gpu_clusters'] | default([]) | intersect(ansible_play_hosts_all) | length > 0
        fail_msg: >-
          No cluster to work on: no host of the group gpu_clusters matches the inventory and --limit.
          Pass an inventory with -i, such as inventories/minimal.
        quiet: true
      run_once: true
