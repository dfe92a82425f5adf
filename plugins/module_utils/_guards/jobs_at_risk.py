"""The consent `drain`, for running jobs that Kueue would evict once the queues have changed."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from .._engine.changes import Change, Steps
from .._engine.comparison import Comparison
from .._engine.context import Context
from .._inventory.problems import Risk
from .._inventory.wording import count, join_truncated
from .._kube.client import ignoring_forbidden
from .._kube.kueue_api import nominal_quotas
from .._kube.names import PREEMPTIBLE_ANNOTATION, RENAMED_SUFFIX
from .._kube.objects import Obj, Objects, Ref, annotations_of
from .._model.fleet import missing_capacity
from .._model.pinning import pinning_queues
from .._model.quota_tree import Key
from .._model.scheduling.exposure import Exposed
from .._model.scheduling.workload import Workload
from .drain import job_change
from .forecast import Forecast

_MOST_NAMED = 100
_VARIABLE = "gpufleet_protect_running"


def jobs_at_risk(comparison: Comparison, changes: Iterable[Change]) -> tuple[list[Obj], Steps]:
    """Return the jobs that the changes expose to eviction, and the risks and evictions that follow from that."""
    context, plan, forecast = comparison.context, comparison.plan, Forecast(comparison, changes)
    live = context.cluster.objects
    if not (live.of("ClusterQueue") and "Workload" in context.cluster.api.kinds and forecast.is_needed):
        return [], Steps()
    is_edit = context.is_edit or forecast.changes_config
    if (workloads := _read_workloads(comparison)) is None:
        return [], _cannot_tell(context, "this account may not list Workloads") if is_edit else Steps()
    if not any(each.cluster_queue for each in workloads):
        return [], Steps()
    exposed, guard = forecast.exposed_by(plan.after), Steps()
    certain = [each for each in exposed if each.evicted_by]
    later = [each for each in exposed if not (each.evicted_by or each.is_due)]
    if due := join_truncated([str(each.workload.job) for each in exposed if each.is_due], _MOST_NAMED):
        cause = "It does that after this change, and would without it as soon as any job ends."
        context.problems.warn(f"Kueue will evict {due} when it next tries the waiting jobs. {cause}")
    # Listing a reservation is the consent for what it causes. What the run would cause without it still needs one.
    unreserved = plan.desired["queues"].before_boundary if "queues" in plan.desired else None
    unconsented = [] if not is_edit else forecast.exposed_by(unreserved) if unreserved and certain else certain
    guarded = {each.workload.ref for each in unconsented if each.evicted_by}
    if foreseen := [each for each in certain if each.workload.ref not in guarded]:
        cause = "a reservation begins or ends" if unreserved else "the queues follow the nodes and the budgets"
        context.problems.warn(f"As {cause}, waiting jobs {_would_evict(foreseen)}")
    if certain := [each for each in certain if each.workload.ref in guarded]:
        guard += _evictions(context, certain, _exposes(later))
    elif later:
        context.problems.warn(_exposes(later))
    _warn_of_lost_quota(comparison, workloads)
    guard.risks += _unpreemptible_over_quota(comparison, workloads, (unreserved or plan.after) if is_edit else live)
    return list(map(_as_data, exposed)), guard


def _exposes(later: list[Exposed]) -> str:
    jobs = join_truncated([str(each.workload.job) for each in later], _MOST_NAMED)
    cause = "by a team that takes its quota back or by a higher priority"
    return f"This exposes {count(len(later), 'running job')} to eviction later, {cause}: {jobs}." if later else ""


def _read_workloads(comparison: Comparison) -> list[Workload] | None:
    with ignoring_forbidden():
        return comparison.work
    return None


def _cannot_tell(context: Context, why: str) -> Steps:
    cause = f"cannot tell which jobs this would evict, as {why}. To go on anyway, add `drain` to gpufleet_allow."
    return _protecting(context, cause, f"The plan cannot tell which jobs it would have evicted at once, as {why}.")


def _protecting(context: Context, cause: str, warning: str, evictions: Iterable[Change] = ()) -> Steps:
    """Return a risk if gpufleet_protect_running is set, and else only warn."""
    if context.settings.protect_running:
        # As changes, the evictions become part of what an approved plan has to name.
        return Steps(changes=list(evictions), risks=[Risk("drain", _VARIABLE, cause, warning)])
    context.problems.warn(warning)
    return Steps()


def _would_evict(marked: list[Exposed]) -> str:
    pairs = (f"{each.workload.job} (for {each.evicted_by.job})" for each in marked if each.evicted_by)
    return f"would evict {count(len(marked), 'running job')} at once: {join_truncated(pairs, _MOST_NAMED)}."


def _unpreemptible_over_quota(comparison: Comparison, workloads: list[Workload], unreserved: Objects) -> Iterator[Risk]:
    """Guard the queues that are not preemptible against holding more than their quota, as Kueue could then evict."""
    context, live = comparison.context, comparison.context.cluster.objects
    before, after, anyway = (_excesses(objects, workloads) for objects in (live, comparison.plan.after, unreserved))
    # What sick nodes take from a queue is nobody's edit, so it needs no consent.
    out_of_service = Counter(missing_capacity(context.fleet.pools))
    for name, excess in sorted(after.items()):
        if not excess or not (jobs := sorted(str(each.job) for each in workloads if each.cluster_queue == name)):
            continue
        text = f"would exceed its quota, so its work could be evicted until some ends: {join_truncated(jobs, 20)}."
        warning = f"ClusterQueue {name} is not preemptible, but {text}"
        if name in before and anyway.get(name, Counter()) - before[name] - out_of_service:
            advice = "It is not preemptible. Stop some of that work first, or add `drain` to gpufleet_allow."
            yield Risk("drain", f"ClusterQueue {name}", f"{text} {advice}", warning)
        else:
            context.problems.warn(warning)


def _excesses(objects: Objects, workloads: list[Workload]) -> dict[str, Counter[Key]]:
    """Return what each queue that is not preemptible holds beyond its quota. Two names of one queue count together."""
    shared: dict[str, Counter[Key]] = defaultdict(Counter)
    excesses = {}
    for queue in objects.of("ClusterQueue"):
        if annotations_of(queue).get(PREEMPTIBLE_ANNOTATION) == "false":
            name, cohort = Ref.of(queue).name, queue["spec"].get("cohortName", "")
            excesses[name] = shared[cohort if cohort.endswith(RENAMED_SUFFIX) else name]
            excesses[name].subtract({(flavor, resource): n for flavor, resource, n in nominal_quotas(queue)})
    for workload in workloads:
        if workload.cluster_queue in excesses:
            excesses[workload.cluster_queue].update({key: n for key, n in workload.held.items() if key[1] != "pods"})
    return {name: +excess for name, excess in excesses.items()}


def _evictions(context: Context, marked: list[Exposed], rest: str) -> Steps:
    text, victims = _would_evict(marked), (each.workload for each in marked)
    evictions = (job_change("evict", each, f"admitted to {each.cluster_queue}", "preempted") for each in victims)
    # An upgrade or a first run turns these on without a word in the inventory.
    defaults = {
        "gpufleet_fair_sharing: false": _turns_on_fair_sharing(context),
        "gpufleet_placement: quota": _turns_on_placement(context),
    }
    kept = join_truncated(f"`{setting}`" for setting, is_new in defaults.items() if is_new)
    keep = f", keep the cluster as it is with {kept}" if kept else ""
    cause = f"waiting jobs {text} Wait for them{keep}, or add `drain` to gpufleet_allow. {rest}"
    return _protecting(context, cause.rstrip(), f"Waiting jobs {text} {rest}".rstrip(), evictions)


def _turns_on_fair_sharing(context: Context) -> bool:
    return context.kueue.has_section("fairSharing") and not context.cluster.kueue.has_section("fairSharing")


def _turns_on_placement(context: Context) -> bool:
    return bool(context.target.placed_pools) and not pinning_queues(context.cluster.objects)


def _as_data(each: Exposed) -> dict[str, object]:
    job, by = each.workload.job, each.evicted_by
    return {
        "kind": job.bare_kind,
        "job": f"{job.namespace}/{job.name}",
        "queue": each.workload.cluster_queue,
        "evicted_at_once_by": by and f"{by.job.namespace}/{by.job.name}",
    }


def _warn_of_lost_quota(comparison: Comparison, workloads: list[Workload]) -> None:
    """Warn of queues that lose all their quota of something that their running jobs use."""
    context, after = comparison.context, comparison.plan.after
    lost, stay = _with_quota(context.cluster.objects) - _with_quota(after), after.names("ClusterQueue")
    jobs = defaultdict(set)
    for workload in workloads:
        for flavor, resource in workload.held:
            if workload.cluster_queue in stay and (workload.cluster_queue, flavor, resource) in lost:
                jobs[workload.cluster_queue, flavor].add(str(workload.job))
    for (queue, flavor), names in sorted(jobs.items()):
        context.problems.warn(
            f"{queue} loses all its quota in {flavor}, where it runs {join_truncated(sorted(names), 20)}. They go on, "
            "but only until another team wants the room."
        )


def _with_quota(objects: Objects) -> set[tuple[str, str, str]]:
    return {
        (queue["metadata"]["name"], flavor, resource)
        for queue in objects.of("ClusterQueue")
        for flavor, resource, amount in nominal_quotas(queue)
        if amount and resource != "pods"
    }
