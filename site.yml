---
# AWX lists a playbook only if it finds the short name import_playbook in it.
- name: Share the GPU clusters between teams
  import_playbook: gpufleet.kueue.site  # noqa: fqcn[action-core]
