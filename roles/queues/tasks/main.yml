---
- name: Build flavors, queues and namespaces
  gpufleet.kueue.apply:
    stage: queues
  register: queues_gpufleet_result
