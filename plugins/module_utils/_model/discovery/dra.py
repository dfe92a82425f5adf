"""Accelerators that drivers publish through ResourceSlices."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from .registry import VENDORS


@dataclass(frozen=True, slots=True)
class Published:
    """One driver's devices on one node."""

    devices: int
    cards: int | None
    partitioned: bool
    products: frozenset[str]
    # How many of the devices a taint keeps new claims off.
    tainted: int = 0
    # Whether its cards are cut into slices as claims ask for them.
    is_cut_on_demand: bool = False


class _Device(NamedTuple):
    kind: str
    product: str
    uuid: str
    parent: str
    counter_sets: frozenset[tuple[str, str]]
    is_tainted: bool

    @property
    def is_partition(self) -> bool:
        return self.kind == "mig" or "partition" in self.kind


def published(resource_slices: Sequence[dict[str, Any]]) -> dict[str, dict[str, Published]]:
    """Return the accelerators by node name and driver."""
    drivers = {vendor.dra_driver for vendor in VENDORS if vendor.dra_driver}
    pools: dict[tuple[str, str], list[dict[str, Any]]] = defaultdict(list)
    for resource_slice in resource_slices:
        spec = resource_slice.get("spec") or {}
        if spec.get("driver") in drivers:
            pools[spec["driver"], (spec.get("pool") or {}).get("name") or spec.get("nodeName") or ""].append(spec)

    found: dict[tuple[str, str], dict[tuple[str, str], _Device]] = defaultdict(dict)
    for (driver, pool), specs in pools.items():
        newest = max(map(_generation, specs))
        for spec in (spec for spec in specs if _generation(spec) == newest):
            for device in spec.get("devices") or []:
                # v1beta1 nests everything but the name.
                body = device.get("basic") or device
                if node := spec.get("nodeName") or body.get("nodeName"):
                    found[node, driver][pool, device.get("name")] = _device(body, pool)

    by_node: dict[str, dict[str, Published]] = defaultdict(dict)
    for (node, driver), devices in found.items():
        by_node[node][driver] = _count(list(devices.values()))
    return dict(by_node)


def _generation(spec: dict[str, Any]) -> int:
    return int((spec.get("pool") or {}).get("generation") or 0)


def _device(body: dict[str, Any], pool: str) -> _Device:
    # A driver may or may not put its own domain before an attribute's name.
    text = {key.rpartition("/")[2]: value.get("string") for key, value in (body.get("attributes") or {}).items()}
    # AMD's driver has named a partition's card in both of these ways.
    address = (text.get("parentPciAddr") or text.get("pciBusID")) if "partition" in (text.get("type") or "") else ""
    return _Device(
        kind=text.get("type") or "",
        product=text.get("productName") or text.get("model") or "",
        uuid=text.get("uuid") or "",
        parent=text.get("parentUUID") or address or "",
        counter_sets=frozenset((pool, used.get("counterSet")) for used in body.get("consumesCounters") or []),
        is_tainted=any(taint.get("effect") in ("NoSchedule", "NoExecute") for taint in body.get("taints") or []),
    )


def _count(devices: list[_Device]) -> Published:
    # A vfio device repeats a card, for use by virtual machines.
    devices = [device for device in devices if device.kind != "vfio"] or devices
    whole = {device.uuid for device in devices if device.uuid and not device.is_partition}
    # Devices that draw on the same counters are alternative ways to cut one card.
    cuttable = {counters for device in devices for counters in device.counter_sets}
    fixed = [device for device in devices if not device.counter_sets and device.parent not in whole]
    partitions = [device for device in fixed if device.is_partition]
    parents = {device.parent for device in partitions}
    usable = {counters for device in devices if not device.is_tainted for counters in device.counter_sets}
    return Published(
        devices=len(cuttable) + len(fixed),
        cards=None if "" in parents else len(cuttable) + len(fixed) - len(partitions) + len(parents),
        partitioned=bool(partitions),
        products=frozenset(device.product for device in devices if device.product),
        tainted=len(cuttable - usable) + sum(device.is_tainted for device in fixed),
        is_cut_on_demand=any(device.counter_sets and device.is_partition for device in devices),
    )
