---
- name: Require a cluster
  ansible.builtin.import_playbook: _require_cluster.yml

- name: Write a kubeconfig for a team's service account
  hosts: gpu_clusters
  gather_facts: false
  tasks:
    - name: Require a file for each cluster
      ansible.builtin.assert:
        that: >-
          gpufleet_token_dest | default('') == '' or
          ansible_play_hosts_all | map('extract', hostvars, 'gpufleet_token_dest')
          | select('defined') | select('eq', gpufleet_token_dest) | list | length < 2
        fail_msg: gpufleet_token_dest is the same for several clusters. Use --limit, or leave it unset.
        quiet: true

    - name: Ask for a token and write the file
      gpufleet.kueue.team_kubeconfig:
        team: "{{ gpufleet_token_team | default('') }}"
        service_account: "{{ gpufleet_token_service_account | default(omit) }}"
        namespace: "{{ gpufleet_token_namespace | default(omit) }}"
        lifetime: "{{ gpufleet_token_lifetime | default(omit) }}"
        server: "{{ gpufleet_token_server | default(omit) }}"
        dest: "{{ gpufleet_token_dest | default(__gpufleet_dest, true) }}"
      vars:
        __gpufleet_dest: "{{ inventory_hostname }}-{{ gpufleet_token_team | default('') }}.kubeconfig"
      register: __gpufleet_kubeconfig

    - name: Show where it is
      ansible.builtin.debug:
        msg: "{{ __gpufleet_kubeconfig.dest }} is valid until {{ __gpufleet_kubeconfig.expires }}."
      when: not ansible_check_mode
