"""The steps and guards that MultiKueue adds to those of the queues."""

from __future__ import annotations

import base64
import json
from datetime import UTC, datetime

from .._engine.changes import Change, Steps
from .._engine.comparison import Comparison
from .._guards.drain import job_change
from .._inventory.problems import Risk
from .._inventory.wording import count, join_truncated
from .._kube.names import MANAGERS_ACCOUNT, SYSTEM_NAMESPACE, WORKER_LABEL, WORKERS_CHECK
from .._kube.objects import Obj, Ref, annotations_of, dig, digest, new_object, with_metadata, with_stage_labels
from .._kube.readiness import not_active
from .._model.references import check_names
from .._model.scheduling.workload import Workload
from .kinds import CLUSTER_KIND
from .leaving import StopCopies, WaitUntilRecalled
from .manager import secret_ref
from .tokens import ACCOUNT_ANNOTATION, EXPIRES_ANNOTATION, ISSUED_ANNOTATION, IssueToken
from .workers import WORKERS_VARIABLE, Worker, known_workers

_ACCESS_ANNOTATION = "gpufleet/access"
_HALF_SPENT = "half of its life is over"


def guard_change_of_role(comparison: Comparison) -> None:
    """Refuse to make a manager of a cluster with jobs, or the reverse. Who runs a job is fixed as it is submitted."""
    live, after = comparison.comparer.live, comparison.plan.after
    changing = {
        Ref.of(queue).name
        for queue in live.of("ClusterQueue")
        if (wanted := after.get(Ref.of(queue)))
        if (WORKERS_CHECK in check_names(queue)) != (WORKERS_CHECK in check_names(wanted))
    }
    leading = {Ref.of(each)[1:] for each in live.of("LocalQueue") if each["spec"].get("clusterQueue") in changing}
    if changing and (
        jobs := sorted(str(w.job) for w in comparison.work if (w.ref.namespace, w.local_queue) in leading)
    ):
        comparison.context.problems.error(
            WORKERS_VARIABLE,
            f"changes where jobs run, which cannot change for {count(len(jobs), 'job')} that exist: "
            f"{join_truncated(jobs, 10)}. Wait for them, or delete them.",
        )


def issue_tokens(steps: Steps, comparison: Comparison) -> None:
    context = comparison.context
    for worker in known_workers(context.settings, context.cluster):
        ref, seconds = secret_ref(context, worker), context.settings.worker_token_lifetime
        live = comparison.comparer.live.get(ref)
        expires = annotations_of(live).get(EXPIRES_ANNOTATION) if live else None
        if worker.access:
            cluster, connection = worker.access["cluster"], context.settings.membership.connections[worker.host]
            why = _why_new(comparison, worker, live, digest([cluster, seconds]))
        elif live and not _is_half_spent(live, comparison):
            continue
        elif live and context.settings.is_scheduled:
            kubeconfig = json.loads(base64.b64decode(live["data"]["kubeconfig"]))
            cluster, connection, why = kubeconfig["clusters"][0]["cluster"], {"kubeconfig": kubeconfig}, _HALF_SPENT
        else:
            context.problems.warn(f"The token for {worker.host} is due: it expires at {expires or 'any time'}.")
            continue
        if not why:
            continue
        access = {_ACCESS_ANNOTATION: digest([cluster, seconds])}
        secret = with_metadata(new_object("Secret", ref.name, ref.namespace), "labels", {WORKER_LABEL: worker.name})
        secret = with_stage_labels(with_metadata(secret, "annotations", access), "queues")
        steps.add(IssueToken(worker.host, connection, cluster, seconds, secret, context.settings.is_scheduled))
        shown = {"server": cluster["server"], "token": f"a new one, as {why}"}
        steps.changes.append(Change("update" if live else "create", ref, live and {"token": "(hidden)"}, shown))


