"""Discovers each node's hardware, and names its pool after it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..._kube.node import Node
from ..node_labels import INSTANCE_TYPE
from .cloud import CLOUD_PREFIXES, Offer, offer
from .dra import Published, published
from .registry import VENDORS
from .resources import countable, is_accelerator, vendor_of
from .text import dns_label, slug
from .vendor import SEVERAL_MODELS, Reading, Vendor, View

CPU_POOL = "cpu"
NO_VENDOR = "none"
RESOURCE_FACT = "resource="
_MOST_MODEL_LABELS = 4
_OS, _ARCH = "kubernetes.io/os", "kubernetes.io/arch"
_READ_PREFIXES = (
    _OS,
    _ARCH,
    *CLOUD_PREFIXES,
    *(key for v in VENDORS for key in (*v.model_keys, *v.markers, *v.marker_prefixes, *v.label_prefixes)),
)


@dataclass(frozen=True)
class Hardware:
    vendor: str
    model: str | None
    # Accelerators above zero: allocatable, and in the node's capacity.
    resources: dict[str, int]
    installed: dict[str, int]
    physical_gpus: int | None
    sharing: str
    warnings: tuple[str, ...]
    dra_devices: dict[str, int]
    model_labels: dict[str, str]
    # None when hardware shows but nothing is advertised to containers.
    pool_name: str | None
    # What is known about the working accelerators. An outage only removes facts, while new hardware adds some.
    facts: frozenset[str] = frozenset()


@dataclass(frozen=True, slots=True)
class _Found:
    vendor: Vendor
    view: View
    reading: Reading
    dra: Published | None

    @property
    def advertised(self) -> bool:
        return bool(self.view.units or self.dra) and not self.reading.for_virtual_machines


def discover(nodes: Sequence[Node], resource_slices: Sequence[dict[str, Any]]) -> dict[str, Hardware]:
    """Return each node's hardware by name. No result depends on another node."""
    through_dra = published(resource_slices)
    # A fleet has thousands of nodes but few kinds of them, so each kind is read once and its result shared.
    keys = {key for key in set().union(*(node.labels for node in nodes)) if key.startswith(_READ_PREFIXES)}
    kinds: dict[tuple[object, ...], Hardware] = {}
    result = {}
    for node in nodes:
        labels = {key: value for key, value in node.labels.items() if key in keys}
        capacity, allocatable = _accelerators(node.capacity), _accelerators(node.allocatable)
        dra = through_dra.get(node.name, {})
        kind = (node.ready, *(tuple(part.items()) for part in (labels, capacity, allocatable, dra)))
        if kind not in kinds:
            kinds[kind] = _hardware(Node("", labels, capacity=capacity, allocatable=allocatable, ready=node.ready), dra)
        result[node.name] = kinds[kind]
    return result


def _hardware(node: Node, dra: Mapping[str, Published]) -> Hardware:
    resources, installed = _above_zero(node.allocatable), _above_zero(node.capacity)
    found = _find(node.labels, resources | installed, resources, dra)
    warnings = [] if node.ready else ["The node is not Ready, so its status may be stale; check its kubelet."]
    if not found:
        return Hardware(NO_VENDOR, None, {}, {}, 0, "none", tuple(warnings), {}, {}, _cpu_pool(node.labels))

    advertised = [each for each in found if each.advertised]
    main = (advertised or found)[0]
    for position, each in enumerate(found):
        # Do not warn of an integrated GPU: one with no model and no driver, listed after the real cards.
        if position <= found.index(main) or each.advertised or each.reading.model:
            warnings += _warnings(each)
    physical = main.reading.physical
    if not main.view.units and not main.dra:
        physical = 0 if any(vendor_of(name) == main.vendor.name for name in node.capacity) else None
    return Hardware(
        vendor=main.vendor.name,
        model=None if main.reading.several_models else main.reading.model,
        resources=resources,
        installed=installed,
        physical_gpus=physical,
        sharing=main.reading.sharing,
        warnings=tuple(warnings),
        dra_devices={driver: dra[driver].devices for driver in sorted(dra)},
        model_labels=_model_labels(main),
        pool_name=dns_label("-and-".join(map(_name, advertised))) or None,
        facts=frozenset(fact for each in found for fact in _facts(each)),
    )


