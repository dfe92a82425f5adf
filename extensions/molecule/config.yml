---
# The collection is used where it lies, so nothing is fetched from Galaxy.
prerun: false
dependency:
  name: galaxy
  enabled: false

ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/inventory
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/../shared/inventory
  env:
    ANSIBLE_COLLECTIONS_PATH: ${MOLECULE_PROJECT_DIRECTORY}/collections
  playbooks:
    converge: ../shared/converge.yml
    verify: ../shared/verify.yml
