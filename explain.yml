---
# AWX lists a playbook only if it finds the short name import_playbook in it.
- name: Explain why jobs wait
  import_playbook: gpufleet.kueue.explain  # noqa: fqcn[action-core]
