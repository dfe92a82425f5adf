---
# On the sandbox. The settings that the scenarios share are in ../config.yml.
scenario:
  test_sequence: [destroy, create, converge, idempotence, verify, destroy]
