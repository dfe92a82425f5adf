---
- name: Show the summary
  ansible.builtin.debug:
    # Ansible's YAML output wraps the items of a list, and its JSON output escapes line breaks.
    msg: "{{ __gpufleet_lines | join(__gpufleet_newline) if __gpufleet_yaml else __gpufleet_lines }}"
  vars:
    __gpufleet_newline: "\n"
    __gpufleet_yaml: "{{ lookup('config', 'result_format', plugin_type='callback', plugin_name='default') == 'yaml' }}"
