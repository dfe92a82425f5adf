"""The resources by which a job asks for part of a card. A sharing plugin's scheduler reads them; no node has any."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from .._kube.node import Node
from .capacity import Daemon

# The quota that a pool gets of each. Only the number of devices limits a team.
ENDLESS = 10**9
_HAMI_LABELS = ("gpu", "ascend", "dcu")
_HAMI = {
    "nvidia.com/": ("nvidia.com/gpucores", "nvidia.com/gpumem", "nvidia.com/gpumem-percentage", "nvidia.com/priority"),
    "hygon.com/dcunum": ("hygon.com/dcucores", "hygon.com/dcumem"),
    "cambricon.com/vmlu": ("cambricon.com/mlu.smlu.vcore", "cambricon.com/mlu.smlu.vmemory"),
}


def size_resources(units: Iterable[str], nodes: Sequence[Node], daemons: Sequence[Daemon]) -> list[str]:
    """Return the sizes that jobs may state beside these units. HAMi is known by its node label or its DaemonSet."""
    plugins = [daemon for daemon in daemons if "hami" in daemon.name.replace("/", "-").split("-")]
    has_hami = any(
        "on" in map(node.labels.get, _HAMI_LABELS) or any(plugin.runs_on(node, ()) for plugin in plugins)
        for node in nodes
    )
    sizes: set[str] = set()
    for unit in units:
        if unit == "volcano.sh/vgpu-number":
            sizes |= {"volcano.sh/vgpu-cores", "volcano.sh/vgpu-memory", "volcano.sh/vgpu-memory-percentage"}
        elif has_hami and unit.startswith("huawei.com/Ascend"):
            sizes.add(f"{unit}-memory")
        elif has_hami:
            sizes.update(name for prefix, names in _HAMI.items() if unit.startswith(prefix) for name in names)
    return sorted(sizes)
