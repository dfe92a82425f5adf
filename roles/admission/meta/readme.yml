---
# `make generated` writes README.md from this.
about: >-
  The role adds ValidatingAdmissionPolicies to the teams' namespaces. They refuse jobs that could never start, and
  work that would take accelerators without a queue. No policy engine is needed.
manual: docs/policies.md
requirements:
  - >-
    The role `queues` must have run with the same pools and teams.
example: |
  - name: Run the role admission
    hosts: gpu_clusters
    gather_facts: false
    vars:
      gpufleet_admission_mode: warn
      gpufleet_teams:
        - {name: vision, admission_mode: deny}
        - {name: speech}
    roles:
      - gpufleet.kueue.admission
    post_tasks:
      - name: Show what changed
        ansible.builtin.debug:
          var: admission_gpufleet_result.changes
