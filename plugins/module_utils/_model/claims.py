"""How the devices of resource claims become quota: the resource that Kueue charges for each DeviceClass."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from .._kube.node import Node
from .._kube.objects import Obj, Ref, dig
from .._kube.quantity import Amounts
from .discovery.hardware import Hardware
from .discovery.registry import VENDORS
from .discovery.resources import KNOWN, Accelerators
from .discovery.vendor import Vendor

# For the classes of all that is no accelerator. Every pool has an endless quota of it.
OTHER_DEVICES = "dra/other"
# Kueue does not start with more.
MOST_MAPPINGS, MOST_CLASSES = 16, 8
_BY_DRIVER = {vendor.dra_driver: vendor for vendor in VENDORS if vendor.dra_driver}
# The same devices under the name that they have with a device plugin, or without one.
OTHER_NAME = {v.claimed_resource: v.plugin_resource for v in _BY_DRIVER.values()}
OTHER_NAME |= {plugin: claimed for claimed, plugin in OTHER_NAME.items()}


def vendor_of(device_class: Obj) -> Vendor | None:
    """Return the vendor whose driver the class selects. It is enough that a selector names the driver."""
    selectors = " ".join(dig(each, "cel", "expression") or "" for each in dig(device_class, "spec", "selectors") or [])
    named = {Ref.of(device_class).name, *selectors.replace('"', "'").split("'")}
    return next((vendor for driver, vendor in _BY_DRIVER.items() if driver in named), None)


def has_plugin(hardware: Hardware, vendor: Vendor) -> bool:
    return any(KNOWN.vendor_of(resource) == vendor.name for resource in hardware.installed)


def class_mappings(
    classes: Sequence[Obj], pools: Iterable[Sequence[Hardware]], accelerators: Accelerators
) -> list[Obj]:
    """Return Kueue's deviceClassMappings for pools with this hardware. Classes beyond its limits are left out."""
    names = _names_by_vendor(classes, list(pools))
    by_resource, others = defaultdict(list), []
    for each in sorted(classes, key=lambda each: (Ref.of(each).name not in _BY_DRIVER, Ref.of(each).name)):
        extended = dig(each, "spec", "extendedResourceName") or ""
        if vendor := vendor_of(each):
            by_resource[extended or names[vendor.name]].append(Ref.of(each).name)
        elif extended in accelerators:
            by_resource[extended].append(Ref.of(each).name)
        else:
            others.append(Ref.of(each).name)
    for number, first in enumerate(range(0, len(others), MOST_CLASSES), 1):
        by_resource[OTHER_DEVICES + (f".{number}" if number > 1 else "")] = others[first:]
    mappings = [{"name": name, "deviceClassNames": listed[:MOST_CLASSES]} for name, listed in by_resource.items()]
    return mappings[:MOST_MAPPINGS]


def _names_by_vendor(classes: Sequence[Obj], pools: Sequence[Sequence[Hardware]]) -> dict[str, str]:
    """Choose between the plugin's name for a vendor's devices and a name of their own.

    With a name of their own, Kueue sends each job to a pool that serves its way of asking. But a pool that serves both
    ways can count its devices once only under one name. And Kueue charges a class's extended resource to its mapping.
    """
    names = {}
    for driver, vendor in _BY_DRIVER.items():
        has_plugins = [
            any(has_plugin(each, vendor) for each in pool)
            for pool in pools
            if any(driver in each.dra_devices for each in pool)
        ]
        extended = sorted(
            filter(None, (dig(each, "spec", "extendedResourceName") for each in classes if vendor_of(each) is vendor))
        )
        shared = vendor.plugin_resource if has_plugins and all(has_plugins) else vendor.claimed_resource
        names[vendor.name] = extended[0] if extended else shared
    return names


@dataclass(frozen=True)
class Claims:
    classes: Sequence[Obj] = ()
    # The resource that Kueue charges for each class.
    charged: Mapping[str, str] | None = None

    @cached_property
    def of_drivers(self) -> dict[str, str]:
        """Return the resource that counts each driver's accelerators. The class of the driver's own name decides."""
        known = {Ref.of(each).name: each for each in self.classes}
        ordered = sorted((self.charged or {}).items(), key=lambda item: item[0] in _BY_DRIVER)
        found = ((vendor_of(known[name]) if name in known else _BY_DRIVER.get(name), r) for name, r in ordered)
        return {vendor.dra_driver or "": resource for vendor, resource in found if vendor}

    @cached_property
    def uncounted(self) -> list[str]:
        """Return the resources that Kueue charges for, but whose devices discovery does not count."""
        return sorted(set((self.charged or {}).values()) - set(self.of_drivers.values()))

    def devices(self, hardware: Hardware, pool: Iterable[Hardware]) -> Amounts:
        """Return what claims add to a node's resources. `pool` has the different kinds of its pool's nodes."""
        added = {}
        for driver in hardware.dra_devices.keys() & self.of_drivers.keys():
            vendor, resource = _BY_DRIVER[driver], self.of_drivers[driver]
            plugins = [each for each in pool if has_plugin(each, vendor)]
            # A card counts once, and a pool counts a vendor's devices under one name.
            if not has_plugin(hardware, vendor) and all(resource in each.installed for each in plugins):
                added[resource] = hardware.dra_devices[driver]
        return added

    def added_to(self, node: Node, hardware: Hardware, devices: Amounts) -> Node:
        """Return the node with the `devices` of claims among its resources. A tainted one counts as failed."""
        if not devices:
            return node
        tainted = {self.of_drivers.get(driver): number for driver, number in hardware.tainted_devices.items()}
        working = {resource: number - tainted.get(resource, 0) for resource, number in devices.items()}
        return replace(node, capacity={**node.capacity, **devices}, allocatable={**node.allocatable, **working})


def is_claimed_only(hardware: Hardware) -> bool:
    """Tell whether a node has accelerators that only a claim can have."""
    return any(not has_plugin(hardware, _BY_DRIVER[driver]) for driver in hardware.dra_devices)
