"""Guards against changes that would disturb the jobs in KAI's queues."""

from __future__ import annotations

from ..._engine.changes import Change, Steps
from ..._engine.comparison import Comparison
from ..._inventory.problems import Risk
from ..._inventory.wording import count, join_truncated
from ..._kube.objects import Ref, is_ours, labels_of
from ..node_pools.node_moves import narrowed_pool
from .api import CONFIG, KaiNames
from .work import RequireIdleQueues, busy_queue, read_kai_work


def emptying(comparison: Comparison, fates: dict[str, str]) -> Steps:
    """Return the risk to the jobs in these queues, and its recheck. `fates` says what becomes of each queue."""
    steps, settings = Steps(), comparison.context.settings
    if not fates:
        return steps
    held = read_kai_work(comparison.client, fates)
    for queue, jobs in held.items():
        warning = f"Queue {queue} {fates[queue]}. KAI stops scheduling {join_truncated(jobs, 10)}."
        steps.risks.append(Risk("drain", f"Queue {queue}", busy_queue(jobs, fates[queue]), warning))
        steps.changes += [Change("drain", Ref("KAI job", "", job), {"queue": queue}, {"queue": "none"}) for job in jobs]
    drains = "drain" in settings.allow
    if not drains or settings.require_plan:
        # Work may arrive after the plan is made.
        known = [job for jobs in held.values() for job in jobs] if drains else None
        steps.add(RequireIdleQueues("KAI's queues to hold no other work", fates, known))
    return steps


def guard_shard_nodes(comparison: Comparison) -> Steps:
    """Guard the jobs of shards that lose nodes or gain a taint.

    A shard sees only nodes with its label, so relabelling takes them from it even while its queues stay.
    """
    context, live, fleet = comparison.context, comparison.comparer.live, comparison.context.fleet
    label, planned = KaiNames.of(live.get(CONFIG)).pool_label, {node.name: node for node in fleet.nodes}
    steps = Steps()
    for name in sorted(Ref.of(shard).name for shard in live.of("SchedulingShard") if is_ours(shard)):
        queues = [Ref.of(queue).name for queue in live.of("Queue") if labels_of(queue).get(label) == name]
        members = [node for node in context.cluster.nodes if node.labels.get(label) == name]
        kept = [node for node in members if planned[node.name].labels.get(label) == name]
        if members and not any(node.labels.get(label) == name for node in fleet.nodes):
            steps += emptying(comparison, dict.fromkeys(queues, "would lose all its nodes"))
            continue
        tainted = any(taint not in node.taints for node in kept for taint in planned[node.name].taints)
        work = read_kai_work(comparison.client, queues) if tainted or len(kept) < len(members) else {}
        if jobs := sorted(job for held in work.values() for job in held):
            context.problems.warn(narrowed_pool(name, f"{count(len(jobs), 'job')} ({join_truncated(jobs)})"))
    return steps
