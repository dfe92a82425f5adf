---
- name: Write the autoscalers' pools and overlays
  gpufleet.kueue.apply:
    stage: autoscaling
  register: autoscaling_gpufleet_result
