"""Everything apart from the Workloads that Kueue's decisions depend on."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ..._kube.node import Node
from ..._kube.objects import Objects, dig
from ..._kube.quantity import Amounts
from ..kueue import Kueue
from ..releases import ADMISSION_FAIR_SHARING
from .queues import Queues
from .scheduler import Scheduler
from .topology import Nodes
from .turns import Turns
from .workload import Workload


@dataclass(frozen=True)
class Situation:
    kueue: Kueue
    # The queues, cohorts, flavors, topologies and priority classes.
    objects: Objects
    # The same as the cluster has them, with their statuses.
    live: Objects
    nodes: Sequence[Node]
    # By node, what the pods request that Kueue has not placed.
    other_pods: Mapping[str, Amounts]

    def scheduler(self, workloads: Iterable[Workload]) -> Scheduler:
        queues, turns = Queues(self.objects, self.kueue, ()), dig(self.kueue.config, "admissionFairSharing")
        has_turns = turns is not None and self.kueue.has(ADMISSION_FAIR_SHARING)
        nodes = Nodes(queues, self.nodes, self.other_pods)
        return Scheduler(queues, nodes, Turns(turns, self.objects, self.live) if has_turns else None, workloads)
