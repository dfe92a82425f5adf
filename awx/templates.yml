---
# What load.yml makes in AWX. Each entry holds options of the awx.awx module of its kind.
# A bearer-token credential names one cluster, so each cluster gets its own templates, limited to it.

__kueue_awx_name: Kueue {{ inventory_hostname }}

__kueue_awx_consent:
  name: Consent
  description: A run that takes one of these risks stops before its first write, unless it is chosen here.
  spec:
    - variable: gpufleet_allow
      question_name: Risks to accept
      question_description: Leave it empty, unless an earlier plan has asked for one.
      type: multiselect
      choices: [overcommit, shrink, drain, replace, adopt, node_replacement]
      required: false

__kueue_awx_job_templates:
  - name: "{{ __kueue_awx_name }}: plan"
    description: Shows what apply would change. Writes nothing.
    playbook: site.yml
    job_type: check
    diff_mode: true
    credentials: ["{{ __kueue_awx_plan_credential }}"]
    survey_enabled: true
    survey_spec: "{{ __kueue_awx_consent }}"

  - name: "{{ __kueue_awx_name }}: apply"
    description: Brings the cluster to what the inventory says. Launched on its own, it asks for no approval.
    playbook: site.yml
    job_type: run
    diff_mode: true
    credentials: ["{{ __kueue_awx_apply_credential }}"]
    survey_enabled: true
    survey_spec: "{{ __kueue_awx_consent }}"

  - name: "{{ __kueue_awx_name }}: drift"
    description: Fails if the cluster differs from the inventory. Writes nothing.
    playbook: drift.yml
    job_type: run
    diff_mode: true
    credentials: ["{{ __kueue_awx_plan_credential }}"]

  - name: "{{ __kueue_awx_name }}: report"
    description: Shows where the GPUs are.
    playbook: report.yml
    job_type: run
    allow_simultaneous: true
    credentials: ["{{ __kueue_awx_plan_credential }}"]

  - name: "{{ __kueue_awx_name }}: explain"
    description: Says why a job waits.
    playbook: explain.yml
    job_type: run
    allow_simultaneous: true
    credentials: ["{{ __kueue_awx_plan_credential }}"]
    survey_enabled: true
    survey_spec:
      name: Which job
      description: With no answers, every job that waits is explained.
      spec:
        - variable: gpufleet_explain_job
          question_name: Job
          # Since ansible-core 2.19, an answer such as 1234 arrives as a number.
          question_description: >-
            A job of any kind, its Workload or a pod, as name or namespace/name. A name that looks like a number needs
            its namespace in front.
          type: text
          required: false
        - variable: gpufleet_explain_namespace
          question_name: Namespace
          question_description: Where to look. Empty means everywhere.
          type: text
          required: false
        - variable: gpufleet_explain_limit
          question_name: Most jobs to describe
          type: integer
          min: 1
          max: 10000
          default: 20
          required: false

__kueue_awx_teams: "{{ gpufleet_teams | default([], true) | select('mapping') | list }}"
__kueue_awx_timed_rules: >-
  {{ gpufleet_reservations | default([], true) | list
     + __kueue_awx_teams | map(attribute='budget.when_spent', default='warn') | select('in', ['no_borrowing', 'hold']) | list
     + (__kueue_awx_teams + __kueue_awx_teams | map(attribute='queues', default=[]) | flatten)
       | select('mapping') | selectattr('max_idle', 'defined') | list }}
__kueue_awx_has_cron_job: "{{ gpufleet_schedule | default('') is mapping }}"
__kueue_awx_is_scheduled: >-
  {{ kueue_awx_reservations | default(__kueue_awx_timed_rules | length > 0 and not __kueue_awx_has_cron_job) | bool }}
# Only while AWX's schedule is on, so that a rule which is listed later is refused until this is loaded again.
__kueue_awx_extra_vars: >-
  {{ {'gpufleet_schedule': 'external'} if __kueue_awx_is_scheduled and not __kueue_awx_has_cron_job else {} }}

__kueue_awx_schedules:
  - name: "{{ __kueue_awx_name }}: drift"
    unified_job_template: "{{ __kueue_awx_name }}: drift"
    rrule: "{{ kueue_awx_drift_rrule | default('DTSTART:20260101T000000Z RRULE:FREQ=HOURLY;INTERVAL=1') }}"

  # It applies the whole inventory without approval, so it is on only where reservations, budgets or max_idle need it.
  - name: "{{ __kueue_awx_name }}: reservations"
    unified_job_template: "{{ __kueue_awx_name }}: apply"
    rrule: "{{ kueue_awx_reservations_rrule | default('DTSTART:20260101T000000Z RRULE:FREQ=MINUTELY;INTERVAL=15') }}"
    enabled: "{{ __kueue_awx_is_scheduled }}"

__kueue_awx_workflow:
  name: "{{ __kueue_awx_name }}: plan, approve and apply"
  description: Applies a plan once someone has approved it, and nothing that the plan did not show.
  extra_vars: {gpufleet_require_plan: true}
  survey_enabled: true
  survey_spec: "{{ __kueue_awx_consent }}"

# A node can only lead to one that exists, so the last comes first.
__kueue_awx_workflow_nodes:
  - identifier: apply
    unified_job_template: "{{ __kueue_awx_name }}: apply"
  - identifier: approve
    approval_node:
      name: "{{ __kueue_awx_name }}: approve the plan"
      description: >-
        Open this workflow's plan job. Its output shows the diff, any warnings and what each team gets. Its artifact
        kueue_plan lists every change: look for delete, replace, evict and terminate. The risks that were accepted are
        in its variable gpufleet_allow.
      timeout: "{{ kueue_awx_approval_timeout | default(86400) | int }}"
    success_nodes: [apply]
  - identifier: plan
    unified_job_template: "{{ __kueue_awx_name }}: plan"
    success_nodes: [approve]
