---
- name: Write the alerts
  gpufleet.kueue.apply:
    stage: monitoring
  register: monitoring_gpufleet_result
