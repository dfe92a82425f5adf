"""Guards against changes that would disturb the jobs in KAI's queues."""

from __future__ import annotations

from ..._engine.changes import Change, Steps
from ..._engine.plan import Comparison
from ..._inventory.wording import count, join_truncated
from ..._kube.objects import Ref, is_ours, labels_of
from ..node_pools.node_moves import narrowed_pool
from .api import CONFIG, KaiNames
from .work import RequireIdleQueues, busy_queue, read_kai_work


def require_idle(comparison: Comparison, steps: Steps, fates: dict[str, str]) -> None:
    """Refuse the run if the queues hold jobs, unless `drain` is allowed. `fates` says what becomes of each queue."""
    if not fates:
        return
    context = comparison.context
    drains, held = context.allows("drain"), read_kai_work(comparison.client, fates)
    for queue, jobs in held.items():
        if drains:
            context.problems.warn(f"Queue {queue} {fates[queue]}. KAI stops scheduling {join_truncated(jobs, 10)}.")
            before, after = {"queue": queue}, {"queue": "none"}
            steps.changes += [Change("drain", Ref("KAI job", "", job), before, after) for job in jobs]
        else:
            context.problems.error(f"Queue {queue}", busy_queue(jobs, fates[queue]), consent="drain")
    if not drains or context.settings.require_plan:
        # Work may have arrived since the plan was made.
        known = [job for jobs in held.values() for job in jobs] if drains else None
        steps.add(RequireIdleQueues("KAI's queues to hold no other work", fates, known))


def guard_shard_nodes(comparison: Comparison, steps: Steps) -> None:
    """Guard the jobs of shards that lose nodes or gain a taint.

    A shard sees only nodes with its label, so relabelling takes them from it even while its queues stay.
    """
    context, live, fleet = comparison.context, comparison.comparer.live, comparison.context.fleet
    label, planned = KaiNames.of(live.get(CONFIG)).pool_label, {node.name: node for node in fleet.nodes}
    for name in sorted(Ref.of(shard).name for shard in live.of("SchedulingShard") if is_ours(shard)):
        queues = [Ref.of(queue).name for queue in live.of("Queue") if labels_of(queue).get(label) == name]
        members = [node for node in context.snapshot.nodes if node.labels.get(label) == name]
        kept = [node for node in members if planned[node.name].labels.get(label) == name]
        if members and not any(node.labels.get(label) == name for node in fleet.nodes):
            require_idle(comparison, steps, dict.fromkeys(queues, "would lose all its nodes"))
            continue
        tainted = any(taint not in node.taints for node in kept for taint in planned[node.name].taints)
        work = read_kai_work(comparison.client, queues) if tainted or len(kept) < len(members) else {}
        if jobs := sorted(job for held in work.values() for job in held):
            context.problems.warn(narrowed_pool(name, f"{count(len(jobs), 'job')} ({join_truncated(jobs)})"))
