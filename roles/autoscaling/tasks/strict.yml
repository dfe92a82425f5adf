---
# Written by `make generated` from plugins/module_utils/_validate. Do not edit.
- name: Run the role
  ansible.builtin.import_tasks: main.yml
