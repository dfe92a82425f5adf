---
- name: Apply admission policies
  gpufleet.kueue.apply:
    stage: admission
  register: admission_gpufleet_result
