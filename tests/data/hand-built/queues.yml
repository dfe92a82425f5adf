apiVersion: kueue.x-k8s.io/v1beta1
kind: ClusterQueue
metadata:
  name: training
  labels: {owner: platform}
spec:
  cohort: lab
  namespaceSelector: {}
  preemption: {reclaimWithinCohort: Any}
  flavorFungibility: {whenCanPreempt: Preempt}
  resourceGroups:
    - coveredResources: [cpu, memory, nvidia.com/gpu]
      flavors:
        - name: a100
          resources:
            - {name: cpu, nominalQuota: 32500m}
            - {name: memory, nominalQuota: 256Gi}
            - {name: nvidia.com/gpu, nominalQuota: 8, lendingLimit: 2}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: serving}
spec:
  queueingStrategy: StrictFIFO
  namespaceSelector:
    matchLabels: {tier: production}
  resourceGroups:
    - coveredResources: [cpu, memory]
      flavors:
        - name: cpu
          resources:
            - {name: cpu, nominalQuota: 8}
            - {name: memory, nominalQuota: 100G}
---
apiVersion: kueue.x-k8s.io/v1beta1
kind: LocalQueue
metadata: {name: training, namespace: train}
spec: {clusterQueue: training}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: main, namespace: serve}
spec:
  clusterQueue: serving
  fairSharing: {weight: "2"}
