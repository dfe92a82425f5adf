---
- name: Build flavors, queues and namespaces
  gpufleet.kueue.apply:
    stage: queues
