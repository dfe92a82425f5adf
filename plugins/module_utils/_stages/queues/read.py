"""Reads what the stage `queues` writes besides Kueue's own kinds."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..._cluster.reader import LIMITS_AND_POOL_RECORD, Listing, our_objects
from ..._engine.stage_reader import StageReader
from ..._kube.kinds import KNOWN_KINDS, QUEUEING_KINDS, kind_info
from ..._model.job_kinds import JobKind
from .budgets import Spending, read_budgets
from .renaming import read_finishing

_OF_MEMBERS = tuple(map(kind_info, ("ClusterRole", "ClusterRoleBinding", "RoleBinding", "ResourceQuota")))
QUEUES_KINDS = (
    *(kind for kind in QUEUEING_KINDS.values() if kind.name != "AdmissionCheck"),
    *map(kind_info, ("Namespace", "ConfigMap", "LimitRange", "ServiceAccount")),
    *_OF_MEMBERS,
)


@dataclass
class QueueFacts:
    # The former ClusterQueues of renamed teams that still run jobs.
    finishing: set[str] = field(default_factory=set)
    spending: Spending = field(default_factory=Spending)
    # Read only on a worker.
    job_kinds: list[JobKind] = field(default_factory=list)


def read_queues(reader: StageReader) -> QueueFacts:
    # All ServiceAccounts are listed, as a member's may have been made by someone else.
    reader.list_all([*our_objects(_OF_MEMBERS), *LIMITS_AND_POOL_RECORD, Listing(KNOWN_KINDS["ServiceAccount"])])
    job_kinds = reader.served_job_kinds() if reader.settings.membership.manager else []
    return QueueFacts(read_finishing(reader), read_budgets(reader), job_kinds)
