---
- name: Apply admission policies
  gpufleet.kueue.apply:
    stage: admission
