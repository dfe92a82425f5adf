---
# `make generated` writes README.md from this.
about: >-
  The role writes one PrometheusRule, with alerts on Kueue, the queues and the teams' budgets. Its folder `files` has a
  dashboard for Grafana.
manual: docs/alerts.md
requirements:
  - >-
    The Prometheus Operator must be installed, and its Prometheus must scrape Kueue.
  - >-
    The roles `install` and `queues` must have run with the same variables.
example: |
  - name: Run the role monitoring
    hosts: gpu_clusters
    gather_facts: false
    vars:
      gpufleet_alerts: true
      gpufleet_alert_labels: {release: kube-prometheus-stack}
    roles:
      - gpufleet.kueue.monitoring
    post_tasks:
      - name: Show what changed
        ansible.builtin.debug:
          var: monitoring_gpufleet_result.changes
