---
- name: Require a cluster
  ansible.builtin.import_playbook: _require_cluster.yml

- name: Report where the GPUs are
  hosts: gpu_clusters
  gather_facts: false
  tasks:
    - name: Draw up the balance sheet
      gpufleet.kueue.fleet_report:
      register: __gpufleet_report

    - name: Show the balance sheet
      ansible.builtin.import_tasks: tasks/_show_lines.yml
      vars:
        __gpufleet_lines: "{{ __gpufleet_report.lines + (__gpufleet_files if __gpufleet_report.files else []) }}"
        __gpufleet_files: "{{ ['', 'Written:'] + __gpufleet_report.files }}"

    # A workflow passes artifacts on as variables, and site.yml refuses unknown ones that start with gpufleet_.
    - name: Hand the sheet to AWX
      ansible.builtin.set_stats:
        data:
          kueue_report: "{{ {inventory_hostname: __gpufleet_report.report} }}"
