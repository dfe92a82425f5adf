---
# `make generated` writes README.md from this.
about: >-
  The role installs Kueue from its release manifest or its Helm chart, upgrades it, and repairs hand edits. With
  `gpufleet_kueue_install: external` it writes nothing, and checks the Kueue that someone else installs.
manual: docs/install.md
requirements:
  - >-
    The manifest is downloaded from GitHub, unless `gpufleet_kueue_manifest` names another path or URL.
  - >-
    `gpufleet_kueue_install: helm` needs Helm 3 or 4.
  - >-
    `gpufleet_kueue_prometheus` needs the CRD of ServiceMonitor.
example: |
  - name: Run the role install
    hosts: gpu_clusters
    gather_facts: false
    vars:
      gpufleet_kueue_version: v0.19.2
      gpufleet_kueue_config:
        clientConnection: {qps: 100, burst: 200}
    roles:
      - gpufleet.kueue.install
    post_tasks:
      - name: Show what changed
        ansible.builtin.debug:
          var: install_gpufleet_result.changes
