---
- name: Require a cluster
  ansible.builtin.import_playbook: _require_cluster.yml

- name: Check that the clusters are as the inventory says
  hosts: "gpu_clusters{{ ',!' ~ __gpufleet_managers if __gpufleet_managers else '' }}"
  gather_facts: false
  check_mode: true
  vars_files: [vars/_managers.yml]
  vars: &vars
    # Nothing is written, so a guard would only hide what differs.
    gpufleet_allow: [overcommit, shrink, drain, replace, adopt, node_replacement]
  tasks: &tasks
    - name: Read the cluster and plan every change
      gpufleet.kueue.plan:
      register: __gpufleet_plan

    - name: Hand the plan to AWX
      ansible.builtin.set_stats:
        data:
          kueue_drift: "{{ {inventory_hostname: __gpufleet_plan.review} }}"

    - name: Show what differs
      gpufleet.kueue.apply:
        stage: "{{ item }}"
      loop: "{{ __gpufleet_plan.stages | list }}"
      register: __gpufleet_stages
      when: __gpufleet_plan.drift

    - name: Fail on drift
      ansible.builtin.fail:
        msg: >-
          The cluster differs from the inventory. site.yml would
          {{ __gpufleet_changes[:20] | join(', ') }}{{ ' and more' if __gpufleet_changes | length > 20 else '' }}.
      vars:
        __gpufleet_changes: "{{ __gpufleet_stages.results | map(attribute='changes') | flatten }}"
      when: __gpufleet_plan.drift

# A manager's plan needs those of its workers.
- name: Check that the managers are as the inventory says
  hosts: "gpu_clusters,{{ '&' ~ __gpufleet_managers if __gpufleet_managers else '!gpu_clusters' }}"
  gather_facts: false
  check_mode: true
  vars_files: [vars/_managers.yml]
  vars: *vars
  tasks: *tasks
