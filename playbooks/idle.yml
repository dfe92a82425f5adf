---
- name: Require a cluster
  ansible.builtin.import_playbook: _require_cluster.yml

- name: Find who holds GPUs without using them
  hosts: gpu_clusters
  gather_facts: false
  tasks:
    - name: Compare the pods with their utilisation
      gpufleet.kueue.idle_gpu_info:
      register: __gpufleet_idle

    - name: Show the idle workloads
      ansible.builtin.import_tasks: tasks/_show_lines.yml
      vars:
        __gpufleet_lines: "{{ __gpufleet_idle.summary }}"

    - name: Hand the figures to AWX
      ansible.builtin.set_stats:
        data:
          kueue_idle: "{{ {inventory_hostname: __gpufleet_figures} }}"
      vars:
        __gpufleet_figures:
          method: "{{ __gpufleet_idle.method }}"
          totals: "{{ __gpufleet_idle.totals }}"
          teams: "{{ __gpufleet_idle.teams }}"
          workloads: "{{ __gpufleet_idle.workloads }}"
