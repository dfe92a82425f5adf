---
- name: Stop the sandbox
  hosts: gpu_clusters
  gather_facts: false
  tasks:
    - name: Stop the control plane
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, tools.sandbox, down, --dir, "{{ sandbox_folder }}"]
        chdir: "{{ lookup('env', 'MOLECULE_PROJECT_DIRECTORY') }}"
      changed_when: true
