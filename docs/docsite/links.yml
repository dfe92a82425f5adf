---
edit_on_github:
  repository: gpufleet/kueue
  branch: main
  path_prefix: ""
extra_links:
  - description: Manual
    url: https://github.com/gpufleet/kueue/blob/main/README.md#manual
  - description: Changelog
    url: https://github.com/gpufleet/kueue/blob/main/CHANGELOG.md
