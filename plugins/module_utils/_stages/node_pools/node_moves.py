"""Finds the node changes that could disturb admitted jobs, which keep their node selector and tolerations."""

from __future__ import annotations

from collections import defaultdict

from ..._engine.changes import Change
from ..._engine.comparison import Comparison, NodeMoves
from ..._engine.writes import Patch
from ..._inventory.wording import count, join_truncated
from ..._kube.names import POOL_LABEL
from ..._kube.objects import Obj, Ref, dig
from ..._kube.selectors import tolerates
from ..._model.patches import MetadataPatch
from ..._model.scheduling.workload import owners_of


def narrowed_pool(pool: str, jobs: str) -> str:
    return (
        f"Pool {pool} loses nodes or gains a taint under {jobs}. "
        "Their pods go on running, but one that has to be replaced may find no node."
    )


def node_moves(comparison: Comparison, patches: list[MetadataPatch]) -> NodeMoves:
    """Split the node changes into those that cannot disturb an admitted job and those that can."""
    context, comparer = comparison.context, comparison.comparer
    early, late, narrowed = [], [], dict[str, str]()
    for change in comparer.patches(patches):
        pool = comparer.nodes[change.ref.name].labels.get(POOL_LABEL, "")
        if _narrows(comparer.live.get(Ref("ResourceFlavor", "", pool)), change):
            late.append(change)
            narrowed[change.ref.name] = pool
        else:
            early.append(change)
    autoscaled = {pool.name for pool in context.settings.pools if pool.autoscale}
    emptied = set(narrowed.values()) - {patch.labels[POOL_LABEL] for patch in patches} - autoscaled
    for pool, jobs in sorted(_jobs_on(comparison, {n: p for n, p in narrowed.items() if p not in emptied}).items()):
        context.problems.warn(narrowed_pool(pool, _listed(jobs)))
    for pool in sorted(emptied) if "queues" not in context.stages else ():
        if jobs := {item.job for item in comparison.work if pool in item.flavors}:
            cause = f"would lose all its nodes under {_listed(jobs)}."
            context.problems.error(f"Pool {pool}", f"{cause} Wait for them, or run the role queues in the same plan.")
    # Without the stage `queues`, there is no later moment for them.
    return NodeMoves(early, late, emptied) if "queues" in context.stages else NodeMoves([*early, *late])


def _jobs_on(comparison: Comparison, pool_of: dict[str, str]) -> dict[str, set[Ref]]:
    """Return, by pool, the jobs that Kueue has admitted to it and that have a pod on one of these nodes."""
    jobs = defaultdict(set)
    for pod in comparison.running.pods_on(pool_of):
        if dig(pod, "spec", "nodeSelector", POOL_LABEL) == (pool := pool_of[pod["spec"]["nodeName"]]):
            jobs[pool].add(next(iter(owners_of(pod)), Ref.of(pod)))
    return jobs


def _listed(jobs: set[Ref]) -> str:
    return f"{count(len(jobs), 'admitted job')} ({join_truncated(sorted(map(str, jobs)), 20)})"


def _narrows(flavor: Obj | None, change: Change) -> bool:
    """Tell whether the change takes a node from the flavor, by its label or by a taint that jobs do not tolerate."""
    if not dig(flavor, "spec", "nodeLabels", POOL_LABEL) or not isinstance(change.write, Patch):
        return False
    tolerations = dig(flavor, "spec", "tolerations") or []
    added = filter(None, change.write.taints.values())
    shuts_out = any(taint["effect"] == "NoSchedule" and not tolerates(tolerations, taint) for taint in added)
    return shuts_out or POOL_LABEL in change.write.labels
