---
namespace: gpufleet
name: kueue
version: 0.4.0
readme: README.md
authors:
  - The gpufleet.kueue contributors
description: Share a Kubernetes GPU cluster between teams with Kueue, from one inventory.
license:
  - GPL-3.0-or-later
tags: [cloud, infrastructure, kubernetes, kueue, gpu]
dependencies:
  kubernetes.core: ">=5.2.0,<7.0.0"
repository: https://github.com/gpufleet/kueue
documentation: https://github.com/gpufleet/kueue/blob/main/README.md#manual
issues: https://github.com/gpufleet/kueue/issues
build_ignore:
  # For contributors.
  - .*
  - Makefile
  - ansible.cfg
  - collections
  - dist
  - extensions
  - pyproject.toml
  - requirements-*.txt
  - tests
  - tools
  # Only of use in a checkout, which is what AWX runs. An installed playbook is called as gpufleet.kueue.<name>.
  - awx/*.yml
  - drift.yml
  - execution-environment.yml
  - explain.yml
  - report.yml
  - site.yml
  # What playbooks and ansible-builder leave in a checkout.
  - "*.kubeconfig"
  - context
  - imported
  - reports
