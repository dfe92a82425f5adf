"""The instance types that Karpenter may launch."""

from collections.abc import Mapping, Sequence

from .api import Object
from .fleet import ZONE

CAPACITY_TYPE = "karpenter.sh/capacity-type"


def instance_type(
    name: str,
    prices: Mapping[str, float],
    resources: Mapping[str, str | int] | None = None,
    cpu: str | int = "64",
    memory: str = "512Gi",
    *,
    zones: Sequence[str] = ("zone-a",),
    pods: int = 110,
    ephemeral_storage: str = "1000Gi",
) -> Object:
    """Return a type that is offered in each zone, at `prices` by capacity type: `spot` or `on-demand`."""
    capacity = {"cpu": cpu, "memory": memory, "pods": pods, "ephemeral-storage": ephemeral_storage, **(resources or {})}
    return {
        "name": name,
        "architecture": "amd64",
        "operatingSystems": ["linux"],
        "resources": {key: str(value) for key, value in capacity.items()},
        "offerings": [
            {"Price": price, "Requirements": [_is(CAPACITY_TYPE, capacity_type), _is(ZONE, zone)]}
            for capacity_type, price in prices.items()
            for zone in zones
        ],
    }


def defaults() -> list[Object]:
    """Two types that differ only in price, so that price alone decides between them."""
    return [
        instance_type("G", {"spot": 4, "on-demand": 10}, {"nvidia.com/gpu": 4}),
        instance_type("H", {"on-demand": 20}, {"nvidia.com/gpu": 4}),
    ]


def _is(key: str, value: str) -> Object:
    return {"key": key, "operator": "In", "values": [value]}
