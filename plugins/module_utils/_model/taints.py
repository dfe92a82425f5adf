"""Which taints a pool's jobs tolerate."""

from __future__ import annotations

from collections.abc import Sequence

from .._inventory.problems import Problems
from .._inventory.settings import PoolSettings
from .._inventory.wording import join_truncated
from .._kube.names import POOL_TAINT
from .._kube.node import Node
from .._kube.objects import Obj
from .._kube.selectors import tolerates
from .discovery.resources import KNOWN, Accelerators
from .patches import taint_id

# Set while a node starts, is repaired or goes away. Jobs must keep off for as long as they last.
_TRANSIENT_PREFIXES = (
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
        and not taint["key"].startswith(_TRANSIENT_PREFIXES)
        and not taint["key"].endswith("/agent-not-ready")
    ]


def pool_taint(pool: str) -> Obj:
    return {"key": POOL_TAINT, "value": pool, "effect": "NoSchedule"}


def pool_taints(settings: PoolSettings) -> list[Obj]:
    return [*settings.taints, pool_taint(settings.name)] if settings.taint else settings.taints


def hardware_taints(
    settings: PoolSettings, nodes: Sequence[Node], recorded: str | None, accelerators: Accelerators = KNOWN
) -> list[str] | None:
    """Return the taints that come with a pool's nodes, as `key:effect`, or None if it has never had a node.

    A taint that arrives later on a working pool is more likely maintenance, unless it names an accelerator.
    """
    if recorded is None and not nodes:
        return None
    listed = {POOL_TAINT, *settings.tolerate, *(taint["key"] for taint in settings.taints)}
    found = {
        taint_id(taint)
        for taint, names in _nodes_by_taint(nodes)
        if taint["key"] not in listed
        and (_is_accelerator_taint(taint, accelerators) or (recorded is None and len(names) == len(nodes)))
    }
    return sorted(found | {item for item in (recorded or "").split() if ":" in item})


def pool_tolerations(
    settings: PoolSettings,
    nodes: Sequence[Node],
    of_hardware: list[str],
    problems: Problems,
    left_to_jobs: Sequence[Obj] = (),
) -> list[Obj]:
    own = set(map(taint_id, left_to_jobs))
    exact = sorted({*of_hardware, *map(taint_id, settings.taints)} - own)
    tolerations = [
        # Always present, so that turning `taint` on strands no job that is already admitted.
        {**pool_taint(settings.name), "operator": "Equal"},
        *(
            {"key": key, "operator": "Exists", "effect": effect}
            for key, _, effect in (t.rpartition(":") for t in exact)
        ),
        *({"key": key, "operator": "Exists"} for key in sorted(set(settings.tolerate))),
    ]
    for taint, names in _nodes_by_taint(nodes):
        if not tolerates(tolerations, taint) and taint_id(taint) not in own:
            problems.warn(
                f"Pool {settings.name}: no queued job can run on {join_truncated(names)}, because of the taint "
                f"{taint_id(taint)}. Their resources still count toward quota. To use them, list the key under the "
                "pool's `tolerate`; to stop counting them, set gpufleet_exclude_nodes."
            )
    return tolerations


def _is_accelerator_taint(taint: Obj, accelerators: Accelerators) -> bool:
    # AKS's guide taints GPU nodes with sku=gpu.
    return taint["key"] in accelerators or (taint["key"], taint.get("value")) == ("sku", "gpu")


def _nodes_by_taint(nodes: Sequence[Node]) -> list[tuple[Obj, list[str]]]:
    """Return each lasting taint, with the nodes that have it."""
    holders: dict[str, tuple[Obj, list[str]]] = {}
    for node in nodes:
        for taint in lasting_taints(node):
            holders.setdefault(taint_id(taint), (taint, []))[1].append(node.name)
    return [holders[key] for key in sorted(holders)]
