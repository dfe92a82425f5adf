"""Vendor and model from a cloud's own labels, which are often the only ones."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from ..node_labels import INSTANCE_TYPE
from .text import number, slug

GKE_ACCELERATOR = "cloud.google.com/gke-accelerator"

_AWS_GPU = ("karpenter.k8s.aws/instance-gpu", "eks.amazonaws.com/instance-gpu")
_AWS_ACCELERATOR = ("karpenter.k8s.aws/instance-accelerator", "eks.amazonaws.com/instance-accelerator")
_AZURE_GPU = "karpenter.azure.com/sku-gpu"
GPU_NAME_KEYS = tuple(f"{stem}-name" for stem in (*_AWS_GPU, _AZURE_GPU))
ACCELERATOR_NAME_KEYS = tuple(f"{stem}-name" for stem in _AWS_ACCELERATOR)
_AKS_KEYS = ("kubernetes.azure.com/accelerator", "accelerator")
CLOUD_PREFIXES = (INSTANCE_TYPE, GKE_ACCELERATOR, *_AWS_GPU, *_AWS_ACCELERATOR, _AZURE_GPU, *_AKS_KEYS)

_SOLD_IN_SEVERAL_SIZES = ("a100", "v100")


class Offer(NamedTuple):
    vendor: str
    model: str | None = None
    # Set when the machine gets only a part of a card.
    fraction: str | None = None


_AWS_FAMILIES = {
    "dl1": Offer("habana", "gaudi"),
    "g4ad": Offer("amd", "radeon-pro-v520"),
    "g4dn": Offer("nvidia", "t4"),
    "g5": Offer("nvidia", "a10g"),
    "g5g": Offer("nvidia", "t4g"),
    "g6": Offer("nvidia", "l4"),
    "g6e": Offer("nvidia", "l40s"),
    "g6f": Offer("nvidia", "l4", "fraction"),
    "g7": Offer("nvidia", "rtx-pro-4500"),
    "g7e": Offer("nvidia", "rtx-pro-6000"),
    "gr6": Offer("nvidia", "l4"),
    "gr6f": Offer("nvidia", "l4", "fraction"),
    "inf1": Offer("aws", "inferentia"),
    "inf2": Offer("aws", "inferentia2"),
    "p3": Offer("nvidia", "v100-16gb"),
    "p3dn": Offer("nvidia", "v100-32gb"),
    "p4d": Offer("nvidia", "a100-40gb"),
    "p4de": Offer("nvidia", "a100-80gb"),
    "p5": Offer("nvidia", "h100"),
    "p5e": Offer("nvidia", "h200"),
    "p5en": Offer("nvidia", "h200"),
    "p6-b200": Offer("nvidia", "b200"),
    "p6-b300": Offer("nvidia", "b300"),
    "trn1": Offer("aws", "trainium"),
    "trn1n": Offer("aws", "trainium"),
    "trn2": Offer("aws", "trainium2"),
}
# How much of an L4's memory each size of a fractional family gets.
_L4_PARTS = {"large": "3gb", "xlarge": "3gb", "2xlarge": "6gb", "4xlarge": "11gb"}
_AWS_SIZE = re.compile(r"([a-z0-9-]+)\.(?:[0-9]*x?large|metal.*)")

# Azure sizes whose name omits the model or its variant.
_AZURE_SIZES = (
    (re.compile("nc[0-9]+r?s_v3"), "v100-16gb"),
    (re.compile("nd40rs_v2"), "v100-32gb"),
    (re.compile("nd96asr_v4"), "a100-40gb"),
    (re.compile("n[cd][0-9]+[a-z]*_a100_v4"), "a100-80gb"),
    (re.compile("nc[0-9]+[a-z]*_h100_v5"), "h100-nvl"),
)
_AZURE_SIZE = re.compile("n[cdv]([0-9]{1,4})[a-z]*_(?:[a-z]+_)?((?:mi|[abhlt]|g[bh])[0-9]+[a-z]?)_.*")
_AZURE_CORES_PER_A10 = 36


def offer(labels: Mapping[str, str]) -> Offer | None:
    """Return the accelerator that the cloud says this machine has."""
    by_type = _instance_type(labels.get(INSTANCE_TYPE, "").lower())
    # Karpenter on Azure names less than the size does: no memory, and no fractions.
    found = _gke(labels) or _karpenter(labels, (*_AWS_GPU, *_AWS_ACCELERATOR)) or by_type
    return found or _karpenter(labels, (_AZURE_GPU,)) or _aks(labels)


def _gke(labels: Mapping[str, str]) -> Offer | None:
    name = slug(labels.get(GKE_ACCELERATOR))
    if not name.startswith("nvidia-"):
        return None
    model = name.removeprefix("nvidia-").removeprefix("tesla-")
    return Offer("nvidia", {"a100": "a100-40gb", "v100": "v100-16gb"}.get(model, model))


def _karpenter(labels: Mapping[str, str], stems: tuple[str, ...]) -> Offer | None:
    for stem in stems:
        model = slug(labels.get(f"{stem}-name"))
        if not model:
            continue
        vendor = slug(labels.get(f"{stem}-manufacturer")) or ("aws" if stem in _AWS_ACCELERATOR else "nvidia")
        mebibytes = number(labels.get(f"{stem}-memory"))
        size = f"{round(mebibytes / 1024)}gb" if mebibytes else None
        if size and model in _SOLD_IN_SEVERAL_SIZES:
            model = f"{model}-{size}"
        return Offer(vendor, model, (size or "fraction") if labels.get(f"{stem}-count") == "0" else None)
    return None


def _instance_type(name: str) -> Offer | None:
    if not name.startswith("standard_n"):
        match = _AWS_SIZE.fullmatch(name)
        found = _AWS_FAMILIES.get(match[1]) if match else None
        return (
            found._replace(fraction=_L4_PARTS.get(name.partition(".")[2], "fraction"))
            if found and found.fraction
            else found
        )
    size = name.removeprefix("standard_")
    for pattern, model in _AZURE_SIZES:
        if pattern.fullmatch(size):
            return Offer("nvidia", model)
    match = _AZURE_SIZE.fullmatch(size)
    if not match:
        return None
    cores, model = int(match[1]), match[2]
    if model == "a10" and 0 < cores < _AZURE_CORES_PER_A10:
        return Offer("nvidia", model, f"1of{_AZURE_CORES_PER_A10 // cores}")
    return Offer("amd" if model.startswith("mi") else "nvidia", model)


def _aks(labels: Mapping[str, str]) -> Offer | None:
    return next((Offer(labels[key]) for key in _AKS_KEYS if labels.get(key) in ("nvidia", "amd")), None)
