---
- name: Share the GPU clusters between teams
  ansible.builtin.import_playbook: gpufleet.kueue.site
