"""Which resource names are accelerators."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from .registry import VENDORS
from .text import slug

_DEVICE_WORDS = re.compile("gpu|cuda|accel|(?<![a-z])v?([ntxipdl]pu|gcu|dcu|mlu|fpga)s?(?![a-z])")
# NVIDIA's network operator names its resources in the same domain as GPUs.
_NETWORK_WORDS = re.compile(
    "rdma|sriov|roce|hostdev|mlnx|(?<![a-z])(v?nics?|net(work|dev)?|ib|vf|sf|cx|bf|dpu)(?![a-z])|^p[0-9]$"
)
# Nearly all that these makers advertise is an accelerator.
_MAKERS = {"cerebras", "groq", "hailo", "sambanova", "tenstorrent", "xilinx", *(vendor.name for vendor in VENDORS)} - {
    "aws",
    "google",
    "ibm",
    "intel",
}
# Each vendor's claimed_resource.
_CLAIMED = "dra/[a-z]+-[a-z]+"
_MEASURE_WORDS = re.compile("mem|core|count|monitor|tiles|percent|priority")


@dataclass(frozen=True)
class Accelerators:
    """The resources of the known vendors, and those that the inventory declares. In those, `*` is any text."""

    declared: Sequence[str] = ()

    @cached_property
    def pattern(self) -> str:
        """Return a regular expression for all of them, which also works in CEL."""
        own = (name.replace(".", "[.]").replace("*", "[^/]*") for name in sorted(set(self.declared)))
        return f"^({'|'.join([*(vendor.resource_pattern for vendor in VENDORS), _CLAIMED, *own])})$"

    def __contains__(self, resource: str) -> bool:
        return _matches(self.pattern, resource)

    def among(self, resources: Iterable[str]) -> list[str]:
        return sorted(resource for resource in resources if resource in self)

    def vendor_of(self, resource: str) -> str | None:
        """Return the vendor's name. That of a declared resource comes from its domain, as `acme` from `acme.com`."""
        if resource not in self:
            return None
        known = (vendor.name for vendor in VENDORS if _matches(vendor.resource_pattern, resource))
        return next(known, None) or slug(resource.partition("/")[0].split(".")[-2:][0])

    def countable(self, resources: Iterable[str]) -> list[str]:
        """Return the accelerator names that count distinct devices, sorted."""
        names = set(self.among(resources))
        for vendor in VENDORS:
            names.difference_update([name for name in vendor.overlapping if name in names][1:])
        return sorted(names)


KNOWN = Accelerators()


@lru_cache(maxsize=4096)
def _matches(pattern: str, resource: str) -> bool:
    return bool(re.fullmatch(pattern, resource))


@lru_cache(maxsize=4096)
def looks_like_accelerator(resource: str) -> bool:
    domain, slash, name = resource.lower().partition("/")
    if not slash or _NETWORK_WORDS.search(name):
        return False
    return domain.split(".")[-2:][0] in _MAKERS or bool(_DEVICE_WORDS.search(resource.lower()))


def looks_like_measure(resource: str) -> bool:
    """Tell whether a resource may be the memory, the cores or the number of a card rather than a card."""
    return bool(_MEASURE_WORDS.search(resource.lower().partition("/")[2]))
