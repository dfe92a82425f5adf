"""The answer for a job, a namespace or the cluster: as data, and as lines for a terminal."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

from ..._inventory.wording import count, table
from ..._kube.objects import Obj
from ..report.live import Live
from ..report.records import Job
from ..report.text import heading
from ..report.wording import age, printable, wrapped
from .finding import CAUSES, NOT_WAITING, Finding
from .lookups import Lookups
from .member import quota_rows
from .subjects import Subject, gather, named
from .unqueued import explain_unqueued
from .workloads import Explainer

_URGENCY = {cause: index for index, cause in enumerate(CAUSES)}


def answer(live: Live, jobs: list[Job], namespace: str, name: str, limit: int, lookups: Lookups) -> Obj:
    explainer, subjects = Explainer(live, lookups), gather(live, jobs, namespace)
    found = [(s, _finding(explainer, s)) for s in (named(subjects, name, namespace) if name else subjects)]
    found = [(subject, finding) for subject, finding in found if name or _is_waiting(subject, finding)]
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
    if rows := [tuple("no limit" if cell is None else str(cell) for cell in row.values()) for row in data["quota"]]:
        lines += [*table(("QUEUE", "POOL", "RESOURCE", "QUOTA", "IN USE", "MAY BORROW"), rows), *[""] * (not name)]
    if not name:
        lines.append(f"Waiting in {namespace or 'the cluster'}: {count(data['waiting'], 'job')}.")
        lines += table(("JOBS", "WHY"), [(str(n), CAUSES[cause]) for cause, n in data["causes"].items()], len(CAUSES))
    for job in data["jobs"]:
        lines += ["", f"{job['kind']} {job['namespace']}/{job['name']} ({job['age']} old): {CAUSES[job['cause']]}"]
        lines += wrapped(job["reason"], "  ")
        if job["place"]:
            lines.append(f"  Its place in the queue {job['cluster_queue']} is {job['place']} of {job['queue_length']}.")
        lines += [line for detail in job["details"] for line in wrapped(detail, "  - ", "    ")]
        lines += wrapped(job["advice"], "  What to do: ", "    ")
        lines += [f"    {command}" for command in job["commands"]]
    if hidden := sum(data["causes"].values()) - len(data["jobs"]):
        lines += ["", f"... and {hidden} more. Name a namespace or a job, or raise gpufleet_explain_limit."]
    return lines


def _finding(explainer: Explainer, subject: Subject) -> Finding:
    if subject.workload:
        return explainer.explain(subject.workload, subject.pods)
    return explain_unqueued(explainer, subject.ref.namespace, subject.job, subject.pods)


def _is_waiting(subject: Subject, finding: Finding) -> bool:
    """Tell whether a job is waiting. One that is suspended outside Kueue's scope and names no queue is not."""
    parked = finding.cause in ("no_kueue", "unmanaged_namespace") and subject.job and not subject.job.queue
    return finding.cause not in NOT_WAITING and not parked


def _entry(explainer: Explainer, subject: Subject, finding: Finding) -> Obj:
    workload = subject.workload
    place, length = explainer.place(workload) if workload else (None, None)
    entry = {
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
        "cause": finding.cause,
        "reason": finding.reason,
        "details": [*finding.more(), *finding.details],
        "advice": finding.advice,
        "commands": finding.commands,
        "kueue_message": (workload.reserved.message if workload else "") or None,
    }
    return dict(_without_other_teams(entry)) if explainer.live.is_one_teams else entry


def _without_other_teams(value: Any) -> Any:
    """Take out the part of Kueue's message on a preemption that names the other queue."""
    if isinstance(value, dict):
        return {key: _without_other_teams(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_without_other_teams, value))
    return re.sub(r'; preemptor path: [^"]*', "", value) if isinstance(value, str) else value
