"""The commands `queue` and `why`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from .._insight.explain.answer import answer, answer_lines, finding_of, is_waiting, outline
from .._insight.explain.finding import CAUSES
from .._insight.explain.latest_start import CONDITION
from .._insight.explain.lookups import Lookups
from .._insight.explain.reading import read_jobs
from .._insight.explain.subjects import Subject, gather
from .._insight.explain.workloads import Explainer
from .._insight.report.wording import printable
from .._inventory.wording import table
from .._kube.client import Client
from .._kube.failure import Failure
from .._kube.names import POOL_LABEL, USERS_PREFIX
from .._kube.objects import Obj, Ref, dig
from .._model.discovery.resources import looks_like_accelerator
from .access import View
from .answers import Answer

_COLUMNS = ("name", "user", "gpus", "pool", "age", "place", "starts_by")
_WIDE = ("kind", "local_queue", "priority", "nodes")
_MOST_EXPLAINED = 20


def queue(client: Client, views: list[View], everywhere: bool, wide: bool) -> Answer:
    jobs = printable([job for view in views for job in _jobs(client, view)])
    jobs.sort(
        key=lambda j: (j["namespace"], j["cause"] != "running", j["local_queue"] or "", j["place"] or 0, j["created"])
    )
    is_timed = any(job["starts_by"] for job in jobs)
    columns = [*["namespace"] * everywhere, *_COLUMNS[: None if is_timed else -1], *_WIDE * wide]
    rows = [(*(_cell(job[column]) for column in columns), _status(job["cause"])) for job in jobs]
    header = (*(column.removeprefix("local_").replace("_", " ").upper() for column in columns), "STATUS")
    notes = [note for view in views[:1] if not view.live.is_one_teams for note in view.live.remarks()]
    notes += [f"The times follow from time limits, and hold {CONDITION}."] if is_timed else []
    notes += [] if jobs else [f"No job runs or waits in {', '.join(view.namespace for view in views) or 'any queue'}."]
    states = [header, *({**job, "age": None} for job in jobs)]
    return Answer({"jobs": jobs}, table(header, rows, len(rows))[1:], notes, states=states)


def why(client: Client, views: list[View], name: str) -> Answer:
    # kubectl takes `job/train` too.
    name, answers, failure = name.rpartition("/")[2], list[tuple[Obj, View]](), Failure()
    for view in views:
        jobs = read_jobs(client, view.live, view.namespace)
        try:
            answers.append((answer(view.live, jobs, view.namespace, name, _MOST_EXPLAINED, Lookups(client)), view))
        except Failure as unknown:
            failure = unknown
    if not answers:
        raise failure
    lines = [line for data, view in answers for line in answer_lines({**data, "quota": []}, view.namespace, name)[1:]]
    lines = [line.replace(", or raise gpufleet_explain_limit", "") for line in lines]
    data = {"jobs": [job for data, _ in answers for job in data["jobs"]], "notes": answers[0][0]["notes"]}
    return Answer(data, lines if lines[0] else lines[1:])


def _jobs(client: Client, view: View) -> Iterator[Obj]:
    live = view.live
    explainer, jobs = Explainer(live, Lookups(client)), read_jobs(client, live, view.namespace)
    users = {job.ref: job.user for job in jobs}
    for subject in gather(live, jobs, view.namespace):
        workload, finding, gpus = subject.workload, finding_of(explainer, subject), _gpus(subject)
        # A pod outside the queues that holds no GPU is none of the teams' jobs.
        if finding.cause == "finished" or not (workload or gpus or is_waiting(subject, finding)):
            continue
        namespace = live.cluster.objects.get(Ref("Namespace", "", subject.ref.namespace))
        of_queue = workload and dig(namespace, "metadata", "annotations", USERS_PREFIX + workload.local_queue)
        yield {
            **outline(explainer, subject, finding),
            "user": users.get(subject.ref) or of_queue or None,
            "gpus": gpus,
            "pool": _pools(subject),
            "priority": workload.priority if workload else None,
            "nodes": sorted({pod.node for pod in subject.pods} - {""}),
        }


def _gpus(subject: Subject) -> int:
    amounts = Counter[str]()
    if (workload := subject.workload) and workload.held:
        for (_, resource), amount in workload.held.items():
            amounts[resource] += amount
    for each in workload.pod_sets if workload and not workload.held else ():
        amounts.update(each.charged or {resource: amount * each.pods for resource, amount in each.per_pod.items()})
    for pod in () if workload else subject.pods:
        amounts.update(pod.requests)
    return sum(amount for resource, amount in amounts.items() if looks_like_accelerator(resource))


def _pools(subject: Subject) -> list[str]:
    """Return the pools that a job runs in, or has selected."""
    if not (workload := subject.workload):
        return []
    selected = (each.placement["nodeSelector"].get(POOL_LABEL) for each in workload.pod_sets)
    return sorted(workload.flavors or set(filter(None, selected)))


def _status(cause: str) -> str:
    return "running" if cause == "running" else CAUSES[cause].removeprefix("it is ").removeprefix("it ")


def _cell(value: object) -> str:
    return (",".join(value) if isinstance(value, list) else "" if value is None else str(value)) or "-"
