---
namespace: gpufleet
name: kueue
version: 0.1.0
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
build_ignore:
  - .*
  - Makefile
  - ansible.cfg
  - collections
  - dist
  - extensions/molecule
  - pyproject.toml
  - requirements-dev.txt
  - tests
