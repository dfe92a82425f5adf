"""Labels that autoscalers put on the nodes that they launch."""

from __future__ import annotations

CAPACITY_TYPE = "karpenter.sh/capacity-type"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"

# Nodes with these labels are launched to suit a pod, so existing nodes do not show how large one can be.
PROVISIONER_LABELS = ("karpenter.sh/nodepool", "karpenter.sh/provisioner-name", "cloud.google.com/compute-class")
OS, ARCH = "kubernetes.io/os", "kubernetes.io/arch"
# What most images are built for.
USUAL_PLATFORM = {OS: "linux", ARCH: "amd64"}


def without_platform(labels: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in labels.items() if key not in USUAL_PLATFORM}
