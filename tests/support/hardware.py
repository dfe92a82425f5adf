"""Nodes of unusual kinds."""

from tools.driver.jobs import GPU
from tools.sandbox import fleet

ARCH = "kubernetes.io/arch"
ARM_TAINT = {"key": ARCH, "value": "arm64", "effect": "NoSchedule"}


def arm(name, labels=None, resources=None, tainted=True):
    return fleet.node(name, {ARCH: "arm64", **(labels or {})}, resources, [ARM_TAINT] if tainted else [])


def time_sliced(name):
    sharing = {f"{GPU}.replicas": "4", f"{GPU}.sharing-strategy": "time-slicing"}
    return fleet.node(name, {**fleet.nvidia_labels("NVIDIA-A10-SHARED", 4), **sharing}, {GPU: 16})


def system(name):
    return fleet.node(name, taints=[{"key": "CriticalAddonsOnly", "value": "true", "effect": "NoSchedule"}])
