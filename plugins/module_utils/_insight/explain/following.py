"""Follows a manager's jobs to its workers, and adds what each of those says of them."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache

from ..._kube.objects import Obj
from ..report.wording import printable
from ..report.workers import Workers
from .finding import CAUSES, NOT_WAITING, Finding
from .lookups import Lookups
from .subjects import Subject, gather
from .workloads import Explainer


def follow_to_workers(data: Obj, workers: Workers, connections: Mapping[str, str]) -> None:
    """`connections` says for each worker why the manager is not connected to it, if it is not."""

    @cache
    def finder(name: str) -> tuple[Explainer, dict[tuple[str, str], Subject]] | str:
        visit = workers.visit(name)
        if not (visit.live and visit.client):
            return visit.failure
        subjects = gather(visit.live, [], "")
        copies = {(each.ref.namespace, each.workload.ref.name): each for each in subjects if each.workload}
        return Explainer(visit.live, Lookups(visit.client)), copies

    def ask(name: str, job: Obj) -> Finding | str:
        if connections.get(name):
            return f"The manager is not connected to {name}: {connections[name]}"
        if name not in workers.hosts:
            return ""
        if isinstance(found := finder(name), str):
            return f"{name} could not be read. {found}"
        subject = found[1].get((job["namespace"], job["workload"]))
        if not (subject and subject.workload):
            return f"{name} has no copy of it."
        return found[0].explain(subject.workload, subject.pods)

    for job in data["jobs"]:
        names = sorted(connections) if job["cause"] == "workers" else [job["worker"]] if job["worker"] else []
        for name in names:
            if isinstance(said := ask(name, job), str):
                job["details"] += printable([said] if said else [])
                continue
            lines = [
                f"On {name}, {CAUSES[said.cause]}. {said.reason}",
                *(f"{name}: {d}" for d in (*said.more(), *said.details)),
            ]
            job["details"] += printable(lines)
            if job["cause"] == "running" and said.cause not in NOT_WAITING:
                data["causes"] = {said.cause: 1} if len(data["jobs"]) == 1 else data["causes"]
                data["waiting"] += 1
                job |= {"cause": said.cause, "advice": printable(f"On {name}: {said.advice}")}
