---
# What the CronJob of gpufleet_schedule runs.
- name: Follow time and hardware
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Apply the stored settings
      gpufleet.kueue.scheduled_run:
      register: __gpufleet_run

    - name: Show what has changed
      ansible.builtin.debug:
        var: __gpufleet_run.changes
