---
- name: Require a cluster
  ansible.builtin.import_playbook: _require_cluster.yml

- name: Add up the GPU-hours
  hosts: gpu_clusters
  gather_facts: false
  tasks:
    - name: Ask Prometheus
      gpufleet.kueue.gpu_usage:
      register: __gpufleet_usage

    - name: Show the GPU-hours
      ansible.builtin.import_tasks: tasks/_show_lines.yml
      vars:
        __gpufleet_lines: "{{ __gpufleet_usage.lines + (__gpufleet_files if __gpufleet_usage.files else []) }}"
        __gpufleet_files: "{{ ['', 'Written:'] + __gpufleet_usage.files }}"

    # A workflow passes artifacts on as variables, and site.yml refuses unknown ones that start with gpufleet_.
    - name: Hand the figures to AWX
      ansible.builtin.set_stats:
        data:
          kueue_usage: "{{ {inventory_hostname: __gpufleet_usage.usage} }}"
