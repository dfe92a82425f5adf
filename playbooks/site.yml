---
- name: Require a cluster
  ansible.builtin.import_playbook: _require_cluster.yml

- name: Share the GPU clusters between teams
  hosts: "gpu_clusters{{ ',!' ~ __gpufleet_managers if __gpufleet_managers else '' }}"
  gather_facts: false
  vars_files: [vars/_managers.yml]
  vars: &vars
    __gpufleet_all_stages: [install, node_pools, queues, kai, autoscaling, admission, monitoring, schedule]
    __gpufleet_stages: >-
      {{ __gpufleet_all_stages
         | select('in', __gpufleet_all_stages if ansible_run_tags | intersect(['all', 'tagged']) else ansible_run_tags)
         | reject('in', ansible_skip_tags) | list }}

  pre_tasks: &plan
    - name: Read the cluster and plan every change
      gpufleet.kueue.plan:
        stages: "{{ __gpufleet_stages }}"
      register: __gpufleet_plan
      tags: [always]

    - name: Show the plan
      ansible.builtin.import_tasks: tasks/_show_lines.yml
      vars:
        __gpufleet_lines: "{{ __gpufleet_plan.summary }}"
      tags: [always]

    # A workflow passes it on as a variable, to which gpufleet_require_plan holds the next run.
    - name: Hand the plan to AWX
      ansible.builtin.set_stats:
        data:
          kueue_plan: "{{ {inventory_hostname: __gpufleet_plan.review} }}"
      tags: [always]

  roles: &stages
    - role: gpufleet.kueue.install
      tags: [install]
    - role: gpufleet.kueue.node_pools
      tags: [node_pools]
    - role: gpufleet.kueue.queues
      tags: [queues]
    - role: gpufleet.kueue.kai
      tags: [kai]
      when: __gpufleet_plan is not defined or 'kai' in __gpufleet_plan.stages
    - role: gpufleet.kueue.autoscaling
      tags: [autoscaling]
      when: __gpufleet_plan is not defined or 'autoscaling' in __gpufleet_plan.stages
    - role: gpufleet.kueue.admission
      tags: [admission]
    - role: gpufleet.kueue.monitoring
      tags: [monitoring]
      when: __gpufleet_plan is not defined or 'monitoring' in __gpufleet_plan.stages
    - role: gpufleet.kueue.schedule
      tags: [schedule]
      when: __gpufleet_plan is not defined or 'schedule' in __gpufleet_plan.stages

# A manager's plan needs those of its workers.
- name: Send the managers' jobs to their workers
  hosts: "gpu_clusters,{{ '&' ~ __gpufleet_managers if __gpufleet_managers else '!gpu_clusters' }}"
  gather_facts: false
  vars_files: [vars/_managers.yml]
  vars: *vars
  pre_tasks: *plan
  roles: *stages
