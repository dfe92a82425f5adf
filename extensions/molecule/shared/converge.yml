---
- name: Converge
  ansible.builtin.import_playbook: gpufleet.kueue.site
