"""Intel GPUs. Sharing has no label: it shows only as more units than cards."""

from __future__ import annotations

import math
import re

from ..text import number, slug
from ..vendor import Reading, Vendor, View

_PRODUCT, _FAMILY, _COUNT = "gpu.intel.com/product", "gpu.intel.com/family", "gpu.intel.com/device.count"
_DEVICE_COUNT = re.compile(r"gpu\.intel\.com/device-id\.[0-9a-f]{4}-([0-9a-f]{4})\.count")


def _read(view: View) -> Reading:
    by_id = {m[1]: number(value) or 0 for key, value in view.labels.items() if (m := _DEVICE_COUNT.fullmatch(key))}
    ids = "-".join(sorted(by_id))
    product = slug(view.labels.get(_PRODUCT))
    # device.count leaves out an integrated GPU beside the cards, which the plugin advertises too.
    cards = max(number(view.labels.get(_COUNT)) or 0, sum(by_id.values()))
    units = sum(view.units.values())
    reading = Reading(
        model=product or (f"device-{ids}" if ids else None),
        physical=min(cards, units) or None,
        facts={"product": product, "device-id": ids, "counted": "yes" if cards else None},
    )
    if len(by_id) > 1:
        reading.several_models = True
        reading.warnings.append("The node holds several Intel GPU models; check that jobs can run on any of them.")
    if 0 < cards < units:
        reading.sharing = "time-slicing"
        reading.suffixes.append(f"shared-x{math.ceil(units / cards)}")
    if cards and units % cards:
        reading.warnings.append(
            "The advertised Intel GPUs do not match the labelled number of cards; check for a failed card."
        )
    drivers = sorted(name.partition("/")[2] for name in view.units)
    if drivers != ["i915"]:
        reading.suffixes += drivers
    return reading


INTEL = Vendor(
    name="intel",
    title="Intel GPU",
    generic_model="gpu",
    resource_pattern="gpu[.]intel[.]com/(i915|xe)",
    read=_read,
    model_keys=(_PRODUCT, _FAMILY),
    # No PCI label: Intel's vendor id is also on network cards and on most desktop processors.
    markers=frozenset({_PRODUCT, _FAMILY, _COUNT, "intel.feature.node.kubernetes.io/gpu"}),
    label_prefixes=("gpu.intel.com/device-id.",),
    dra_driver="gpu.intel.com",
    plugin_resource="gpu.intel.com/i915",
)
