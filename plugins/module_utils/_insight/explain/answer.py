"""The answer for a job, a namespace or the cluster: as data, and as lines for a terminal."""

from __future__ import annotations

from collections import Counter, defaultdict

from ..._inventory.instants import format_instant
from ..._inventory.wording import count, table
from ..._kube.objects import Obj
from ..report.live import Live
from ..report.records import Job
from ..report.wording import age, heading, printable, without_preemptor, wrapped
from .finding import CAUSES, LACK_OF_ROOM, NOT_WAITING, Finding
from .latest_start import CONDITION
from .lookups import Lookups
from .member import quota_rows, quota_table
from .quota import HELD_BY
from .subjects import Subject, gather, named
from .unqueued import explain_unqueued
from .workloads import Explainer

_URGENCY = {cause: index for index, cause in enumerate(CAUSES)}


def answer(live: Live, jobs: list[Job], namespace: str, name: str, limit: int, lookups: Lookups) -> Obj:
    explainer, subjects = Explainer(live, lookups), gather(live, jobs, namespace)
    found = [(s, finding_of(explainer, s)) for s in (named(subjects, name, namespace) if name else subjects)]
    found = [(subject, finding) for subject, finding in found if name or is_waiting(subject, finding)]
    found.sort(key=lambda pair: (_URGENCY[pair[1].cause], pair[0].created, pair[0].ref))
    # The oldest of each cause first, so that a thousand jobs with one cause do not hide another.
    causes: Counter[str] = Counter()
    turns = []
    for index, (_, finding) in enumerate(found):
        turns.append((causes[finding.cause], index))
        causes[finding.cause] += 1
    shown = sorted(index for _, index in sorted(turns)[:limit])
    data = {
        **live.heading(),
        "one_team": live.is_one_teams,
        "waiting": sum(number for cause, number in causes.items() if cause not in NOT_WAITING),
        "causes": dict(causes),
        "jobs": [_entry(explainer, *found[index]) for index in shown],
        "quota": quota_rows(explainer.queues) if live.is_one_teams else [],
        "notes": live.remarks(),
    }
    return dict(printable(data))


def answer_lines(data: Obj, namespace: str, name: str) -> list[str]:
    # A member cannot see whether Kueue runs.
    title = f"Read at {data['read_at']}." if data["one_team"] else heading(data)
    lines = [title, *(line for note in data["notes"] for line in wrapped(note, "- "))]
    if data["quota"]:
        lines += [*quota_table(data["quota"]), *[""] * (not name)]
    if not name:
        lines.append(f"Waiting in {namespace or 'the cluster'}: {count(data['waiting'], 'job')}.")
        lines += table(("JOBS", "WHY"), [(str(n), CAUSES[cause]) for cause, n in data["causes"].items()], len(CAUSES))
    groups, said = defaultdict(list), set[str]()
    for job in data["jobs"]:
        # Details on room say which size of job they are about, so those of several jobs can stand together.
        own = () if job["cause"] in LACK_OF_ROOM else tuple(job["details"])
        groups[job["cause"], job["cluster_queue"], job["reason"], job["advice"], own].append(job)
    for jobs in groups.values():
        details = dict.fromkeys(detail for job in jobs for detail in job["details"] if detail not in said)
        said.update(detail for detail in details if detail.startswith(HELD_BY))
        lines += ["", *(_of_one(jobs[0]) if len(jobs) == 1 else _of_several(jobs))]
        lines += [line for detail in details for line in wrapped(detail, "  - ", "    ")]
        lines += wrapped(jobs[0]["advice"], "  What to do: ", "    ")
        lines += [f"    {command}" for command in dict.fromkeys(each for job in jobs for each in job["commands"])]
    if hidden := sum(data["causes"].values()) - len(data["jobs"]):
        lines += ["", f"... and {hidden} more. Name a namespace or a job, or raise gpufleet_explain_limit."]
    return lines


def _named(job: Obj) -> str:
    return f"{job['kind']} {job['namespace']}/{job['name']} ({job['age']} old)"


def _of_one(job: Obj) -> list[str]:
    place = f"  Its place in the queue {job['cluster_queue']} is {job['place']} of {job['queue_length']}."
    return [
        f"{_named(job)}: {CAUSES[job['cause']]}",
        *wrapped(job["reason"], "  "),
        *([place] if job["place"] else []),
        *wrapped(
            f"By the time limits, it starts by {job['starts_by']}, {CONDITION}." if job["starts_by"] else "", "  "
        ),
        *wrapped(job["eviction"] or "", "  "),
    ]


def _of_several(jobs: list[Obj]) -> list[str]:
    where = f" in the queue {jobs[0]['cluster_queue']}" if jobs[0]["cluster_queue"] else ""
    lines = [f"Each of {len(jobs)} jobs{where}: {CAUSES[jobs[0]['cause']]}"]
    for job in sorted(jobs, key=lambda job: job["place"] or 0):
        place = f", place {job['place']} of {job['queue_length']}" if job["place"] else ""
        place += f", starts by {job['starts_by']}" if job["starts_by"] else ""
        lines += wrapped(f"{_named(job)}{place}. {job['eviction'] or ''}", "    ", "      ")
    timed = f" The times follow from time limits, and hold {CONDITION}." * any(job["starts_by"] for job in jobs)
    return [*lines, *wrapped(jobs[0]["reason"] + timed, "  ")]


def finding_of(explainer: Explainer, subject: Subject) -> Finding:
    if subject.workload:
        return explainer.explain(subject.workload, subject.pods)
    return explain_unqueued(explainer, subject.ref.namespace, subject.job, subject.pods)


def is_waiting(subject: Subject, finding: Finding) -> bool:
    """Tell whether a job is waiting. One that is suspended outside Kueue's scope and names no queue is not."""
    parked = finding.cause in ("no_kueue", "unmanaged_namespace") and subject.job and not subject.job.queue
    return finding.cause not in NOT_WAITING and not parked


def outline(explainer: Explainer, subject: Subject, finding: Finding) -> Obj:
    """Return what is cheap to tell of a job."""
    workload = subject.workload
    place, length = explainer.order.place(workload) if workload else (None, None)
    waits_for_room = workload and finding.cause in (*LACK_OF_ROOM, "behind_others")
    latest = explainer.latest_starts.of(workload) if workload and waits_for_room else None
    return {
        **subject.ref._asdict(),
        "kind": subject.ref.bare_kind,
        "workload": workload.ref.name if workload else None,
        "local_queue": (workload.local_queue if workload else subject.job.queue if subject.job else "") or None,
        "cluster_queue": explainer.queues.cluster_queue(workload) if workload else None,
        "worker": (workload.worker if workload else "") or None,
        "place": place,
        "queue_length": length,
        "created": subject.created,
        "age": age(subject.created, explainer.live.now),
        "starts_by": format_instant(latest) if latest else None,
        "cause": finding.cause,
    }


def _entry(explainer: Explainer, subject: Subject, finding: Finding) -> Obj:
    workload = subject.workload
    return {
        **outline(explainer, subject, finding),
        "reason": finding.reason,
        "details": [*finding.more(), *finding.details],
        "eviction": (explainer.evictions.last(workload) if workload else "") or None,
        "advice": finding.advice,
        "commands": finding.commands,
        "kueue_message": (without_preemptor(workload.reserved.message) if workload else "") or None,
    }
