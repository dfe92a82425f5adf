"""Changes that jobs in KAI's queues could feel."""

from __future__ import annotations

from collections.abc import Callable, Collection

from ..._engine.changes import Change, Stage
from ..._engine.context import Context
from ..._inventory.problems import count, some
from ..._kube.objects import Ref, is_ours, labels_of
from ..._model.fleet import Fleet
from ..node_pools.node_moves import narrowed_pool
from .api import CONFIG, KaiNames

ReadKaiWork = Callable[[Collection[str]], dict[str, list[str]]]


def busy_queue(jobs: list[str], fate: str) -> str:
    return (
        f"{fate}, but holds {count(len(jobs), 'job')}: {some(jobs, 10)}. Wait for them, or add `drain` to "
        "gpufleet_allow. Their running pods then finish outside any quota, and the others never start."
    )


def require_idle(context: Context, stage: Stage, fates: dict[str, str], read_work: ReadKaiWork) -> None:
    """`fates` says what becomes of each queue."""
    if not fates:
        return
    drains, held = context.allows("drain"), read_work(fates)
    for queue, jobs in held.items():
        if drains:
            context.problems.warn(f"Queue {queue} {fates[queue]}. KAI stops scheduling {some(jobs, 10)}.")
            before, after = {"queue": queue}, {"queue": "none"}
            stage.changes += [Change("drain", Ref("KAI job", "", job), before, after, {}) for job in jobs]
        else:
            context.problems.error(f"Queue {queue}", busy_queue(jobs, fates[queue]))
    if not drains or context.settings.require_plan:
        # Work may have arrived since the plan was made.
        known = [job for jobs in held.values() for job in jobs] if drains else None
        stage.wait("kai_idle", "KAI's queues to hold no other work", fates=fates, known=known)


def guard_shard_nodes(context: Context, fleet: Fleet, stage: Stage, read_work: ReadKaiWork) -> None:
    """A shard sees only nodes with its label, so relabelling takes them from it even while its queues stay."""
    live = context.snapshot.objects
    label, planned = KaiNames.of(live.get(CONFIG)).pool_label, {node.name: node for node in fleet.nodes}
    for name in sorted(Ref.of(shard).name for shard in live.of("SchedulingShard") if is_ours(shard)):
        queues = [Ref.of(queue).name for queue in live.of("Queue") if labels_of(queue).get(label) == name]
        members = [node for node in context.snapshot.nodes if node.labels.get(label) == name]
        kept = [node for node in members if planned[node.name].labels.get(label) == name]
        if members and not any(node.labels.get(label) == name for node in fleet.nodes):
            require_idle(context, stage, dict.fromkeys(queues, "would lose all its nodes"), read_work)
            continue
        tainted = any(taint not in node.taints for node in kept for taint in planned[node.name].taints)
        work = read_work(queues) if tainted or len(kept) < len(members) else {}
        if jobs := sorted(job for held in work.values() for job in held):
            context.problems.warn(narrowed_pool(name, f"{count(len(jobs), 'job')} ({some(jobs)})"))
