"""What the stages of one run want, and the means to compare that with the cluster."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

from .._kube.client import Client
from .._kube.failure import Failure
from .._kube.kinds import kind_info
from .._kube.objects import Obj, Objects, with_stage_labels
from .._model.division import Division
from .._model.fleet import Fleet
from .._model.workloads import Work
from .changes import Change
from .comparer import Comparer
from .context import Context
from .desired import Desired
from .vacating import read_work


@dataclass
class Plan:
    context: Context
    # The cluster's objects once the stages that are planned so far have run.
    after: Objects
    # None when no stage of the run uses the pools.
    fleet: Fleet | None = None
    # By stage, in the order of the run.
    desired: dict[str, Desired] = field(default_factory=dict)
    # As the module `plan` returns them.
    jobs_at_risk: list[Obj] = field(default_factory=list)
    # On a MultiKueue worker: what its manager's plan needs to know of it.
    offer: Obj | None = None

    def add(self, stage: str, desired: Desired) -> None:
        self.desired[stage] = desired = replace(
            desired, objects=[with_stage_labels(obj, stage) for obj in desired.objects]
        )
        self.after = self.after.changed([*desired.objects, *desired.arriving], [*desired.pruned, *desired.leaving])

    @property
    def active_stages(self) -> list[str]:
        """Return the stages whose roles site.yml runs. Only these may have steps."""
        optional = {definition.name for definition in self.context.definitions if definition.optional}
        return [name for name, each in self.desired.items() if name not in optional or each.objects or each.pruned]

    @cached_property
    def divisions(self) -> dict[str, Division]:
        """How all stages have divided the pools. Read it only once they are planned."""
        return dict(sorted(item for desired in self.desired.values() for item in desired.divisions.items()))


@dataclass
class NodeMoves:
    """The changes to nodes, by the stage that makes them."""

    early: list[Change] = field(default_factory=list)
    # Made only once the queues have let go of the node's old pool, or its flavor tolerates the new taint.
    late: list[Change] = field(default_factory=list)
    # Flavors that lose every node.
    emptied: set[str] = field(default_factory=set)


class Comparison:
    """What a stage's `steps` is given. Running work is read only when a change could disturb it."""

    def __init__(self, plan: Plan, client: Client) -> None:
        self.plan, self.context, self.client = plan, plan.context, client
        snapshot, kueue = plan.context.snapshot, plan.context.kueue
        kinds, nodes = {**snapshot.kinds, **kueue.api.kinds}, {node.name: node for node in snapshot.nodes}
        self.comparer = Comparer(snapshot.objects, kinds, kueue.api, kueue.version, nodes)
        self.node_moves = NodeMoves()

    @cached_property
    def work(self) -> list[Work]:
        if not (workloads := self.context.snapshot.api.kinds.get("Workload")):
            raise Failure(
                "Cannot tell whether the queues hold work: the cluster lacks Kueue's Workload CRD. Install it."
            )
        return read_work(self.client, workloads)

    def read(self, kind: str) -> list[Obj]:
        return self.client.list_objects(kind_info(kind))
