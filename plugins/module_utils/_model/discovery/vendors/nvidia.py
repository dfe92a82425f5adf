"""NVIDIA GPUs: whole, time-sliced, under MPS, or cut up by MIG."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from ..cloud import GKE_ACCELERATOR, GPU_NAME_KEYS
from ..text import number, slug
from ..vendor import SEVERAL_MODELS, Reading, Vendor, View, pci_markers
from .nvidia_contradictions import contradictions
from .nvidia_mig import fewest_cards, packed_cards

_GPU, _SHARED, _MIG = "nvidia.com/gpu", "nvidia.com/gpu.shared", "nvidia.com/mig-"
_PRODUCT, _COUNT = "nvidia.com/gpu.product", "nvidia.com/gpu.count"
_GKE_STRATEGY = "cloud.google.com/gke-gpu-sharing-strategy"
_GKE_PARTITION = "cloud.google.com/gke-gpu-partition-size"
_SHARING_KEYS = {
    "replicas": "nvidia.com/gpu.replicas",
    "sharing": "nvidia.com/gpu.sharing-strategy",
    "gke-clients": "cloud.google.com/gke-max-shared-clients-per-gpu",
    "gke-sharing": _GKE_STRATEGY,
    "gke-partition": _GKE_PARTITION,
}
# More units than this are shares of cards, not cards.
MOST_CARDS = 16
# Device plugins that hand out parts of NVIDIA's cards under a name of their own.
_SHARING_PLUGINS = (
    "volcano.sh/vgpu-number",
    "volcano.sh/gpu-memory",
    "volcano.sh/gpu-number",
    "aliyun.com/gpu-mem",
    "tencent.com/vcuda-core",
    "tke.cloud.tencent.com/qgpu-core",
)
# The device plugin and HAMi can name the resource after the model, as in nvidia.com/a100 or nvidia.com/gpu-v100.
_BY_MODEL = (
    "(gpu[-_]|nvidia-|tesla-|geforce-|quadro-)?"
    "(((g[bh]|[abhklptv])[0-9][0-9]|[rg]tx)[a-z0-9]*|a2|l2|l4|t4g?)([._-][a-z0-9._-]*)?"
)
_BRAND = re.compile("^(nvidia-)?(tesla-)?")

_FEWER = "Fewer NVIDIA GPUs are advertised than the labels describe; check for a failed card or stale labels."
_MORE = (
    "More NVIDIA GPUs are advertised than the labels describe, so the model label is not trusted; "
    "check for several models in the node, or sharing by another device plugin."
)
_UNLABELLED_SHARING = (
    "Each NVIDIA GPU is advertised several times although no label says that it is shared; "
    "check the device plugin's configuration."
)
_SHARING_NOT_APPLIED = (
    "The labels say that the NVIDIA GPUs are shared, but each is advertised once; "
    "check the device plugin's configuration."
)
_MIG_INVALID = "The MIG layout is invalid for the strategy 'single'; check that every card has the same profile."
_MIG_FAILED = "The MIG manager could not apply the requested layout; check its log."
_MIG_MISMATCH = "The advertised MIG slices differ from the labelled ones; check for failed slices or stale resources."


@dataclass(frozen=True, slots=True)
class _Labels:
    """What GPU Feature Discovery and GKE say."""

    product: str
    # The one MIG profile behind nvidia.com/gpu.
    profile: str
    # Devices behind nvidia.com/gpu, of the labelled model only.
    count: int | None
    replicas: int | None
    shares: int
    strategy: str
    # Slices by profile under the strategy 'mixed'.
    slices: dict[str, int]


def _model_name(product: str) -> str:
    return _BRAND.sub("", slug(product))


def _parse(labels: Mapping[str, str]) -> _Labels:
    full = labels.get(_PRODUCT, "")
    product, _mig, profile = full.removesuffix("-SHARED").partition("-MIG-")
    replicas = number(labels.get(_SHARING_KEYS["replicas"]))
    shares = max(replicas or 1, number(labels.get(_SHARING_KEYS["gke-clients"])) or 1)
    named = (labels.get(_SHARING_KEYS["sharing"]), labels.get(_GKE_STRATEGY))
    shared = shares > 1 or full.endswith("-SHARED") or "time-sharing" in named
    # One share per card is a whole card, whichever strategy is configured.
    if shared or (replicas is None and ("mps" in named or "time-slicing" in named)):
        strategy = "mps" if "mps" in named else "time-slicing"
    else:
        strategy = "none"
    gke_profile = "" if profile else labels.get(_GKE_PARTITION, "")
    return _Labels(
        product=_model_name(product),
        profile=profile or gke_profile,
        # Beside GKE's own partitioning the label counts cards, not slices.
        count=None if gke_profile else number(labels.get(_COUNT)),
        replicas=replicas,
        shares=shares,
        strategy=strategy,
        slices={
            key.removeprefix(_MIG).removesuffix(".count"): number(labels[key]) or 0
            for key in labels
            if key.startswith(_MIG) and key.endswith(".count")
        },
    )


def _read(view: View) -> Reading:
    labels = view.labels
    labelled = _parse(labels)
    layout = "+".join(f"{count}x{profile}" for profile, count in sorted(labelled.slices.items()))
    reading = Reading(
        model=labelled.product or view.cloud.model,
        facts={
            "product": _model_name(labels.get(_PRODUCT, "")),
            "mig-mixed": layout or ("off" if labelled.product else None),
            **{fact: slug(labels.get(key)) for fact, key in _SHARING_KEYS.items()},
        },
        for_virtual_machines=labels.get("nvidia.com/gpu.workload.config", "").startswith("vm-"),
    )
    if labels.get("nvidia.com/mig.config.state") == "failed":
        reading.warnings.append(_MIG_FAILED)
    if labelled.profile == "INVALID":
        reading.warnings.append(_MIG_INVALID)
    reading.warnings += contradictions(view)
    renamed = sorted(name for name in view.units if _usual_name(name) not in (name, None))
    usual = replace(view, units=_under_usual_names(view.units), healthy=_under_usual_names(view.healthy))
    units = {name: n for name, n in usual.units.items() if not _is_leftover(name, usual, labelled)}
    if any(name.startswith(_MIG) for name in units):
        _read_mig_mixed(usual, units, labelled, reading)
    elif units:
        _read_one_size(usual, units, labelled, reading)
    elif plugin := next((name for name in _SHARING_PLUGINS if name in view.units), None):
        reading.sharing, reading.physical = "partitioned", labelled.count
        reading.suffixes.append(plugin.partition("/")[0].split(".")[-2])
    if renamed:
        reading.suffixes += ["as", *(["gpu"] if _GPU in view.healthy else []), *(n.partition("/")[2] for n in renamed)]
    return reading


def _usual_name(resource: str) -> str | None:
    """Return the name that NVIDIA's plugin gives such devices by default, or None for another plugin's parts."""
    if resource in _SHARING_PLUGINS:
        return None
    return resource if resource.startswith(_MIG) else _SHARED if resource.endswith(".shared") else _GPU


def _under_usual_names(units: Mapping[str, int]) -> dict[str, int]:
    summed: dict[str, int] = {}
    for resource, amount in units.items():
        if name := _usual_name(resource):
            summed[name] = summed.get(name, 0) + amount
    return summed


def _is_leftover(name: str, view: View, labelled: _Labels) -> bool:
    """Tell whether a resource name is stale. After a reconfiguration it keeps its capacity for some minutes.

    Nothing of it is allocatable in that time.
    """
    if name in view.healthy or not view.healthy:
        return False
    if name.startswith(_MIG):
        return bool(labelled.product) and _profile_of(name) not in labelled.slices
    return labelled.replicas == 0 or _GPU in view.healthy or _SHARED in view.healthy


def _profile_of(resource: str) -> str:
    return resource.removeprefix(_MIG).removesuffix(".shared")


def _devices(units: Mapping[str, int], shares: int) -> int:
    """Count the cards, or the slices of MIG single, behind the plain and the renamed resource."""
    if _SHARED in units:
        return units.get(_GPU, 0) + math.ceil(units[_SHARED] / shares)
    return math.ceil(units.get(_GPU, 0) / shares)


def _sharing_suffix(strategy: str, shares: int) -> str:
    if strategy == "none":
        return ""
    return ("mps" if strategy == "mps" else "shared") + (f"-x{shares}" if shares > 1 else "")


def _distrust_model(reading: Reading, certain: bool) -> None:
    reading.several_models = True
    reading.warnings.append(_MORE)
    # A failed card that the labeller no longer counts looks the same. Without the fact, the node keeps its pool.
    reading.facts["product"] = SEVERAL_MODELS if certain else None


def _read_one_size(view: View, units: Mapping[str, int], labelled: _Labels, reading: Reading) -> None:
    strategy, shares, count, total = labelled.strategy, labelled.shares, labelled.count, sum(units.values())
    if _SHARED in units and strategy == "none":
        strategy = "time-slicing"
    if labelled.profile and count and total < count and view.labels.get("nvidia.com/mig.config") == "all-disabled":
        # The labeller still describes the slices of before.
        labelled, count = replace(labelled, profile=""), None
    if count and strategy != "none" and units == {_GPU: count}:
        strategy, shares = "none", 1
        reading.warnings.append(_SHARING_NOT_APPLIED)
    elif count and shares == 1 and total > count and total % count == 0:
        if strategy != "none":
            shares = total // count
        elif total > MOST_CARDS and not labelled.profile:
            strategy, shares = "time-slicing", total // count
            reading.warnings.append(_UNLABELLED_SHARING)

    devices = _devices(units, shares) if strategy == "none" or shares > 1 else None
    if devices and count and devices > count:
        _distrust_model(reading, certain=_devices(view.healthy, shares) > count)
    elif devices and count and devices < count:
        reading.warnings.append(_FEWER)
    if labelled.slices:
        reading.warnings.append(_MIG_MISMATCH)

    reading.sharing, reading.physical = strategy, devices
    if labelled.profile and labelled.profile != "INVALID":
        reading.sharing = "mig-single"
        reading.physical = packed_cards(labelled.profile, devices, reading.model) if devices else None
        reading.suffixes.append(f"mig-{labelled.profile.replace('.', '')}")
    elif view.cloud.fraction:
        reading.sharing, reading.physical = "partitioned", None
        reading.suffixes.append(view.cloud.fraction)
    reading.suffixes.append(_sharing_suffix(strategy, shares))
    if _SHARED in units:
        reading.suffixes.append("renamed-whole" if _GPU in units else "renamed")


def _read_mig_mixed(view: View, units: Mapping[str, int], labelled: _Labels, reading: Reading) -> None:
    reading.sharing, reading.physical = "mig-mixed", labelled.count or None
    reading.suffixes.append("mig-mixed")
    slices: dict[str, int] = {}
    for name in sorted(name for name in units if name.startswith(_MIG)):
        profile = _profile_of(name)
        shares = number(view.labels.get(f"{_MIG}{profile}.replicas")) or 1
        slices[profile] = math.ceil(units[name] / shares)
        reading.suffixes += [
            profile.replace(".", ""),
            f"x{shares}" if shares > 1 else "",
            "renamed" if name.endswith(".shared") else "",
        ]
    if _GPU in units or _SHARED in units:
        reading.suffixes += [
            "whole",
            _sharing_suffix(labelled.strategy, labelled.shares),
            "renamed" if _SHARED in units else "",
        ]

    if labelled.product and slices != labelled.slices:
        reading.warnings.append(_MIG_MISMATCH)
    elif labelled.count and _devices(units, labelled.shares) + fewest_cards(slices) > labelled.count:
        reading.physical = None
        _distrust_model(reading, certain=units == view.healthy)


NVIDIA = Vendor(
    name="nvidia",
    title="NVIDIA",
    generic_model="gpu",
    resource_pattern="|".join(
        [
            f"nvidia[.]com/(v?gpu([.]shared)?|mig-[0-9][a-z0-9.-]*|{_BY_MODEL})",
            *(name.replace(".", "[.]") for name in _SHARING_PLUGINS),
        ]
    ),
    overlapping=(_GPU, *_SHARING_PLUGINS),
    read=_read,
    model_keys=(_PRODUCT, GKE_ACCELERATOR, *GPU_NAME_KEYS, _GKE_PARTITION, _GKE_STRATEGY),
    markers=pci_markers("10de") | {_PRODUCT, _COUNT, "nvidia.com/gpu.present", "cloud.google.com/gke-gpu"},
    label_prefixes=("nvidia.com/gpu.workload.config", "nvidia.com/mig", *_SHARING_KEYS.values()),
    dra_driver="gpu.nvidia.com",
    plugin_resource="nvidia.com/gpu",
    model_name=_model_name,
)
