"""Finds the node changes that could disturb admitted jobs, which keep their node selector and tolerations."""

from __future__ import annotations

from ..._engine.changes import Change
from ..._engine.comparison import Comparison, NodeMoves
from ..._engine.writes import Patch
from ..._inventory.wording import count, join_truncated
from ..._kube.names import POOL_LABEL
from ..._kube.objects import Obj, Ref, dig
from ..._kube.selectors import tolerates
from ..._model.patches import MetadataPatch


def narrowed_pool(pool: str, jobs: str) -> str:
    return (
        f"Pool {pool} loses nodes or gains a taint under {jobs}. "
        "Their pods go on running, but one that has to be replaced may find no node."
    )


def node_moves(comparison: Comparison, patches: list[MetadataPatch]) -> NodeMoves:
    """Split the node changes into those that cannot disturb an admitted job and those that can."""
    context, comparer = comparison.context, comparison.comparer
    early, late, narrowed = [], [], set()
    for change in comparer.patches(patches):
        pool = comparer.nodes[change.ref.name].labels.get(POOL_LABEL, "")
        if _narrows(comparer.live.get(Ref("ResourceFlavor", "", pool)), change):
            late.append(change)
            narrowed.add(pool)
        else:
            early.append(change)
    autoscaled = {pool.name for pool in context.settings.pools if pool.autoscale}
    emptied = narrowed - {patch.labels[POOL_LABEL] for patch in patches} - autoscaled
    for pool in sorted(narrowed):
        work = [item for item in comparison.work if pool in item.flavors]
        jobs = f"{count(len(work), 'admitted job')} ({join_truncated(sorted(str(item.job) for item in work))})"
        if work and pool not in emptied:
            context.problems.warn(narrowed_pool(pool, jobs))
        elif work and "queues" not in context.stages:
            cause = f"would lose all its nodes under {jobs}. Wait for them, or run the role queues in the same plan."
            context.problems.error(f"Pool {pool}", cause)
    # Without the stage `queues`, there is no later moment for them.
    return NodeMoves(early, late, emptied) if "queues" in context.stages else NodeMoves([*early, *late])


def _narrows(flavor: Obj | None, change: Change) -> bool:
    """Tell whether the change takes a node from the flavor, by its label or by a taint that jobs do not tolerate."""
    if not dig(flavor, "spec", "nodeLabels", POOL_LABEL) or not isinstance(change.write, Patch):
        return False
    tolerations = dig(flavor, "spec", "tolerations") or []
    added = filter(None, change.write.taints.values())
    shuts_out = any(taint["effect"] == "NoSchedule" and not tolerates(tolerations, taint) for taint in added)
    return shuts_out or POOL_LABEL in change.write.labels
