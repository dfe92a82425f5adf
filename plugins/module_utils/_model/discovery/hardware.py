"""Discovers each node's hardware, and names its pool after it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..._kube.node import Node
from ..node_labels import INSTANCE_TYPE, USUAL_PLATFORM
from .cloud import CLOUD_PREFIXES, Offer, offer
from .dra import Published, published
from .registry import VENDORS
from .resources import KNOWN, Accelerators, looks_like_accelerator, looks_like_measure
from .text import dns_label, slug
from .vendor import SEVERAL_MODELS, Reading, Vendor, View
from .vendors.others import plain_vendor

CPU_POOL = "cpu"
NO_VENDOR = "none"
RESOURCE_FACT = "resource="
_MOST_MODEL_LABELS = 4
# Discovery goes by these labels and by the devices, and by nothing else on a node.
READ_PREFIXES = (
    *USUAL_PLATFORM,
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
    # By driver: those of `dra_devices` that are tainted.
    tainted_devices: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class _Found:
    vendor: Vendor
    view: View
    reading: Reading
    dra: Published | None

    @property
    def advertised(self) -> bool:
        return bool(self.view.units or self.dra) and not self.reading.for_virtual_machines


def discover(
    nodes: Sequence[Node], resource_slices: Sequence[dict[str, Any]], accelerators: Accelerators = KNOWN
) -> dict[str, Hardware]:
    """Return each node's hardware by name. No result depends on another node."""
    through_dra = published(resource_slices)
    # A fleet has thousands of nodes but few kinds of them, so each kind is read once and its result shared.
    keys = {key for key in set().union(*(node.labels for node in nodes)) if key.startswith(READ_PREFIXES)}
    kinds: dict[tuple[object, ...], Hardware] = {}
    result = {}
    for node in nodes:
        labels = {key: value for key, value in node.labels.items() if key in keys}
        capacity, allocatable = _devices(node.capacity, accelerators), _devices(node.allocatable, accelerators)
        dra = through_dra.get(node.name, {})
        kind = (node.ready, *(tuple(part.items()) for part in (labels, capacity, allocatable, dra)))
        if kind not in kinds:
            bare = Node("", labels, capacity=capacity, allocatable=allocatable, ready=node.ready)
            kinds[kind] = _hardware(bare, dra, accelerators)
        result[node.name] = kinds[kind]
    return result


def _hardware(node: Node, dra: Mapping[str, Published], accelerators: Accelerators) -> Hardware:
    resources, installed = _above_zero(node.allocatable, accelerators), _above_zero(node.capacity, accelerators)
    found = _find(node.labels, resources | installed, resources, dra, accelerators)
    warnings = [] if node.ready else ["The node is not Ready, so its status may be stale; check its kubelet."]
    if unknown := _unknown_devices(node, found):
        warnings.append(
            f"{', '.join(unknown)} may be an accelerator, but discovery does not know it, so pods can take it outside "
            "the queues. If it is one, list it in gpufleet_accelerators."
        )
    if not found:
        pool = dns_label(CPU_POOL, platform_suffix(node.labels))
        return Hardware(NO_VENDOR, None, {}, {}, 0, "none", tuple(warnings), {}, {}, pool)

    advertised = [each for each in found if each.advertised]
    main = (advertised or found)[0]
    for position, each in enumerate(found):
        # Do not warn of an integrated GPU: one with no model and no driver, listed after the real cards.
        if position <= found.index(main) or each.advertised or each.reading.model:
            warnings += _warnings(each, accelerators, blames_driver=not unknown)
    physical = main.reading.physical
    if not main.view.units and not main.dra:
        physical = 0 if any(accelerators.vendor_of(name) == main.vendor.name for name in node.capacity) else None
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
        tainted_devices={driver: each.tainted for driver, each in dra.items() if each.tainted},
    )


def _devices(amounts: Mapping[str, int], accelerators: Accelerators) -> dict[str, int]:
    """Keep the accelerators, and what may be one."""
    return {r: amounts[r] for r in sorted(amounts) if "/" in r and (r in accelerators or looks_like_accelerator(r))}


def _above_zero(amounts: Mapping[str, int], accelerators: Accelerators) -> dict[str, int]:
    return {name: count for name, count in amounts.items() if count > 0 and name in accelerators}


def _unknown_devices(node: Node, found: Sequence[_Found]) -> list[str]:
    """Return what looks like an accelerator. Beside a known one of its domain, a measure is part of that."""
    if any(each.reading.for_virtual_machines for each in found):
        return []
    known = {name for each in found for name in each.view.units}
    domains = {name.partition("/")[0] for name in known}
    return [
        name
        for name, count in node.capacity.items()
        if count > 0 and name not in known and not (name.partition("/")[0] in domains and looks_like_measure(name))
    ]


def _find(
    labels: Mapping[str, str],
    units: Mapping[str, int],
    healthy: Mapping[str, int],
    dra: Mapping[str, Published],
    accelerators: Accelerators,
) -> list[_Found]:
    cloud = offer(labels)
    vendor_of = {name: accelerators.vendor_of(name) or "" for name in units}
    registered = set(vendor_of.values())
    found = []
    for vendor in (*VENDORS, *map(plain_vendor, sorted(registered - {each.name for each in VENDORS}))):
        offered = cloud if cloud and cloud.vendor == vendor.name else None
        devices = dra.get(vendor.dra_driver or "")
        if not (vendor.name in registered or devices or offered or _is_marked(vendor, labels)):
            continue
        own = ({r: n for r, n in amounts.items() if vendor_of[r] == vendor.name} for amounts in (units, healthy))
        view = View(labels, next(own), next(own), offered or Offer(vendor.name))
        reading = vendor.read(view)
        if devices and not view.units:
            _describe_by_dra(vendor, devices, reading)
        found.append(_Found(vendor, view, reading, devices))
    return found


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


def platform_suffix(labels: Mapping[str, str]) -> str:
    """Return a node's operating system and architecture, as far as they are unusual."""
    return "-".join(labels[key] for key, usual in USUAL_PLATFORM.items() if labels.get(key, usual) != usual)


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


def _warnings(found: _Found, accelerators: Accelerators, blames_driver: bool) -> list[str]:
    title, view = found.vendor.title, found.view
    if found.reading.for_virtual_machines:
        return [f"The {title} devices are set aside for virtual machines; check that no container job needs them."]
    warnings = list(found.reading.warnings)
    if found.dra and view.units:
        warnings.append(
            f"{title} devices are offered both by a device plugin and through DRA. They count once, but neither "
            "knows what the other has handed out; turn one of them off."
        )
    elif not (view.units or found.dra) and blames_driver:
        warnings.append(
            f"The labels show {title} hardware but no device is advertised; check the driver and the device plugin."
        )
    if found.dra and found.dra.is_cut_on_demand:
        warnings.append(
            f"The {title} cards are cut on demand, and each claimed slice takes a whole card's quota, so the rest of "
            "the card stands idle; cut them beforehand."
        )
    warnings += [
        f"Not every installed {name} is allocatable; check the devices' health and the device plugin."
        for name in accelerators.countable(view.units)
        if view.healthy.get(name, 0) < view.units[name]
    ]
    return warnings
