"""AMD GPUs. By default a partition is advertised like a whole card, and differs only in its size."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Mapping

from ..cloud import GPU_NAME_KEYS
from ..text import number, slug
from ..vendor import Reading, Vendor, View, pci_markers

_PREFIXES = ("amd.com/gpu.", "beta.amd.com/gpu.")
_GPU = "amd.com/gpu"
_DEVICE_IDS = {"740f": "mi210", "744c": "radeon-rx-7900", "74a0": "mi300a", "74a1": "mi300x", "74a5": "mi325x"}
# Compute units, GiB and CPX partitions of a whole card.
_CARDS = {
    "mi300a": (228, 128, 6),
    "mi300x": (304, 192, 8),
    "mi325x": (304, 256, 8),
    "mi350x": (256, 288, 8),
    "mi355x": (256, 288, 8),
}
_PARTITIONS = {"spx": 1, "dpx": 2, "tpx": 3, "qpx": 4}
_PARTITIONABLE = re.compile("mi[3-9][0-9][0-9].*|device-.*")
_NOISE = re.compile("^(amd-)?(instinct-)?|-oam$")

# Property, then value, then how many devices have it (0 when no counter says).
_Properties = defaultdict[str, dict[str, int]]


def _model_name(product: str) -> str:
    return _NOISE.sub("", slug(product))


def _properties(labels: Mapping[str, str]) -> _Properties:
    found: _Properties = defaultdict(dict)
    for key in [key for key in labels if key.startswith(_PREFIXES)]:
        name, _dot, counted = key.partition("/gpu.")[2].partition(".")
        if value := counted or labels[key]:
            devices = (number(labels[key]) or 0) if counted else 0
            found[name][value] = max(found[name].get(value, 0), devices)
    return found


def _read(view: View) -> Reading:
    found = _properties(view.labels)
    products = {_model_name(product) for product in found["product-name"]}
    by_id = {_DEVICE_IDS.get(slug(device), f"device-{slug(device)}") for device in found["device-id"]}
    models = products - {"radeon-graphics", ""} or by_id
    described = ("product-name", "device-id", "cu-count", "vram", "compute-memory-partition")
    reading = Reading(
        model=min(models) if models else view.cloud.model,
        several_models=len(products) > 1 or len(by_id) > 1,
        facts={name: "+".join(sorted(map(slug, found[name]))) for name in described},
        for_virtual_machines=any(mode.endswith("passthrough") for mode in found["mode"]),
    )
    if reading.several_models:
        reading.warnings.append("The node holds several AMD GPU models; check that jobs can run on any of them.")
    if set(view.units) - {_GPU}:
        _read_named_partitions(view, found, reading)
    elif reading.several_models:
        reading.physical = view.units.get(_GPU)
    elif view.units:
        _read_single_name(view.units[_GPU], found, reading)
    return reading


def _per_card(mode: str, model: str | None) -> int | None:
    if mode == "cpx" and model in _CARDS:
        return _CARDS[model][2]
    return _PARTITIONS.get(mode)


def _read_named_partitions(view: View, found: _Properties, reading: Reading) -> None:
    layouts = {name.partition("/")[2]: units for name, units in sorted(view.units.items())}
    reading.suffixes += layouts
    cards = []
    for layout, units in layouts.items():
        per_card = 1 if layout == "gpu" else _per_card(layout[:3], reading.model)
        cards.append(math.ceil(units / per_card) if per_card else 0)
        if per_card != 1:
            reading.sharing = "partitioned"
    reading.physical = sum(cards) if all(cards) else sum(found["product-name"].values()) or None


def _read_single_name(units: int, found: _Properties, reading: Reading) -> None:
    cards = sum(found["product-name"].values())
    labelled = max(sum(found[name].values()) for name in ("cu-count", "vram", "device-id", "family"))
    if labelled and labelled != units:
        reading.warnings.append(
            "The AMD labels count other devices than the node advertises; "
            "check for a failed card, or restart the node labeller after a repartition."
        )
    if len(found["cu-count"]) > 1:
        reading.sharing, reading.physical = "partitioned", cards or None
        reading.suffixes += ["mixed", *sorted(f"{size}cu" for size in found["cu-count"])]
        return

    gibibytes = number(min(found["vram"], default="").removesuffix("G"))
    mode = slug(min(found["compute-memory-partition"], default=""))[:3]
    per_card = _per_card(mode, reading.model) or _per_card_by_size(found, gibibytes, reading.model)
    # Labels are written once, so after a repartition only the advertised count is current.
    if cards and labelled and units % cards == 0 and (per_card is None or units > labelled or units == cards):
        per_card, mode = units // cards, ""
        gibibytes = gibibytes and gibibytes * labelled // units

    size = f"{gibibytes}gb" if gibibytes else ""
    if (per_card or 1) > 1 or (per_card is None and mode == "cpx"):
        reading.sharing = "partitioned"
        reading.physical = math.ceil(units / per_card) if per_card else None
        reading.suffixes += [next((name for name, n in _PARTITIONS.items() if n == per_card), "cpx"), size]
        return
    reading.physical = units
    if reading.model not in _CARDS and _PARTITIONABLE.fullmatch(reading.model or "device-"):
        # The whole card's size is unknown, so only the size keeps cards and partitions apart.
        reading.suffixes.append(size)


def _per_card_by_size(found: _Properties, gibibytes: int | None, model: str | None) -> int | None:
    if model not in _CARDS:
        return None
    whole_compute, whole_memory, most = _CARDS[model]
    compute = number(min(found["cu-count"], default=None))
    ratio = whole_compute / compute if compute else whole_memory / gibibytes if gibibytes else 0
    return round(ratio) if 1 <= round(ratio) <= most else None


AMD = Vendor(
    name="amd",
    title="AMD",
    generic_model="gpu",
    resource_pattern="amd[.]com/(gpu|[sdtqc]px_nps[0-9]+)",
    read=_read,
    model_keys=(
        "amd.com/gpu.product-name",
        "amd.com/gpu.device-id",
        "amd.com/gpu.compute-memory-partition",
        "amd.com/gpu.vram",
        "beta.amd.com/gpu.product-name",
        *GPU_NAME_KEYS,
    ),
    markers=pci_markers("1002") | {"feature.node.kubernetes.io/amd-gpu", "feature.node.kubernetes.io/amd-vgpu"},
    marker_prefixes=_PREFIXES,
    dra_driver="gpu.amd.com",
    plugin_resource="amd.com/gpu",
    model_name=_model_name,
)
