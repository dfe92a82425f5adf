"""Accelerators that only their resource names describe."""

from __future__ import annotations

from ..text import slug
from ..vendor import Reading, Vendor, View

_PATTERNS = {
    "biren": "birentech[.]com/gpu",
    "cambricon": "cambricon[.]com/v?mlu[0-9]*([.]share)?",
    "enflame": "enflame[.]com/v?gcu",
    "furiosa": "([a-z]+[.])?furiosa[.]ai/(npu|warboy|rngd)",
    "graphcore": "([a-z0-9]+[.])?graphcore[.]ai/ipu",
    "huawei": "huawei[.]com/(Ascend[0-9]+[A-Z]?[0-9]?(-[0-9][a-z0-9.]*)?|npu(-core)?)",
    "hygon": "hygon[.]com/dcu(num)?",
    "ibm": "ibm[.]com/(spyre|aiu)_pf",
    "iluvatar": "iluvatar[.](ai|com)/v?gpu",
    "kunlunxin": "(kunlunxin|baidu)[.]com/v?xpu",
    "metax": "metax-tech[.]com/s?gpu",
    "mthreads": "mthreads[.]com/v?gpu",
    "qualcomm": "qualcomm[.]com/qaic(-[a-z]+)?",
    "rebellions": "rebellions[.]ai/(ATOM|npu)",
}


def _read(view: View) -> Reading:
    return Reading(model="-".join(slug(name.partition("/")[2]) for name in sorted(view.units)) or None)


def plain_vendor(name: str, resource_pattern: str = "") -> Vendor:
    return Vendor(name, name.capitalize(), "device", resource_pattern, _read)


OTHERS = tuple(plain_vendor(name, pattern) for name, pattern in _PATTERNS.items())
