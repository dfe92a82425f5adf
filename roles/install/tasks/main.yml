---
- name: Install Kueue and keep it configured
  gpufleet.kueue.apply:
    stage: install
  register: install_gpufleet_result
