---
galaxy_info:
  author: The gpufleet.kueue contributors
  description: Set up KAI Scheduler, its shards and its queues.
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
dependencies: []
