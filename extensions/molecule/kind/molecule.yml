---
# On kind, which needs Docker, kind, kubectl and the internet. The shared settings are in ../config.yml.
scenario:
  test_sequence: [destroy, create, prepare, converge, idempotence, verify, destroy]
