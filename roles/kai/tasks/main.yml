---
- name: Set up KAI Scheduler, its shards and its queues
  gpufleet.kueue.apply:
    stage: kai
  register: kai_gpufleet_result
