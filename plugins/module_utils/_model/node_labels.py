"""Labels that autoscalers put on the nodes that they launch."""

from __future__ import annotations

CAPACITY_TYPE = "karpenter.sh/capacity-type"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"

# Their provisioners pick a machine to suit the pod, so today's nodes say nothing about tomorrow's.
PROVISIONER_LABELS = ("karpenter.sh/nodepool", "karpenter.sh/provisioner-name", "cloud.google.com/compute-class")
