---
- name: Require a cluster, unless files are imported
  ansible.builtin.import_playbook: _require_cluster.yml
  when: not gpufleet_import_src | default('')

- name: Write inventory variables for an existing set-up
  # Only extra variables are known here. Files that the inventory names are imported for their cluster.
  hosts: "{{ 'localhost' if gpufleet_import_src | default('') else 'gpu_clusters' }}"
  gather_facts: false
  tasks:
    - name: Read the set-up and write the file
      gpufleet.kueue.inventory_import:
        dest: "{{ gpufleet_import_dest | default('imported/', true) }}"
      register: __gpufleet_import

    - name: Show what was imported
      ansible.builtin.import_tasks: tasks/_show_lines.yml
      vars:
        __gpufleet_lines: "{{ __gpufleet_import.summary + ['', __gpufleet_fate ~ __gpufleet_import.dest] }}"
        __gpufleet_fate: >-
          {{ 'Up to date: ' if not __gpufleet_import.changed else 'Would write: ' if ansible_check_mode else 'Written: ' }}

    - name: Hand the result to AWX
      ansible.builtin.set_stats:
        data:
          kueue_import: "{{ {inventory_hostname: __gpufleet_result} }}"
      vars:
        __gpufleet_result:
          content: "{{ __gpufleet_import.content }}"
          counts: "{{ __gpufleet_import.counts }}"
          mended: "{{ __gpufleet_import.mended }}"
          not_carried: "{{ __gpufleet_import.not_carried }}"
          notes: "{{ __gpufleet_import.notes }}"
