"""Node objects that stand in for machines."""

from collections.abc import Mapping, Sequence

from .api import Object
from .kubelet import timestamp

ZONE = "topology.kubernetes.io/zone"


def node(
    name: str,
    labels: Mapping[str, str] | None = None,
    resources: Mapping[str, str | int] | None = None,
    taints: Sequence[Mapping[str, str]] = (),
    cpu: str | int = "64",
    memory: str = "512Gi",
    *,
    pods: int = 110,
    ephemeral_storage: str = "1000Gi",
    allocatable: Mapping[str, str | int] | None = None,
    ready: bool = True,
    unschedulable: bool = False,
) -> Object:
    """Return a Node. Allocatable equals capacity, except for what `allocatable` names."""
    capacity = {"cpu": cpu, "memory": memory, "pods": pods, "ephemeral-storage": ephemeral_storage, **(resources or {})}
    standard = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
    reason = "KubeletReady" if ready else "KubeletNotReady"
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {**standard, **(labels or {})}},
        "spec": {"taints": [dict(taint) for taint in taints], "unschedulable": unschedulable},
        "status": {
            "capacity": {key: str(value) for key, value in capacity.items()},
            "allocatable": {key: str(value) for key, value in {**capacity, **(allocatable or {})}.items()},
            "conditions": [
                {"type": "Ready", "status": str(ready), "reason": reason, "lastTransitionTime": timestamp()}
            ],
        },
    }


def nvidia_labels(product: str, count: int, memory_mib: int = 81559, family: str = "hopper") -> dict[str, str]:
    """What GPU feature discovery writes for whole cards."""
    return {
        "feature.node.kubernetes.io/pci-10de.present": "true",
        "nvidia.com/gpu.count": str(count),
        "nvidia.com/gpu.family": family,
        "nvidia.com/gpu.memory": str(memory_mib),
        "nvidia.com/gpu.present": "true",
        "nvidia.com/gpu.product": product,
        "nvidia.com/gpu.replicas": "1",
        "nvidia.com/gpu.sharing-strategy": "none",
        "nvidia.com/mig.capable": "true",
        "nvidia.com/mig.strategy": "single",
    }


def h100(name: str, zone: str = "zone-a") -> Object:
    return node(
        name,
        labels={**nvidia_labels("NVIDIA-H100-80GB-HBM3", 8), ZONE: zone},
        resources={"nvidia.com/gpu": 8, "rdma/shared_mlx5": 63, "hugepages-2Mi": "16Gi"},
        taints=[{"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}],
        cpu="192",
        memory="2048Gi",
    )


def a100(name: str, zone: str = "zone-a") -> Object:
    labels = {**nvidia_labels("NVIDIA-A100-SXM4-80GB", 4, 81920, "ampere"), ZONE: zone}
    return node(name, labels=labels, resources={"nvidia.com/gpu": 4})


def mi300x(name: str) -> Object:
    labels = {
        "amd.com/gpu.cu-count": "304",
        "amd.com/gpu.device-id": "74a1",
        "amd.com/gpu.family": "AI",
        "amd.com/gpu.product-name": "AMD_Instinct_MI300X_OAM",
        "amd.com/gpu.vram": "192G",
        "feature.node.kubernetes.io/amd-gpu": "true",
    }
    return node(name, labels=labels, resources={"amd.com/gpu": 8}, cpu="192", memory="2048Gi")


def control_plane(name: str = "control-plane") -> Object:
    role = "node-role.kubernetes.io/control-plane"
    return node(name, labels={role: ""}, taints=[{"key": role, "effect": "NoSchedule"}], cpu="8", memory="32Gi")


def mixed() -> list[Object]:
    """16 H100 (tainted), 8 A100, 8 MI300X, two CPU nodes and a control plane."""
    return [
        h100("h100-1", "zone-a"),
        h100("h100-2", "zone-b"),
        a100("a100-1", "zone-a"),
        a100("a100-2", "zone-b"),
        mi300x("mi300x-1"),
        node("cpu-1", memory="256Gi"),
        node("cpu-2", memory="256Gi"),
        control_plane(),
    ]


def cpu_only() -> list[Object]:
    """192 CPUs and 768Gi on three workers, and a control plane."""
    return [*(node(f"cpu-{number}", memory="256Gi") for number in (1, 2, 3)), control_plane()]
