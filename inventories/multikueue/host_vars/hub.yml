---
# yaml-language-server: $schema=../../../meta/variables.schema.json
# These quotas are of all workers together. The workers get the teams' namespaces and queue names from here.

gpufleet_workers: [east, west]
gpufleet_teams:
  - {name: vision, quota: {h100: 75%}, members: {groups: [vision]}}
  - {name: speech, members: {groups: [speech]}}
