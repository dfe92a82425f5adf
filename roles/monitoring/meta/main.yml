---
galaxy_info:
  author: The gpufleet.kueue contributors
  description: Write alerts on Kueue, the queues and the budgets.
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
dependencies: []
