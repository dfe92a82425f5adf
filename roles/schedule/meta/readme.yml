---
# `make generated` writes README.md from this.
about: >-
  The role stores the run's settings in the cluster, and writes a CronJob that applies them as time passes and nodes come and
  go. It also stops the idle jobs of queues with a `max_idle`. It reads every variable of the other roles.
manual: docs/schedule.md
requirements:
  - >-
    The other roles must have run with the same variables.
  - >-
    The cluster must be able to pull the collection's image.
example: |
  - name: Run the role schedule
    hosts: gpu_clusters
    gather_facts: false
    vars:
      gpufleet_schedule: {every: 10m, image: "registry.example.com/gpufleet:0.4.0"}
    roles:
      - gpufleet.kueue.schedule
    post_tasks:
      - name: Show what changed
        ansible.builtin.debug:
          var: schedule_gpufleet_result.changes
