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

    def scheduler(self, workloads: Iterable[Workload], turns: Turns | None = None) -> Scheduler:
        """`turns` has the users' recent use, if the queues' statuses do not."""
        queues, config = Queues(self.objects, self.kueue, ()), dig(self.kueue.config, "admissionFairSharing")
        if not turns and config is not None and self.kueue.has(ADMISSION_FAIR_SHARING):
            turns = Turns(config, self.objects, self.live)
        return Scheduler(queues, Nodes(queues, self.nodes, self.other_pods), turns, workloads)
