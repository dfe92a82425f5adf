---
# yaml-language-server: $schema=../../../meta/variables.schema.json
# Fourteen teams in three departments. docs/organisation.md explains each rule.

gpufleet_pools:
  - {name: h100, selector: {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3}}

gpufleet_departments:
  - {name: research, quota: {h100: 50%}, share: 2}
  - {name: language, department: research, share: 2}
  - {name: product, quota: {h100: 50%}, share: 1, borrow: {h100: 25%}}

gpufleet_teams:
  - name: vision
    department: research
    share: 2
    per_user: true
    members: {users: [ada, bo]}
    max_runtime: 48h
    default_runtime: 8h
  - {name: robotics, department: research, borrow_weight: 2}
  - {name: biology, department: research}
  - {name: theory, department: research, spec: {queueingStrategy: StrictFIFO}}
  - {name: interns, department: research, share: 0, max_gpus: 2, max_runtime: 4h, default_runtime: 1h}
  - {name: speech, department: language}
  - {name: translation, department: language}
  - {name: dialogue, department: language}
  - name: search
    department: product
    quota: {h100: 50%}
    preempt_lower_priority: true
    members: {groups: [search], access: interactive}
    queues:
      - {name: serving, quota: {h100: 50%}, preemptible: false}
      - {name: notebooks, quota: {h100: 25%}, max_gpus: 1, max_runtime: 8h, default_runtime: 8h}
  - {name: ads, department: product}
  - {name: maps, department: product}
  - {name: photos, department: product}
  - {name: safety, department: product}
  - {name: support, department: product}

gpufleet_priority_classes:
  - {name: normal, value: 100, default: true}
  - {name: urgent, value: 1000, teams: [product]}

gpufleet_reservations:
  - {name: deadline, team: vision, quota: {h100: 50%}, from: 2027-01-10T09:00Z, until: 2027-01-17T09:00Z}
  - {name: firmware, maintenance: [h100], from: 2027-02-01T06:00Z, until: 2027-02-01T12:00Z, lead_time: 48h}

# Reservations take effect only through runs. This CronJob makes one every ten minutes.
gpufleet_schedule: {every: 10m, image: "registry.example.com/gpufleet:0.4.0"}
