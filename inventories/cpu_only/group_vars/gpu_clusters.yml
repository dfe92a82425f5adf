---
# yaml-language-server: $schema=../../../meta/variables.schema.json
# Hand-written queues on a cluster without GPUs. A spec is Kueue's own, in either API version.

gpufleet_resource_flavors:
  - name: default-flavor  # without nodeLabels, it stands for any node

gpufleet_cluster_queues:
  - name: cluster-queue
    # Two namespaces share the quota, each under its own name for the queue.
    # The namespaceSelector is filled in from this list.
    namespaces:
      - {name: test, local_queue: test-queue}
      - {name: production, local_queue: production-queue}
    spec:
      resourceGroups:
        - coveredResources: [cpu, memory, pods]
          flavors:
            - name: default-flavor
              resources:
                - {name: cpu, nominalQuota: 148}
                - {name: memory, nominalQuota: 480Gi}
                - {name: pods, nominalQuota: 32}
