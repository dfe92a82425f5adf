---
# Written by `make generated` from the definitions of the stages. Do not edit.
- name: Run the role
  ansible.builtin.import_tasks: main.yml
