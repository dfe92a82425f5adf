"""Groups Workloads, Jobs and pods into the jobs that people know, so that each is explained once."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..._inventory.wording import nearest
from ..._kube.failure import Failure
from ..._kube.objects import Ref
from ..._model.scheduling.workload import Workload
from ..report.live import Live
from ..report.records import Job, Pod


@dataclass
class Subject:
    ref: Ref
    created: str
    workload: Workload | None = None
    job: Job | None = None
    pods: list[Pod] = field(default_factory=list)

    @property
    def refs(self) -> set[Ref]:
        """Return every object by which a user might name the job: its Workload, its pods and their owners."""
        of_workload = (self.workload.ref, *self.workload.owners) if self.workload else ()
        return {self.ref, *of_workload, *(ref for pod in self.pods for ref in (pod.ref, *pod.owners))}


def gather(live: Live, jobs: list[Job], namespace: str) -> list[Subject]:
    subjects: list[Subject] = []
    by_ref: dict[Ref, Subject] = {}
    unfinished_jobs = {job.ref for job in jobs if not job.finished}
    for workload in sorted(live.workloads, key=lambda workload: workload.finished.holds):
        # A finished Workload can outlive its job, and a new job may have taken the name.
        superseded = workload.finished.holds and (workload.job in by_ref or workload.job in unfinished_jobs)
        if namespace in ("", workload.ref.namespace) and not superseded:
            subjects.append(Subject(workload.job, workload.created, workload))
            by_ref.update(dict.fromkeys((workload.ref, *workload.owners), subjects[-1]))
    by_name = {job.ref: job for job in jobs}
    for job in jobs:
        lineage = [job.ref]
        while (known := by_name.get(lineage[-1])) and known.owners and known.owners[0] not in lineage:
            lineage.append(known.owners[0])
        if not (subject := next((by_ref[ref] for ref in lineage if ref in by_ref), None)):
            top = next(by_name[ref] for ref in reversed(lineage) if ref in by_name)
            subjects.append(subject := by_ref.setdefault(top.ref, Subject(top.ref, top.created, job=top)))
        by_ref[job.ref] = subject
    for pod in live.pods:
        if namespace in ("", pod.ref.namespace) and not pod.is_daemon:
            if not (subject := next((by_ref[ref] for ref in (pod.ref, *pod.owners) if ref in by_ref), None)):
                ref = next((owner for owner in reversed(pod.owners) if owner.kind != "Workload"), pod.ref)
                subjects.append(subject := by_ref.setdefault(ref, Subject(ref, pod.created)))
            subject.pods.append(pod)
    return subjects


def named(subjects: list[Subject], name: str, namespace: str) -> list[Subject]:
    if found := [subject for subject in subjects if any(ref.name == name for ref in subject.refs)]:
        return found
    match = nearest(name, {subject.ref.name for subject in subjects})
    hint = f" Did you mean '{match}'?" if match else " A job that a policy refused was never stored."
    raise Failure(f"There is no job, Workload or pod '{name}' in {namespace or 'any namespace'}.{hint}")
