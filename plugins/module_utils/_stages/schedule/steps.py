"""The order in which the schedule is written and removed, and idle jobs are warned and stopped."""

from __future__ import annotations

from datetime import datetime

from ..._engine.changes import Change, Steps
from ..._engine.comparison import Comparison
from ..._engine.context import Context
from ..._engine.execute import Writes
from ..._engine.ordering import delete_in_order, write_in_order
from ..._engine.writes import Apply, Delete
from ..._guards.drain import job_change
from ..._inventory.durations import format_duration
from ..._inventory.wording import join_truncated
from ..._kube.names import SCHEDULE_NAME, SYSTEM_NAMESPACE
from ..._kube.objects import Ref
from ..._model.idle_stops import STOPPED, STOPS, WARNED, recorded_stops
from ..._model.portions import card_fraction
from ..._model.schedule_record import SCHEDULE_RECORD
from ..._model.scheduling.workload import Workload
from .idle_jobs import limited_queues
from .idle_steps import MarkIdleJob, RecordStops
from .plan import SECRET, ScheduleFacts, SchedulePlan
from .stored import settings_id

_CRON_JOB = Ref("CronJob", SYSTEM_NAMESPACE, SCHEDULE_NAME)
# The least and the most seconds from a warning to the stop.
_NOTICE_WITHOUT_CRON_JOB = (300, 2 * 86_400)


def schedule_steps(comparison: Comparison, facts: ScheduleFacts, plan: SchedulePlan) -> Steps:
    steps, comparer, context = Steps(), comparison.comparer, comparison.context
    changes = {change.ref: change for change in comparer.objects(plan.objects)}
    record, cron_job = ([changes.pop(ref)] if ref in changes else [] for ref in (SCHEDULE_RECORD, _CRON_JOB))
    steps.write(record)
    write_in_order(steps, comparer, changes.values())
    # After a run with other settings, this write also lets the scheduled runs go on.
    is_paused = context.cluster.last_settings_id != settings_id(context.settings)
    if plan.secret and (cron_job or facts.lacks_secret or is_paused):
        is_new = facts.lacks_secret or _CRON_JOB not in comparer.live
        steps.add(Writes([Apply(comparer.path(SECRET), plan.secret)]))
        shown = {"data": "(this run's settings)"}
        steps.changes.append(Change("create" if is_new else "update", SECRET, None if is_new else {}, shown))
    steps.write(cron_job)

    pruned = {Ref.of(obj): obj for obj in plan.pruned}
    cron_jobs, records = ([pruned.pop(ref)] if ref in pruned else [] for ref in (_CRON_JOB, SCHEDULE_RECORD))
    steps.write(map(comparer.deleting, cron_jobs))
    if records and not facts.lacks_secret:
        steps.write([Change("delete", SECRET, {"data": "(hidden)"}, None, Delete(comparer.path(SECRET), ""))])
    delete_in_order(steps, comparer, pruned.values(), wait=False)
    steps.write(map(comparer.deleting, records))
    return steps + _idle_steps(comparison, facts, plan) if facts.idle.workloads or STOPS in comparer.live else steps


def _idle_steps(comparison: Comparison, facts: ScheduleFacts, plan: SchedulePlan) -> Steps:
    steps, context = Steps(), comparison.context
    queues, chosen = limited_queues(context.settings), {each.ref for each in plan.giving_way}
    if STOPS in map(Ref.of, plan.pruned):
        return steps
    earlier = {each.uid: each for each in recorded_stops(context.cluster.objects.get(STOPS)) if not each.until}
    stopped = {w.uid: earlier[w.uid][1:3] for w in facts.idle.workloads if w.uid in earlier and not w.active}
    named: dict[str, list[str]] = {WARNED: [], STOPPED: []}
    for workload in facts.idle.workloads:
        path = comparison.comparer.path(workload.ref)
        if workload.ref in chosen:
            queue = queues[workload.cluster_queue or ""]
            if not (state := _next_state(workload, context)):
                continue
            steps.add(MarkIdleJob(path, workload.uid, state, format_duration(queue.max_idle or 0)))
            steps.changes.append(job_change("suspend" if state == STOPPED else "update", workload, "idle", state))
            named[state].append(str(workload.job))
            if state == STOPPED:
                stopped[workload.uid] = queue.team or queue.name, _cards(comparison, workload)
        elif workload.idle_mark and workload.active:
            steps.add(MarkIdleJob(path, workload.uid))
            steps.changes.append(job_change("update", workload, workload.idle_mark, "not marked as idle"))
    if stopped.keys() != earlier.keys():
        # First, as what a job held cannot be told once it has stopped.
        steps.ordered.insert(0, RecordStops(stopped))
        steps.changes.append(Change("update", STOPS, {"stopped": len(earlier)}, {"stopped": len(stopped)}))
    for state, fate in (
        (WARNED, "This run warns their owners, and the next stops them"),
        (STOPPED, "They are stopped"),
    ):
        if named[state]:
            jobs = join_truncated(named[state], 20)
            context.problems.warn(f"Waiting jobs need the GPUs of these idle ones: {jobs}. {fate}.")
    return steps


def _next_state(workload: Workload, context: Context) -> str:
    """The owner needs time to see a warning, and one from long ago is given again. Return no state until then."""
    if not workload.idle_mark.startswith(WARNED):
        return WARNED
    cron_job = context.settings.cron_job
    least, most = (cron_job.every / 2, 3 * cron_job.every) if cron_job else _NOTICE_WITHOUT_CRON_JOB
    age = context.cluster.read_at - datetime.fromisoformat(workload.idle_mark.rpartition(" ")[2])
    return "" if age.total_seconds() < least else STOPPED if age.total_seconds() <= most else WARNED


def _cards(comparison: Comparison, workload: Workload) -> float:
    accelerators = comparison.context.accelerators
    return float(sum(card_fraction(r) * n for (_, r), n in workload.held.items() if r in accelerators))
