---
- name: Require a cluster
  ansible.builtin.import_playbook: _require_cluster.yml

- name: Simulate a history of jobs
  hosts: gpu_clusters
  gather_facts: false
  tasks:
    - name: Play the jobs
      gpufleet.kueue.simulate:
      register: __gpufleet_simulation

    - name: Show the figures
      ansible.builtin.import_tasks: tasks/_show_lines.yml
      vars:
        __gpufleet_lines: "{{ __gpufleet_simulation.lines + (__gpufleet_files if __gpufleet_simulation.files else []) }}"
        __gpufleet_files: "{{ ['', 'Written:'] + __gpufleet_simulation.files }}"

    # A workflow passes artifacts on as variables, and site.yml refuses unknown ones that start with gpufleet_.
    - name: Hand the figures to AWX
      ansible.builtin.set_stats:
        data:
          kueue_simulation: "{{ {inventory_hostname: __gpufleet_simulation.simulation} }}"
