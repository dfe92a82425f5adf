---
galaxy_info:
  author: The gpufleet.kueue contributors
  description: Have the cluster follow time and hardware between runs.
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
dependencies: []
