"""Labels that autoscalers put on the nodes that they launch."""

from __future__ import annotations

from collections.abc import Mapping

CAPACITY_TYPE = "karpenter.sh/capacity-type"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"

_PROVISIONER_LABELS = ("karpenter.sh/nodepool", "karpenter.sh/provisioner-name", "cloud.google.com/compute-class")
OS, ARCH = "kubernetes.io/os", "kubernetes.io/arch"
# What most images are built for.
USUAL_PLATFORM = {OS: "linux", ARCH: "amd64"}


def is_provisioned(labels: Mapping[str, str]) -> bool:
    """Tell whether a node was launched to suit a pod, by Karpenter or by GKE's auto-provisioning."""
    is_auto_provisioned = labels.get("cloud.google.com/gke-nodepool", "").startswith("nap-")
    return is_auto_provisioned or any(label in labels for label in _PROVISIONER_LABELS)


def without_platform(labels: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in labels.items() if key not in USUAL_PLATFORM}
