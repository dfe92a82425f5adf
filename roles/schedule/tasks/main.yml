---
- name: Write the schedule, and stop idle jobs
  gpufleet.kueue.apply:
    stage: schedule
  register: schedule_gpufleet_result
