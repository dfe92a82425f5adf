---
- name: Require a cluster
  ansible.builtin.import_playbook: _require_cluster.yml
  when: groups['all'] | length > 0

- name: Explain why jobs wait
  # A team's member has a kubeconfig, and no inventory.
  hosts: "{{ 'gpu_clusters' if groups['all'] | default([0]) else 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Find the causes
      gpufleet.kueue.job_explain:
      register: __gpufleet_explain

    - name: Show the causes
      ansible.builtin.import_tasks: tasks/_show_lines.yml
      vars:
        __gpufleet_lines: "{{ __gpufleet_explain.lines }}"

    # A workflow passes artifacts on as variables, and site.yml refuses unknown ones that start with gpufleet_.
    - name: Hand the causes to AWX
      ansible.builtin.set_stats:
        data:
          kueue_explain: "{{ {inventory_hostname: __gpufleet_explain.explanation} }}"
