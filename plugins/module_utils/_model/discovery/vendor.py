"""What a vendor's file provides."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from .cloud import Offer
from .text import slug

SEVERAL_MODELS = "mixed-models"


@dataclass(frozen=True, slots=True)
class View:
    """One vendor's part of a node."""

    labels: Mapping[str, str]
    # Registered and usable devices by resource name, without the names at zero.
    units: Mapping[str, int]
    healthy: Mapping[str, int]
    cloud: Offer


@dataclass(slots=True)
class Reading:
    """What a vendor's read() concludes from a View."""

    model: str | None = None
    several_models: bool = False
    physical: int | None = None
    sharing: str = "none"
    # The rest of the pool's name: sharing mode, unit size and unusual resource names.
    suffixes: list[str] = field(default_factory=list)
    # What the labels say. A fact must be empty when its labels are missing and must change when the hardware does:
    # that is how an outage is told from new hardware.
    facts: dict[str, str | None] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    for_virtual_machines: bool = False


@dataclass(frozen=True, slots=True)
class Vendor:
    name: str
    title: str
    # Stands for the model in a pool's name when nothing names it.
    generic_model: str
    # Goes into CEL: RE2 syntax, without backslashes or quotes.
    resource_pattern: str
    read: Callable[[View], Reading]
    # Labels by which jobs select a model, most used first.
    model_keys: tuple[str, ...] = ()
    # Labels that show the hardware even without a driver.
    markers: frozenset[str] = frozenset()
    marker_prefixes: tuple[str, ...] = ()
    # read() is shown only the labels that begin with one of these or with one of the above.
    label_prefixes: tuple[str, ...] = ()
    # Resource names for the same devices, the best one to count first.
    overlapping: tuple[str, ...] = ()
    dra_driver: str | None = None
    # What the device plugin calls a device that this driver publishes.
    plugin_resource: str = ""
    model_name: Callable[[str], str] = slug

    @property
    def claimed_resource(self) -> str:
        """Return the name under which queues count its devices where only claims can have them."""
        return f"dra/{self.name}-{self.generic_model}"


def pci_markers(vendor_id: str) -> frozenset[str]:
    """Return Node Feature Discovery's labels for a vendor's display controllers and accelerators."""
    classes = ("", "0300_", "0302_", "0380_", "0b40_", "1200_")
    return frozenset(f"feature.node.kubernetes.io/pci-{prefix}{vendor_id}.present" for prefix in classes)
