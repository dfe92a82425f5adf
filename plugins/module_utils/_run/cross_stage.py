"""From a plan to the changes of each stage, with every guard checked before the first of them."""

from __future__ import annotations

from collections.abc import Callable

from .._engine.changes import Stage
from .._engine.comparer import Comparer
from .._engine.guards import check_adoption, check_replacement
from .._kube.kueue_api import QUEUEING_KINDS
from .._kube.objects import Obj
from .._model.workloads import Work
from .._stages.admission.steps import admission_stage
from .._stages.autoscaling.steps import AutoscalingStage
from .._stages.install.steps import install_stage
from .._stages.kai.guards import ReadKaiWork, guard_shard_nodes
from .._stages.kai.steps import KaiStage
from .._stages.node_pools.node_moves import NodeChanges, node_changes
from .._stages.queues.steps import QueuesStage
from .planning import Plan


def compare(
    plan: Plan, read_work: Callable[[], list[Work]], read_kai_work: ReadKaiWork, read: Callable[[str], list[Obj]]
) -> dict[str, Stage]:
    """`read` lists a kind. The three are called only when a change could disturb running work."""
    context, snapshot, kueue = plan.context, plan.context.snapshot, plan.context.kueue
    nodes = {node.name: node for node in snapshot.nodes}
    comparer = Comparer(snapshot.objects, {**snapshot.kinds, **kueue.api.kinds}, kueue.api, kueue.version, nodes)

    stages = {name: Stage() for name in context.stages}
    if "install" in stages:
        queueing = plan.desired["queues"].objects if "queues" in stages else []
        needed_next = not context.settings.wait and any(
            comparer.object(obj) for obj in queueing if obj["kind"] in QUEUEING_KINDS
        )
        stages["install"] = install_stage(plan, comparer, needed_next)
    moves = node_changes(plan, comparer, read_work) if "node_pools" in stages else NodeChanges()
    if "queues" in stages:
        stages["queues"] = QueuesStage(plan, comparer, read_work).build(moves)
    if "node_pools" in stages and plan.fleet:
        guard_shard_nodes(context, plan.fleet, stages["node_pools"], read_kai_work)
        stages["node_pools"].write(moves.harmless if "queues" in stages else [*moves.harmless, *moves.late])
    if "kai" in stages:
        stages["kai"] = KaiStage(context, comparer, read_kai_work).build(
            plan.desired["kai"].objects, plan.pruned["kai"]
        )
    if "autoscaling" in stages:
        desired, pruned = plan.desired["autoscaling"].objects, plan.pruned["autoscaling"]
        planned_nodes = plan.fleet.nodes if plan.fleet else []
        stages["autoscaling"] = AutoscalingStage(context, comparer, read).build(desired, pruned, planned_nodes)
    if plan.refreshed_limits:
        stages["kai" if plan.uses("kai") else "queues"].write(comparer.marks(plan.refreshed_limits))
    if "admission" in stages:
        stages["admission"] = admission_stage(plan, comparer, read)

    if not context.allows("adopt"):
        for name, wanted in plan.desired.items():
            check_adoption(name, wanted.objects, snapshot.objects, context.problems)
    if not context.allows("replace"):
        check_replacement(comparer.frozen, context.problems)
    return stages
