---
# With these made beforehand, Secrets and ConfigMaps need no cluster-wide right.
# Never delete this file from a cluster: Kueue runs in the second.
apiVersion: v1
kind: Namespace
metadata:
  name: gpufleet-system
---
apiVersion: v1
kind: Namespace
metadata:
  name: kueue-system
