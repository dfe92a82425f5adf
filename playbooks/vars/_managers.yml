---
# A pattern for the MultiKueue managers, whose names may hold colons. It is empty if there are none.
# Ansible has hostvars only once a play has run, so a playbook that uses this must begin with another play.
__gpufleet_managers: >-
  {%- for host in groups['gpu_clusters'] | default([]) if
      (hostvars | default({}))[host]['gpufleet_workers'] | default(false) -%}
    {{ '~^(' if loop.first else '|' }}{{ host | regex_escape }}{{ ')$' if loop.last else '' }}
  {%- endfor -%}
