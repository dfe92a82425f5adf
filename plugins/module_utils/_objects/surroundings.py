"""Reads the parts of a cluster that one object depends on, each when it is first needed."""

from __future__ import annotations

from .._cluster.installation import read_installation
from .._cluster.reader import Reader
from .._cluster.running_work import read_workloads
from .._kube.client import Client
from .._kube.failure import Failure
from .._kube.kinds import KNOWN_KINDS
from .._kube.kueue_api import KueueApi, canonical
from .._kube.objects import Obj, Ref
from .._kube.version import Version
from .._model.scheduling.workload import Workload

NO_KUEUE = "Kueue is not installed: the cluster has none of its CRDs"
HOW_TO_INSTALL = "Install it first, for example with the role gpufleet.kueue.install."


class Surroundings:
    def __init__(self, client: Client) -> None:
        reader = Reader(client)
        reader.read_kueue_api()
        self.client = client
        self.api: KueueApi = reader.cluster.api
        self.kinds = {**KNOWN_KINDS, **self.api.kinds}

    def get_served(self, ref: Ref) -> Obj | None:
        kind = self.kinds.get(ref.kind)
        return self.client.get(kind.path(ref.namespace, ref.name)) if kind else None

    def get(self, ref: Ref) -> Obj | None:
        found = self.get_served(ref)
        return canonical(found) if found else None

    def all(self, kind: str) -> list[Obj]:
        return self.client.list_as(self.kinds[kind], canonical) if kind in self.kinds else []

    def work(self) -> list[Workload]:
        if "Workload" not in self.kinds:
            raise Failure("Cannot tell whether jobs would be disturbed: Kueue's Workload CRD is missing. Install it.")
        return read_workloads(self.client, self.kinds["Workload"])

    def version(self) -> Version | None:
        installed = read_installation(self.client)
        return installed.version if installed else None