def _accelerators(amounts: Mapping[str, int]) -> dict[str, int]:
    return {name: amounts[name] for name in sorted(filter(is_accelerator, amounts))}


def _above_zero(amounts: Mapping[str, int]) -> dict[str, int]:
    return {name: count for name, count in amounts.items() if count > 0}


def _find(
    labels: Mapping[str, str], units: Mapping[str, int], healthy: Mapping[str, int], dra: Mapping[str, Published]
) -> list[_Found]:
    cloud = offer(labels)
    registered = set(map(vendor_of, units))
    found = []
    for vendor in VENDORS:
        offered = cloud if cloud and cloud.vendor == vendor.name else None
        devices = dra.get(vendor.dra_driver or "")
        if not (vendor.name in registered or devices or offered or _is_marked(vendor, labels)):
            continue
        view = View(labels, _own(vendor, units), _own(vendor, healthy), offered or Offer(vendor.name))
        reading = vendor.read(view)
        if devices and not view.units:
            _describe_by_dra(vendor, devices, reading)
        found.append(_Found(vendor, view, reading, devices))
    return found


def _own(vendor: Vendor, amounts: Mapping[str, int]) -> dict[str, int]:
    return {name: count for name, count in amounts.items() if vendor_of(name) == vendor.name}


def _is_marked(vendor: Vendor, labels: Mapping[str, str]) -> bool:
    if any(labels[key] not in ("false", "0") for key in labels.keys() & vendor.markers):
        return True
    return bool(vendor.marker_prefixes) and any(key.startswith(vendor.marker_prefixes) for key in labels)


def _describe_by_dra(vendor: Vendor, devices: Published, reading: Reading) -> None:
    models = {vendor.model_name(product) for product in devices.products} - {""}
    if models:
        reading.model, reading.several_models = min(models), len(models) > 1
    reading.physical = devices.cards
    reading.sharing = "partitioned" if devices.partitioned else "none"
    reading.suffixes = ["dra"]


def _cpu_pool(labels: Mapping[str, str]) -> str:
    system, architecture = labels.get(_OS), labels.get(_ARCH)
    return dns_label(CPU_POOL, None if system == "linux" else system, None if architecture == "amd64" else architecture)


def _name(found: _Found) -> str:
    reading = found.reading
    model = SEVERAL_MODELS if reading.several_models else reading.model or found.vendor.generic_model
    return "-".join([found.vendor.name, model, *reading.suffixes])


def _model_labels(found: _Found) -> dict[str, str]:
    if found.reading.several_models:
        return {}
    labels = found.view.labels
    keys = [key for key in found.vendor.model_keys if labels.get(key)]
    if not keys and found.view.cloud.model and INSTANCE_TYPE in labels:
        keys = [INSTANCE_TYPE]
    return {key: labels[key] for key in keys[:_MOST_MODEL_LABELS]}


def _facts(found: _Found) -> list[str]:
    vendor, view = found.vendor, found.view
    if found.reading.for_virtual_machines:
        return [f"{vendor.name}.use=vm"]
    if not view.healthy and not found.dra:
        return []
    facts = {**found.reading.facts, "cloud-model": slug(view.cloud.model), "plugin": "up" if view.healthy else None}
    names = [*view.units, *([vendor.dra_driver] if found.dra else [])]
    return [f"{vendor.name}.{key}={value}" for key, value in facts.items() if value] + [
        f"{RESOURCE_FACT}{name}" for name in names
    ]


def _warnings(found: _Found) -> list[str]:
    title, view = found.vendor.title, found.view
    if found.reading.for_virtual_machines:
        return [f"The {title} devices are set aside for virtual machines; check that no container job needs them."]
    warnings = list(found.reading.warnings)
    if found.dra and view.units:
        warnings.append(
            f"{title} devices are offered both by a device plugin and through DRA, where Kueue's quota does not "
            "count them; check that no card is handed out twice."
        )
    elif found.dra:
        warnings.append(
            f"The {title} devices are published only through DRA, so Kueue's quota does not count them; "
            "check whether they need a quota of their own."
        )
    elif not view.units:
        warnings.append(
            f"The labels show {title} hardware but no device is advertised; check the driver and the device plugin."
        )
    warnings += [
        f"Not every installed {name} is allocatable; check the devices' health and the device plugin."
        for name in countable(view.units)
        if view.healthy.get(name, 0) < view.units[name]
    ]
    return warnings