def _why_new(comparison: Comparison, worker: Worker, live: Obj | None, access: str) -> str:
    if not (live and dig(live, "data", "kubeconfig")):
        return "there is none"
    cluster = comparison.comparer.live.get(Ref(CLUSTER_KIND.name, "", worker.name))
    causes = {
        "the address, the CA or the lifetime has changed": annotations_of(live).get(_ACCESS_ANNOTATION) != access,
        "the account is new": annotations_of(live).get(ACCOUNT_ANNOTATION) != dig(worker.access, "account"),
        _HALF_SPENT: _is_half_spent(live, comparison),
        "the worker is not connected": cluster and not_active(cluster),
    }
    return next((cause for cause, holds in causes.items() if holds), "")


def _is_half_spent(secret: Obj, comparison: Comparison) -> bool:
    try:
        issued, expires = (
            datetime.fromisoformat(annotations_of(secret)[k]) for k in (ISSUED_ANNOTATION, EXPIRES_ANNOTATION)
        )
        return (comparison.context.settings.now or datetime.now(UTC)) >= issued + (expires - issued) / 2
    except (KeyError, ValueError, TypeError):
        return True


def recall_jobs(steps: Steps, comparison: Comparison, pruned: list[Obj]) -> None:
    """On a manager: guard the jobs of the workers that leave. It follows the write that keeps new jobs from them."""
    leaving = [Ref.of(obj).name for obj in pruned if obj["kind"] == CLUSTER_KIND.name]
    jobs = [work for work in comparison.work if work.worker in leaving and work.cluster_queue] if leaving else []
    _stop(steps, jobs, WORKERS_VARIABLE, f"drops {join_truncated(leaving)}, where these run")
    if leaving:
        steps.add(
            WaitUntilRecalled("the jobs of a worker to be queued again", comparison.comparer.kinds["Workload"], leaving)
        )
    if jobs:
        comparison.context.problems.warn(
            f"If {join_truncated(leaving)} is not in this run, its copies of those jobs go on. Delete them there."
        )


def stop_copies(steps: Steps, comparison: Comparison, pruned: list[Obj]) -> None:
    """On a worker: guard the jobs of a manager that loses its account."""
    if Ref("ServiceAccount", SYSTEM_NAMESPACE, MANAGERS_ACCOUNT) not in map(Ref.of, pruned):
        return
    jobs = [work for work in comparison.work if work.is_copy and work.active and work.cluster_queue]
    _stop(steps, jobs, "This cluster", "is no longer a worker, but runs its manager's")
    steps.add(StopCopies(comparison.comparer.kinds["Workload"]))


def _stop(steps: Steps, jobs: list[Workload], path: str, what: str) -> None:
    if names := join_truncated(sorted(str(work.job) for work in jobs), 10):
        advice = "add `drain` to gpufleet_allow, which stops them and has the manager send them to another worker."
        steps.risks.append(Risk("drain", path, f"{what}: {names}. Wait for them, or {advice}"))
    shown = {change.ref for change in steps.changes}
    steps.changes += [job_change("evict", work, "running", "queued again") for work in jobs if work.ref not in shown]


def wait_until_connected(steps: Steps, comparison: Comparison) -> None:
    context, changed = comparison.context, {change.ref for change in steps.changes}
    pending = []
    for worker in known_workers(context.settings, context.cluster):
        ref = Ref(CLUSTER_KIND.name, "", worker.name)
        why = not_active(live) if (live := comparison.comparer.live.get(ref)) else None
        if worker.access and (why or {ref, secret_ref(context, worker)} & changed):
            pending.append(ref)
        elif why:
            context.problems.warn(f"The manager is not connected to {worker.host}, and sends it no job: {why}")
    advice = "Check that Kueue's pods can reach the worker's address, which gpufleet_worker_server can change"
    if context.settings.wait:
        steps.wait_until_ready(f"{count(len(pending), 'worker')} to be connected", CLUSTER_KIND, pending, advice)
