"""What Kueue's scheduler has to go by before a run and after it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from .._engine.changes import Change
from .._engine.comparison import Comparison
from .._engine.writes import Patch
from .._kube.client import ignoring_forbidden
from .._kube.kueue_api import is_held_for_reshaping, is_held_for_restart, is_stopped
from .._kube.node import Node
from .._kube.objects import Obj, Objects, Ref, dig
from .._kube.quantity import Amounts
from .._model.node_patches import patched
from .._model.patches import MetadataPatch
from .._model.scheduling.exposure import Exposed, exposure
from .._model.scheduling.situation import Situation
from .drain import QUEUE_KINDS

_SCHEDULED_BY = (*QUEUE_KINDS, "Cohort", "ResourceFlavor", "Topology")
_CLASS = "WorkloadPriorityClass"
_CONFIG_SECTIONS = ("fairSharing", "admissionFairSharing", "resources")


class Forecast:
    def __init__(self, comparison: Comparison, changes: Iterable[Change]) -> None:
        self._comparison, self._cluster, self._kueue = comparison, comparison.context.cluster, comparison.context.kueue
        self._changes = {change.ref: change for change in changes if change.write}

    @property
    def is_needed(self) -> bool:
        """Tell whether the run changes anything that Kueue's scheduler decides by."""
        return (
            any(map(_decides, self._changes.values()))
            or self.changes_config
            or (self._places_pods and any(self._patched(node) != node for node in self._cluster.nodes))
            or any(map(is_held_for_reshaping, self._cluster.objects.of("ClusterQueue")))
            or self._revives_priority_class()
        )

    @property
    def changes_config(self) -> bool:
        return any(dig(self._cluster.kueue.config, name) != dig(self._kueue.config, name) for name in _CONFIG_SECTIONS)

    def exposed_by(self, after: Objects) -> list[Exposed]:
        live = self._cluster.objects
        # A hold for a restart ends with this run, whatever else it does. Under a half-moved tree, Kueue never decides.
        held = (q for q in live.of("ClusterQueue") if is_held_for_restart(q) and not is_held_for_reshaping(q))
        released = (_with_stop_policy(queue, None) for queue in held)
        before = Situation(self._cluster.kueue, live.changed(released), live, self._nodes, self._other_pods)
        objects, nodes = after.changed(self._still_stopped(after)), list(map(self._patched, self._nodes))
        return exposure(self._comparison.work, before, replace(before, kueue=self._kueue, objects=objects, nodes=nodes))

    def _revives_priority_class(self) -> bool:
        """Tell whether a class that the run creates is one that jobs still name."""
        new = {ref.name for ref, change in self._changes.items() if ref.kind == _CLASS and change.action == "create"}
        with ignoring_forbidden():
            return bool(new) and any(each.priority_class in new for each in self._comparison.work)
        return False

    def _still_stopped(self, after: Objects) -> Iterator[Obj]:
        """Yield the queues with a stopPolicy that someone else has set, which the run leaves alone."""
        for queue in (queue for kind in QUEUE_KINDS for queue in self._cluster.objects.of(kind) if is_stopped(queue)):
            change, wanted = self._changes.get(Ref.of(queue)), after.get(Ref.of(queue))
            is_ours = is_held_for_restart(queue) or (change and dig(change.before, "spec", "stopPolicy"))
            if wanted and not is_ours:
                yield _with_stop_policy(wanted, queue["spec"]["stopPolicy"])

    @cached_property
    def _places_pods(self) -> bool:
        return any(dig(flavor, "spec", "topologyName") for flavor in self._comparison.plan.after.of("ResourceFlavor"))

    @cached_property
    def _nodes(self) -> Sequence[Node]:
        # A run of the role `install` alone has not read them.
        return self._cluster.nodes or (self._comparison.running.nodes() if self._places_pods else ())

    def _patched(self, node: Node) -> Node:
        change = self._changes.get(ref := Ref("Node", "", node.name))
        if not (change and isinstance(change.write, Patch)):
            return node
        return patched(node, MetadataPatch(ref, change.write.labels, taints=change.write.taints))

    @cached_property
    def _other_pods(self) -> dict[str, Amounts]:
        running = [each for each in self._comparison.work if each.cluster_queue]
        if self._places_pods and 0 < len(running) < len(self._comparison.work):
            all_placed = all(pod_set.domains for each in running for pod_set in each.pod_sets if pod_set.pods)
            with ignoring_forbidden():
                return self._comparison.running.unplaced_pods(all_placed)
        return {}


def _decides(change: Change) -> bool:
    if change.ref.kind == _CLASS:
        # The jobs of a class that is deleted keep their priority.
        return change.action == "update" and dig(change.before, "value") != dig(change.after, "value")
    return change.ref.kind in _SCHEDULED_BY and dig(change.before, "spec") != dig(change.after, "spec")


def _with_stop_policy(queue: Obj, policy: str | None) -> Obj:
    return {**queue, "spec": {**queue["spec"], "stopPolicy": policy}}
