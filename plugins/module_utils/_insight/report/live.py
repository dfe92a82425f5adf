"""Reads what a cluster has and what runs on it. It only ever lists and gets."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property

from ..._cluster.cluster import Cluster
from ..._cluster.reader import Listing, Reader
from ..._kube.client import Client, all_at_once, ignoring_forbidden
from ..._kube.kinds import KNOWN_KINDS
from ..._kube.names import WORKERS_CHECK
from ..._kube.node import Node
from ..._kube.objects import Ref, dig
from ..._model.autoscale_limits import AutoscaleLimits, recorded_autoscale_limits
from ..._model.kueue import Kueue
from ..._model.scheduling.workload import Workload
from ..._stages.kai.api import CONFIG, KAI_KINDS, POD_GROUP_KIND
from .kai import KaiLedger
from .records import Pod, PodGroup


@dataclass
class Live:
    cluster: Cluster
    workloads: list[Workload] = field(default_factory=list)
    pods: list[Pod] = field(default_factory=list)
    now: datetime = field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))
    notes: list[str] = field(default_factory=list)
    pod_groups: list[PodGroup] = field(default_factory=list)
    # Whether it holds only what a team's member may read: no nodes, and nothing of other teams.
    is_one_teams: bool = False
    # The nodes that no run has put into their pool yet, each with the label that it lacks.
    unlabelled: list[Node] = field(default_factory=list)

    @cached_property
    def kueue(self) -> Kueue:
        return self.cluster.kueue

    @cached_property
    def kueue_state(self) -> str:
        """Return running, down, absent, or unknown if Kueue's CRDs exist but no controller is found."""
        if "Workload" not in self.cluster.api.kinds:
            return "absent"
        if not self.kueue.deployment:
            return "unknown"
        return "running" if dig(self.kueue.deployment, "status", "availableReplicas") else "down"

    @property
    def is_manager(self) -> bool:
        return Ref("AdmissionCheck", "", WORKERS_CHECK) in self.cluster.objects

    @cached_property
    def kai(self) -> KaiLedger:
        return KaiLedger(self.cluster.objects, self.pod_groups, self.pods)

    @cached_property
    def autoscale_limits(self) -> dict[str, AutoscaleLimits]:
        return recorded_autoscale_limits(self.cluster.objects)

    @cached_property
    def unfinished(self) -> list[Workload]:
        return [workload for workload in self.workloads if not workload.finished.holds]

    @cached_property
    def workload_by_owner(self) -> dict[Ref, Workload]:
        return {ref: workload for workload in self.unfinished for ref in (workload.ref, *workload.owners)}

    def workload_of(self, pod: Pod) -> Workload | None:
        known = self.workload_by_owner
        return next((known[ref] for ref in (pod.ref, *pod.owners) if ref in known), None)

    def is_queued(self, pod: Pod) -> bool:
        workload = self.workload_of(pod)
        return bool(workload and workload.cluster_queue) or self.kai.counts(pod)

    def heading(self) -> dict[str, str | None]:
        version = str(self.kueue.version) if self.kueue.version else None
        return {"read_at": f"{self.now:%Y-%m-%dT%H:%M:%SZ}", "kueue": self.kueue_state, "kueue_version": version}

    def remarks(self) -> list[str]:
        about_kueue = {
            "absent": ["Kueue is not installed, so nothing is queued. Run site.yml to install it."],
            "down": ["Kueue's controller is down. Nothing is admitted, and jobs that end do not free their quota."],
            "unknown": ["Kueue's controller could not be found, so whether it runs is unknown."],
        }
        return [*about_kueue.get("" if self.is_one_teams else self.kueue_state, []), *self.notes]


def read_pods(client: Client, namespace: str = "") -> list[Pod]:
    return [pod for pod in client.list_as(KNOWN_KINDS["Pod"], Pod.from_object, namespace) if pod]


def read_live(reader: Reader, pods_in: str = "") -> Live:
    client, live = reader.client, Live(reader.cluster)

    def queues() -> None:
        reader.read_queues()
        if kind := reader.cluster.api.kinds.get("Workload"):
            live.workloads = client.list_as(kind, Workload.from_object)

    def controller() -> None:
        with ignoring_forbidden():
            reader.read_controller()
            return
        live.notes.append("Kueue's Deployment or ConfigMap may not be read, so its default settings are assumed.")

    def pods() -> None:
        live.pods = read_pods(client, pods_in)

    def kai() -> None:
        with ignoring_forbidden():
            reader.list_all(map(Listing, KAI_KINDS))
            if CONFIG in reader.cluster.objects:
                live.pod_groups = client.list_as(POD_GROUP_KIND, PodGroup.from_object)
            return
        live.notes.append("KAI's objects may not be read, so its queues are left out.")

    all_at_once(queues, controller, pods, kai, reader.read_hardware, reader.read_device_classes)
    return replace(live, cluster=reader.cluster)
