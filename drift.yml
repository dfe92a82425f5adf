---
# AWX lists a playbook only if it finds the short name import_playbook in it.
- name: Check that the clusters are as the inventory says
  import_playbook: gpufleet.kueue.drift  # noqa: fqcn[action-core]
