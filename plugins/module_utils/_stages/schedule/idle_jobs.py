"""A queue's `max_idle`: which jobs are idle, and which of those must give way to one that waits."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from ..._engine.context import Context
from ..._engine.stage_reader import StageReader
from ..._idle.holders import read_holders
from ..._idle.options import read_options
from ..._idle.spells import idle_longest_first
from ..._inventory.problems import Problems
from ..._inventory.settings import Settings, TeamQueue
from ..._inventory.wording import join_truncated
from ..._kube.failure import Failure
from ..._kube.kueue_api import is_our_hold, is_stopped
from ..._kube.names import QUEUE_SUFFIXES
from ..._kube.objects import Objects, Ref
from ..._kube.quantity import Amounts
from ..._metrics.prometheus import Prometheus
from ..._model.scheduling.situation import Situation
from ..._model.scheduling.workload import Workload


@dataclass(frozen=True)
class IdleFacts:
    workloads: Sequence[Workload] = ()
    # The longest idle first. Empty while no job waits.
    idle: Sequence[Workload] = ()
    other_pods: Mapping[str, Amounts] = field(default_factory=dict)


def limited_queues(settings: Settings) -> dict[str, TeamQueue]:
    """Return the queues that have a max_idle, by the names of their ClusterQueues."""
    queues = (queue for team in settings.teams for queue in team.all_queues if queue.max_idle)
    return {queue.key + suffix: queue for queue in queues for suffix in QUEUE_SUFFIXES}


def idle_options(settings: Settings) -> dict[str, object]:
    return {**settings.prometheus, "threshold": settings.variables.get("gpufleet_idle_threshold")}


def read_idle_jobs(reader: StageReader) -> IdleFacts:
    queues = limited_queues(reader.settings)
    if not queues or reader.settings.workers or reader.problems.errors or "Workload" not in reader.cluster.api.kinds:
        return IdleFacts()
    workloads = reader.work.workloads
    limits = [
        (each, queues[each.cluster_queue].max_idle or 0)
        for each in workloads
        # A manager decides on the jobs that it has sent.
        if each.cluster_queue in queues and each.active and not (each.evicted.holds or each.is_copy)
    ]
    if not (limits and any(each.active and not each.cluster_queue for each in workloads)):
        return IdleFacts(workloads)
    try:
        options = read_options(idle_options(reader.settings), Problems())
        holders = read_holders(reader.client, [], Problems())
        idle = idle_longest_first(limits, holders, Prometheus(options, reader.problems), options)
    except Failure as failure:
        reader.problems.warn_of_undone(f"No job is stopped for being idle, as that cannot be told. {failure}")
        return IdleFacts(workloads)
    return IdleFacts(workloads, idle, reader.work.unplaced_pods(all_queued_are_placed=False) if idle else {})


def giving_way(context: Context, facts: IdleFacts, after: Objects) -> list[Workload]:
    """Return the fewest idle jobs, the longest idle first, whose GPUs would let waiting jobs start."""
    if pods := [str(each.job) for each in facts.idle if each.job.kind == "Pod"]:
        context.problems.warn(
            f"{join_truncated(pods)} has been idle for longer than max_idle, but runs on: Kueue would delete a pod "
            "that is queued by itself. Run it as a Job or a StatefulSet."
        )
    if not (chosen := [each for each in facts.idle if each.job.kind != "Pod"]):
        return []
    live, now = context.cluster.objects, context.cluster.read_at
    held = (q for kind in ("ClusterQueue", "LocalQueue") for q in live.of(kind) if is_stopped(q) and not is_our_hold(q))
    situation = Situation(context.kueue, after.changed(held), live, context.fleet.nodes, facts.other_pods)
    workloads = [w for w in facts.workloads if not w.requeue_at or datetime.fromisoformat(w.requeue_at) <= now]

    def running_without(stopped: Collection[Workload]) -> set[Ref]:
        refs = {each.ref for each in stopped}
        scheduler = situation.scheduler(each for each in workloads if each.ref not in refs)
        scheduler.wake()
        scheduler.settle()
        jobs = scheduler.jobs.items()
        return {ref for ref, job in jobs if any(resource in context.accelerators for _, resource in job.held or ())}

    waiting = {each.ref for each in workloads if not each.cluster_queue}
    helped = (running_without(chosen) - running_without([])) & waiting
    for spared in reversed(chosen if helped else []):
        if helped <= running_without(fewer := [each for each in chosen if each is not spared]):
            chosen = fewer
    return chosen if helped else []
