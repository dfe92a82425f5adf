---
# AWX lists a playbook only if it finds the short name import_playbook in it.
- name: Report where the GPUs are
  import_playbook: gpufleet.kueue.report  # noqa: fqcn[action-core]
