"""Which taints a pool's jobs tolerate."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from .._core.names import POOL_TAINT
from .._core.node import Node
from .._core.objects import Obj
from .._core.problems import Problems, some
from .._core.selectors import tolerates
from .._discover.resources import is_accelerator
from .._validate.settings import PoolSettings

# Set while a node starts, is repaired or goes away. Jobs must keep off for as long as they last.
_PASSING_PREFIXES = (
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "node.cilium.io/",
    "karpenter.sh/",
    "startup-taint.cluster-autoscaler.kubernetes.io/",
    "ignore-taint.cluster-autoscaler.kubernetes.io/",
    "cloud.google.com/impending-node-termination",
    "aws-node-termination-handler/",
    "ToBeDeletedByClusterAutoscaler",
    "DeletionCandidateOfClusterAutoscaler",
    "amd-dcm",
    "amd-gpu-unhealthy",
    "amd-gpu-driver-upgrade",
)


def lasting_taints(node: Node) -> list[Obj]:
    return [
        taint
        for taint in node.taints
        if taint["effect"] != "PreferNoSchedule"
        and not taint["key"].startswith(_PASSING_PREFIXES)
        and not taint["key"].endswith("/agent-not-ready")
    ]


def pool_taint(pool: str) -> Obj:
    return {"key": POOL_TAINT, "value": pool, "effect": "NoSchedule"}


def pool_tolerations(
    settings: PoolSettings, nodes: Sequence[Node], current: list[Obj] | None, problems: Problems
) -> list[Obj]:
    """`current` holds the tolerations of the pool's flavor, or None for a new pool."""
    holders: dict[tuple[str, str], list[str]] = defaultdict(list)
    for node in nodes:
        for taint in lasting_taints(node):
            if taint["key"] != POOL_TAINT:
                holders[taint["key"], taint["effect"]].append(node.name)

    tolerated = {(taint["key"], taint["effect"]) for taint in settings.taints}
    for (key, effect), names in sorted(holders.items()):
        # A taint that arrives later on a working pool is more likely maintenance than a trait of the hardware.
        of_the_pool = (
            len(names) == len(nodes) if current is None else tolerates(current, {"key": key, "effect": effect})
        )
        if of_the_pool or is_accelerator(key) or key in settings.tolerate:
            tolerated.add((key, effect))
        elif (key, effect) not in tolerated:
            problems.warn(
                f"Pool {settings.name}: no queued job can run on {some(names)}, because of the taint {key}:{effect}. "
                "Their resources still count toward quota. To use them, list the key under the pool's `tolerate`; "
                "to stop counting them, set gpufleet_exclude_nodes."
            )
    if not nodes:
        # An empty pool says nothing about the taints of the nodes to come.
        tolerated |= {
            (t["key"], t["effect"]) for t in current or [] if t.keys() >= {"key", "effect"} and t["key"] != POOL_TAINT
        }
    # Always present, so that turning `taint` on strands no job that is already admitted.
    own = {**pool_taint(settings.name), "operator": "Equal"}
    return [own, *({"key": key, "operator": "Exists", "effect": effect} for key, effect in sorted(tolerated))]
