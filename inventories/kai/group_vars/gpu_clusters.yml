---
# yaml-language-server: $schema=../../../meta/variables.schema.json
# KAI Scheduler keeps the quota of the H100s. Kueue keeps that of every other pool. Needs Helm 3 or 4.

gpufleet_pools:
  - name: h100
    selector: {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3}
    scheduler: kai
    shard:
      placement: {gpu: binpack, cpu: spread}
      queue_depth: {allocate: 100, reclaim: 20}
      min_runtime: {reclaim: 10m}  # a borrower runs this long before the owner can evict it

gpufleet_kai_config:
  json_logs: true
  service_annotations: {example.com/scrape: "true"}

# A job of vision names the queue vision-h100: see docs/kai.md.
gpufleet_teams:
  - name: vision
    quota: {h100: 8}
    borrow: {h100: 4}
  - name: speech
