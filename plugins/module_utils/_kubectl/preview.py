"""The command `why -f`: what would become of a job that has not been submitted."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial

from .._insight.explain.finding import CAUSES, LACK_OF_ROOM
from .._insight.explain.lookups import Lookups
from .._insight.explain.quota import Quota
from .._insight.explain.workloads import Explainer
from .._insight.report.live import Live, read_pods
from .._insight.report.wording import printable, wrapped
from .._kube.client import ApiError, Client
from .._kube.failure import Failure
from .._kube.kinds import KindInfo
from .._kube.objects import Obj, dig
from .._model.job_kinds import JOB_KINDS, JobKind
from .._model.scheduling.future_workload import future_workload
from .._model.scheduling.queues import fit
from .._model.scheduling.situation import Situation
from .._model.scheduling.workload import Workload
from .access import read_views
from .answers import Answer

_VERDICTS = {
    "refused": "would be refused",
    "starts": "would start now",
    "waits": "would wait",
    "unknown": "would be accepted",
}


def preview(client: Client, documents: list[Obj], namespace: str) -> Answer:
    """Each job is judged as if it alone were submitted."""
    kinds = {(kind.api_version, kind.kind): kind for kind in JOB_KINDS.values()}
    jobs = [
        (kinds[key], obj) for obj in documents if (key := (str(obj.get("apiVersion")), str(obj.get("kind")))) in kinds
    ]
    if not jobs:
        raise Failure("The file holds no job, pod or other kind of work that can be queued.")
    found = printable(
        [_judged(client, kind, obj, str(dig(obj, "metadata", "namespace") or namespace)) for kind, obj in jobs]
    )
    lines = []
    for job in found:
        lines += [f"{job['kind']} {job['namespace']}/{job['name']} {_VERDICTS[job['verdict']]}."]
        lines += wrapped(job["reason"], "  ")
    return Answer({"jobs": found}, lines, is_refusal=any(job["verdict"] == "refused" for job in found))


def _judged(client: Client, kind: JobKind, obj: Obj, namespace: str) -> Obj:
    name = dig(obj, "metadata", "name") or dig(obj, "metadata", "generateName") or ""
    try:
        stored = _dry_run(client, KindInfo(kind.kind, kind.api_version, kind.plural, True).path(namespace), obj)
    except ApiError as error:
        if error.status not in (400, 403, 404, 422):
            raise
        verdict, reason = "refused", error.detail.rpartition("denied request: ")[2]
    else:
        verdict, reason = _outlook(client, kind, stored, read_views(client, namespace)[0].live)
        if kind.kind == "Deployment":
            reason = f"Each replica is queued alone, and this is about the first. {reason}"
    return {"kind": kind.kind, "namespace": namespace, "name": name, "verdict": verdict, "reason": reason}


def _dry_run(client: Client, path: str, obj: Obj) -> Obj:
    # Strict as in kubectl, or a misspelt field would be dropped in silence.
    create = partial(client.request, "POST", path, {"dryRun": "All", "fieldValidation": "Strict"})
    try:
        return create(obj)
    except ApiError as error:
        if error.status != 409:
            raise
    # A job of this name exists, and the question is about the next.
    return create({**obj, "metadata": {**obj["metadata"], "name": "", "generateName": "x-"}})


def _outlook(client: Client, kind: JobKind, stored: Obj, live: Live) -> tuple[str, str]:
    if not (workload := future_workload(kind, stored, live.cluster.objects)):
        return "unknown", f"What a {kind.kind} needs is known only once it has been submitted."
    if not workload.local_queue:
        return "unknown", "It names no queue, so no quota counts it, and it starts when a node has room."
    if not live.is_one_teams:
        live = replace(live, pods=read_pods(client))
    explainer = Explainer(replace(live, workloads=[*live.workloads, workload]), Lookups(client))
    finding = explainer.explain(workload, [])
    waits = "waits", f"{CAUSES[finding.cause].capitalize()}. {finding.reason} {finding.advice}"
    if finding.cause not in (*LACK_OF_ROOM, "undecided"):
        return waits
    if live.is_one_teams:
        return _as_a_member_sees_it(explainer, workload) if finding.cause == "undecided" else waits
    scheduler = Situation(live.kueue, live.cluster.objects, live.cluster.objects, live.cluster.nodes, _other_pods(live))
    model = scheduler.scheduler(live.unfinished)
    model.submit(workload)
    victims = [ref for ref, by in model.settle().items() if by is workload]
    if (held := model.jobs[workload.ref].held) is None:
        return waits if finding.cause != "undecided" else ("waits", "Other jobs are served first.")
    making_room = f", once Kueue has evicted {len(victims)} of the jobs there" if victims else ""
    return "starts", f"It fits {', '.join(sorted({flavor for flavor, _ in held}))}{making_room}."


def _as_a_member_sees_it(explainer: Explainer, workload: Workload) -> tuple[str, str]:
    queues = explainer.queues
    queue = queues.cluster_queue(workload) or ""
    asks, spec = queues.asks(workload, queue)[0], queues.spec("ClusterQueue", queue)
    wanted = {(flavor, resource): n for ask in asks for flavor in ask.flavors for resource, n in ask.amounts.items()}
    for other in explainer.order.line(queue):
        if other is workload:
            break
        theirs = queues.asks(other, queue)[0]
        if len(asks) == 1 and not fit(theirs, wanted).stuck and all(a.flavors == asks[0].flavors for a in theirs):
            return "waits", f"{other.job} is no larger, is ahead of it, and waits."
    if fit(asks, Quota(queues).own_room(queue)).stuck:
        return (
            "unknown",
            "It must borrow, so it starts only if other teams leave enough idle. This account cannot see that.",
        )
    if spec.get("cohortName") and dig(spec, "preemption", "reclaimWithinCohort") != "Any":
        return "unknown", "It fits the team's quota, but waits if that is lent out. This account cannot see that."
    return "starts", "It fits what is left of the team's quota. This account cannot see whether the nodes have room."


def _other_pods(live: Live) -> dict[str, dict[str, int]]:
    requested: dict[str, Counter[str]] = defaultdict(Counter)
    for pod in live.pods:
        workload = live.workload_of(pod)
        if pod.node and not (workload and any(each.domains for each in workload.pod_sets)):
            requested[pod.node].update({**pod.requests, "pods": 1})
    return dict(requested)
