"""Changes to nodes that admitted jobs could feel: they keep the selector and tolerations they were admitted with."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from ..._engine.changes import Change
from ..._engine.comparer import Comparer
from ..._inventory.problems import count, some
from ..._kube.names import POOL_LABEL
from ..._kube.objects import Ref, dig
from ..._kube.selectors import tolerates
from ..._model.workloads import Work
from ..._run.planning import Plan


@dataclass
class NodeChanges:
    harmless: list[Change] = field(default_factory=list)
    # Made only once the queues have let go of the node's old pool, or its flavor tolerates the new taint.
    late: list[Change] = field(default_factory=list)
    # Flavors that lose every node.
    emptied: set[str] = field(default_factory=set)


def narrowed_pool(pool: str, jobs: str) -> str:
    return (
        f"Pool {pool} loses nodes or gains a taint under {jobs}. "
        "Their pods go on running, but one that has to be replaced may find no node."
    )


def node_changes(plan: Plan, comparer: Comparer, read_work: Callable[[], list[Work]]) -> NodeChanges:
    marks, result = plan.desired["node_pools"].marks, NodeChanges()
    narrowed = set()
    for change in comparer.marks(marks):
        pool = comparer.nodes[change.ref.name].labels.get(POOL_LABEL, "")
        flavor = comparer.live.get(Ref("ResourceFlavor", "", pool))
        tolerations = dig(flavor, "spec", "tolerations") or []
        added = [taint for taint in change.write.get("taints", {}).values() if taint]
        shuts_out = any(taint["effect"] == "NoSchedule" and not tolerates(tolerations, taint) for taint in added)
        if dig(flavor, "spec", "nodeLabels", POOL_LABEL) and (
            POOL_LABEL in change.write.get("labels", {}) or shuts_out
        ):
            result.late.append(change)
            narrowed.add(pool)
        else:
            result.harmless.append(change)
    autoscaled = {pool.name for pool in plan.context.settings.pools if pool.autoscale}
    result.emptied = narrowed - {item.labels[POOL_LABEL] for item in marks} - autoscaled

    context = plan.context
    for pool in sorted(narrowed):
        work = [item for item in read_work() if pool in item.flavors]
        jobs = f"{count(len(work), 'admitted job')} ({some(sorted(item.job for item in work))})"
        if work and pool not in result.emptied:
            context.problems.warn(narrowed_pool(pool, jobs))
        elif work and "queues" not in context.stages:
            cause = f"would lose all its nodes under {jobs}. Wait for them, or run the role queues in the same plan."
            context.problems.error(f"Pool {pool}", cause)
    return result
