"""The teams' work that runs outside the queues, and what the policies would refuse if they denied."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from ..._cluster.reader import Listing, Reader, our_objects
from ..._cluster.running_work import RunningWork
from ..._engine.context import Context, Target
from ..._inventory.problems import Problems
from ..._inventory.settings import Settings
from ..._kube.client import ignoring_forbidden
from ..._kube.kinds import KNOWN_KINDS
from ..._kube.names import MODE_LABEL, TEAM_LABEL
from ..._kube.objects import Obj, Ref, labels_of
from ..._model.discovery.resources import Accelerators
from ..._model.job_kinds import JOB_KINDS
from ..._policy.validating import POLICY
from ..._stages.admission.refused_work import refused_under_deny
from ..._stages.resolve import resolve_fleet
from .live import Live

OUTSIDE_COLUMNS = ("TEAM", "WORK", "GPUS OUTSIDE", "THE MODE DENY REFUSES")


def outside_cells(row: Obj) -> tuple[str, ...]:
    work = Ref(row["kind"], row["namespace"], row["name"])
    return row["team"], str(work), str(row["gpus"]), "; ".join(row["refused"]) or "nothing"


def outside_work(reader: Reader, live: Live, settings: Settings) -> list[Obj]:
    with ignoring_forbidden():
        reader.list_all([Listing(KNOWN_KINDS["Namespace"])])
    namespaces = {Ref.of(each).name: each for each in reader.cluster.objects.of("Namespace")}
    teams = {name: team for name, each in namespaces.items() if (team := labels_of(each).get(TEAM_LABEL))}
    accelerators, gpus = Accelerators(settings.accelerators), Counter[Ref]()
    for pod in live.pods:
        if pod.node and pod.ref.namespace in teams and not live.is_queued(pod):
            owner = next((each for each in reversed(pod.owners) if each.kind != "Workload"), pod.ref)
            gpus[owner] += sum(pod.requests[resource] for resource in accelerators.among(pod.requests))
    trying = [namespaces[name] for name in teams if labels_of(namespaces[name]).get(MODE_LABEL) in ("warn", "audit")]
    refused = _refused(reader, live, settings, trying) if trying else {}
    for ref, held in gpus.items():
        if (ref.kind == "Pod" and held) or (ref.kind in JOB_KINDS and JOB_KINDS[ref.kind].queueing == "suspend"):
            refused.setdefault(ref, []).append("its like when submitted again, as it names no queue")
    return [
        {"team": teams[ref.namespace], **ref._asdict(), "gpus": gpus[ref], "refused": refused.get(ref, [])}
        for ref in sorted({*+gpus, *refused}, key=lambda ref: (teams[ref.namespace], ref))
    ]


def _refused(reader: Reader, live: Live, settings: Settings, namespaces: list[Obj]) -> dict[Ref, list[str]]:
    with ignoring_forbidden():
        reader.list_all(our_objects([KNOWN_KINDS[POLICY]]))
    problems, cluster = Problems(), reader.cluster
    fleet = resolve_fleet(settings, replace(cluster, daemon_sets=[]), Problems())
    context = Context(cluster, Target(settings, cluster.kueue, fleet), (), problems)
    found = refused_under_deny(context, RunningWork(reader), namespaces)
    live.notes += problems.warnings
    return {ref: [f"its next pods, as they {cause}" for cause in causes] for ref, causes in found.items()}
