---
# Loads templates.yml into the AWX that CONTROLLER_HOST and CONTROLLER_OAUTH_TOKEN name. It talks to no cluster.
- name: Require a cluster
  ansible.builtin.import_playbook: ../playbooks/_require_cluster.yml

- name: Load the templates into AWX
  hosts: gpu_clusters
  connection: local
  gather_facts: false
  vars_files: [templates.yml]
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    __kueue_awx_organization: "{{ kueue_awx_organization | default('Default') }}"
    # Of the execution environment, the project, the inventory and its source, which all clusters share.
    __kueue_awx_shared_name: "{{ kueue_awx_name | default('Kueue') }}"
    __kueue_awx_plan_credential: "{{ kueue_awx_plan_credential | default(inventory_hostname ~ ' plan') }}"
    __kueue_awx_apply_credential: "{{ kueue_awx_apply_credential | default(inventory_hostname ~ ' apply') }}"
    __kueue_awx_inventory_path: >-
      {{ kueue_awx_inventory_path
         | default(ansible_inventory_sources[0] | realpath | relpath(playbook_dir | realpath | dirname)) }}

  tasks:
    - name: Require what has no default
      ansible.builtin.assert:
        that:
          - kueue_awx_project_url | default('') | length > 0
          - kueue_awx_image | default('') | length > 0
        fail_msg: >-
          Set kueue_awx_project_url to the git URL of this repository, and kueue_awx_image to the image that was built
          from execution-environment.yml.
        quiet: true

    - name: Require an inventory that AWX will find
      ansible.builtin.assert:
        that: not __kueue_awx_inventory_path.startswith(('../', '/'))
        fail_msg: >-
          AWX reads the inventory from the project, and {{ __kueue_awx_inventory_path }} is outside it. Commit it to
          this repository, or set kueue_awx_inventory_path to its path in the project.
        quiet: true

    - name: Require one inventory  # noqa: run-once[task]
      ansible.builtin.assert:
        that:
          - ansible_inventory_sources | length == 1 or kueue_awx_inventory_path is defined
          - __kueue_awx_loaded_paths | reject('equalto', __kueue_awx_inventory_path) | list | length == 0
        fail_msg: >-
          The AWX inventory {{ __kueue_awx_shared_name }} has one source, and these differ:
          {{ (__kueue_awx_loaded_paths + ansible_inventory_sources | list) | join(', ') }}. Give -i once. Load a further
          inventory under another kueue_awx_name, or delete the source in AWX to replace it.
        quiet: true
      vars:
        __kueue_awx_loaded_paths: >-
          {{ query('awx.awx.controller_api', 'inventory_sources', query_params={'name': __kueue_awx_shared_name})
             | map(attribute='source_path') | list }}
      run_once: true

    - name: Look for the cluster's credentials
      ansible.builtin.assert:
        that: query('awx.awx.controller_api', 'credentials', query_params={'name':item}) | length == 1
        fail_msg: >-
          AWX needs exactly one credential named '{{ item }}', of the type OpenShift or Kubernetes API Bearer Token.
        quiet: true
      loop: ["{{ __kueue_awx_plan_credential }}", "{{ __kueue_awx_apply_credential }}"]

    - name: Load what all clusters share  # noqa: run-once[task]
      run_once: true
      block:
        - name: Load the execution environment
          awx.awx.execution_environment:
            name: "{{ __kueue_awx_shared_name }}"
            organization: "{{ __kueue_awx_organization }}"
            image: "{{ kueue_awx_image }}"
            credential: "{{ kueue_awx_image_credential | default(omit) }}"

        - name: Load the project
          awx.awx.project:
            name: "{{ __kueue_awx_shared_name }}"
            organization: "{{ __kueue_awx_organization }}"
            scm_type: git
            scm_url: "{{ kueue_awx_project_url }}"
            scm_branch: "{{ kueue_awx_project_branch | default('') }}"
            credential: "{{ kueue_awx_project_credential | default(omit) }}"
            scm_update_on_launch: true

        - name: Load the inventory
          awx.awx.inventory:
            name: "{{ __kueue_awx_shared_name }}"
            organization: "{{ __kueue_awx_organization }}"

        - name: Fill the inventory from the project
          awx.awx.inventory_source:
            name: "{{ __kueue_awx_shared_name }}"
            organization: "{{ __kueue_awx_organization }}"
            inventory: "{{ __kueue_awx_shared_name }}"
            source: scm
            source_project: "{{ __kueue_awx_shared_name }}"
            source_path: "{{ __kueue_awx_inventory_path }}"
            update_on_launch: true
            # Else a variable that is removed from the repository would live on in AWX.
            overwrite: true
            overwrite_vars: true

    - name: Load the job templates
      awx.awx.job_template:
        name: "{{ item.name }}"
        description: "{{ item.description }}"
        organization: "{{ __kueue_awx_organization }}"
        project: "{{ __kueue_awx_shared_name }}"
        inventory: "{{ __kueue_awx_shared_name }}"
        execution_environment: "{{ __kueue_awx_shared_name }}"
        limit: "{{ inventory_hostname }}"
        playbook: "{{ item.playbook }}"
        job_type: "{{ item.job_type }}"
        diff_mode: "{{ item.diff_mode | default(false) }}"
        allow_simultaneous: "{{ item.allow_simultaneous | default(false) }}"
        credentials: "{{ item.credentials + kueue_awx_more_credentials | default([]) }}"
        extra_vars: "{{ __kueue_awx_extra_vars }}"
        survey_enabled: "{{ item.survey_enabled | default(false) }}"
        survey_spec: "{{ item.survey_spec | default(omit) }}"
      loop: "{{ __kueue_awx_job_templates }}"
      loop_control:
        label: "{{ item.name }}"

    - name: Load the schedules
      awx.awx.schedule:
        name: "{{ item.name }}"
        organization: "{{ __kueue_awx_organization }}"
        unified_job_template: "{{ item.unified_job_template }}"
        rrule: "{{ item.rrule }}"
        enabled: "{{ item.enabled | default(omit) }}"
      loop: "{{ __kueue_awx_schedules }}"
      loop_control:
        label: "{{ item.name }}"

    - name: Load the workflow
      awx.awx.workflow_job_template:
        name: "{{ __kueue_awx_workflow.name }}"
        description: "{{ __kueue_awx_workflow.description }}"
        organization: "{{ __kueue_awx_organization }}"
        extra_vars: "{{ __kueue_awx_workflow.extra_vars }}"
        survey_enabled: "{{ __kueue_awx_workflow.survey_enabled }}"
        survey_spec: "{{ __kueue_awx_workflow.survey_spec }}"

    - name: Load the workflow's nodes
      awx.awx.workflow_job_template_node:
        identifier: "{{ item.identifier }}"
        workflow_job_template: "{{ __kueue_awx_workflow.name }}"
        organization: "{{ __kueue_awx_organization }}"
        lookup_organization: "{{ __kueue_awx_organization }}"
        unified_job_template: "{{ item.unified_job_template | default(omit) }}"
        approval_node: "{{ item.approval_node | default(omit) }}"
        success_nodes: "{{ item.success_nodes | default(omit) }}"
      loop: "{{ __kueue_awx_workflow_nodes }}"
      loop_control:
        label: "{{ item.identifier }}"
