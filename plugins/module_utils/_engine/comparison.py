"""What a stage's `steps` and the guards are given."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from .._cluster.running_work import RunningWork
from .._kube.client import Client
from .._kube.objects import Ref
from .._model.scheduling.workload import Workload
from .changes import Change
from .comparer import Comparer
from .context import Context
from .plan import Plan
from .stage_reader import StageReader


@dataclass(frozen=True)
class NodeMoves:
    """The changes to nodes, by the stage that makes them."""

    early: Sequence[Change] = ()
    # Made only once the queues have let go of the node's old pool, or its flavor tolerates the new taint.
    late: Sequence[Change] = ()
    # Flavors that lose every node.
    emptied: Collection[str] = ()


@dataclass(frozen=True)
class Comparison:
    plan: Plan
    comparer: Comparer
    client: Client
    running: RunningWork
    node_moves: NodeMoves = NodeMoves()

    @classmethod
    def of(cls, plan: Plan, reader: StageReader) -> Comparison:
        """Find what others have made under the names that the plan uses, and compare with that too."""
        reader.look_up(Ref.of(obj) for desired in plan.desired.values() for obj in desired.objects)
        cluster, kueue = reader.cluster, plan.context.kueue
        kinds, nodes = {**cluster.kinds, **kueue.api.kinds}, {node.name: node for node in cluster.nodes}
        return cls(plan, Comparer(cluster.objects, kinds, kueue.api, kueue.version, nodes), reader.client, reader.work)

    @property
    def context(self) -> Context:
        return self.plan.context

    @property
    def work(self) -> list[Workload]:
        return self.running.workloads
