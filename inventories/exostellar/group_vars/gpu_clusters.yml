---
# yaml-language-server: $schema=../../../meta/variables.schema.json
# A CPU pool that Exostellar grows. This has never run against Exostellar itself: see docs/autoscaling.md.

gpufleet_pools:
  - name: elastic
    taints: [{key: exokarpenter.sh/x-compute, value: "true"}]
    autoscale:
      provider: exostellar
      max_nodes: 10
      node: {cpu: 16, memory: 60Gi, ephemeral-storage: 40Gi}
      requirements:
        karpenter.k8s.exostellar/instance-family: [m5]
        karpenter.k8s.aws/instance-cpu: [16]
      disruption: {consolidate_after: 1m}
      exostellar:
        subnet_selector_terms:
          - tags: {karpenter.sh/discovery: my-cluster}
        security_group_selector_terms:
          - tags: {karpenter.sh/discovery: my-cluster}
        xcompute:
          version: xspot-3.2.2
          node_image_name: k8s-131
          node_volume_size_gb: 50
          controller: {instance_type: c5.large}
          worker:
            instance_types: ["m5:0"]
            spot_types: ["m5:1", "m5d:0"]
        workload_optimizer: false
        infrastructure_optimizer: true

gpufleet_teams:
  - name: analytics
    share: 3
  - name: research
