"""The resources by which a job asks for part of a card. A sharing plugin's scheduler reads them; no node has any."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from .._inventory.problems import Problems
from .._inventory.wording import join_truncated
from .._kube.node import Node
from .capacity import Daemon

# The quota that a pool gets of each. Only the number of devices limits a team.
ENDLESS = 10**9
_HAMI_LABELS = ("gpu", "ascend", "dcu", "mlu")
_HAMI = {
    "nvidia.com/": ("nvidia.com/gpucores", "nvidia.com/gpumem", "nvidia.com/gpumem-percentage", "nvidia.com/priority"),
    "hygon.com/dcunum": ("hygon.com/dcucores", "hygon.com/dcumem"),
    "cambricon.com/vmlu": ("cambricon.com/mlu.smlu.vcore", "cambricon.com/mlu.smlu.vmemory"),
    "iluvatar.ai/vgpu": ("iluvatar.ai/vcuda-core", "iluvatar.ai/vcuda-memory"),
    "mthreads.com/vgpu": ("mthreads.com/sgpu-core", "mthreads.com/sgpu-memory"),
}


def size_resources(units: Iterable[str], nodes: Sequence[Node], daemons: Sequence[Daemon]) -> list[str]:
    """Return the sizes that jobs may state beside these units. HAMi is known by its node label or its DaemonSet."""
    has_hami = bool(_with_hami(nodes, daemons))
    sizes: set[str] = set()
    for unit in units:
        if unit == "volcano.sh/vgpu-number":
            sizes |= {"volcano.sh/vgpu-cores", "volcano.sh/vgpu-memory", "volcano.sh/vgpu-memory-percentage"}
        elif has_hami and unit.startswith("huawei.com/Ascend"):
            sizes.add(f"{unit}-memory")
        elif has_hami:
            sizes.update(name for prefix, names in _HAMI.items() if unit.startswith(prefix) for name in names)
    return sorted(sizes)


def warn_of_partial_sharing(
    pool: str, units: Sequence[str], nodes: Sequence[Node], daemons: Sequence[Daemon], problems: Problems
) -> None:
    shared = _with_hami(nodes, daemons) if units != ["cpu"] else []
    if 0 < len(shared) < len(nodes):
        problems.warn(
            f"Pool {pool}: HAMi shares the cards of {join_truncated(shared)}, but not of its other nodes. A job may "
            "get a whole card or a part. Give each kind a pool of its own, with a selector."
        )


def _with_hami(nodes: Sequence[Node], daemons: Sequence[Daemon]) -> list[str]:
    plugins = [daemon for daemon in daemons if "hami" in daemon.name.replace("/", "-").split("-")]
    return [
        node.name
        for node in nodes
        if "on" in map(node.labels.get, _HAMI_LABELS) or any(plugin.runs_on(node, ()) for plugin in plugins)
    ]
