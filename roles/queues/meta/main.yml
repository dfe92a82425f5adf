---
galaxy_info:
  author: The gpufleet.kueue contributors
  description: Build flavors, queues and namespaces.
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
dependencies: []
