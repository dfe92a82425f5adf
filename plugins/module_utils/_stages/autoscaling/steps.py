"""The order in which autoscalers' objects are written, and the guard for the nodes that they run."""

from __future__ import annotations

from collections.abc import Iterator

from ..._engine.changes import Change, Steps
from ..._engine.comparison import Comparison
from ..._engine.desired import Desired
from ..._engine.ordering import delete_in_order, wait_until_ready, write_in_order
from ..._inventory.problems import Risk
from ..._kube.names import APPLIED_ANNOTATION
from ..._kube.node import Node
from ..._kube.objects import Obj, Ref, annotations_of, dig, digest, is_ours
from .kinds import EXOSTELLAR_KINDS, NODE_CLAIM_KIND, NODE_OVERLAY_KIND, NODE_POOL_KIND
from .node_replacement import (
    HASH_ANNOTATION,
    NodeDisruption,
    RequireSparedNodes,
    evicts_to_consolidate,
    loosening_disruptions,
    node_pool_disruptions,
)
from .plan import overlay_gate
from .read import AutoscalingFacts
from .requirements import NODE_POOL, by_label

_ADVICE = "Check that Karpenter runs, that the node class is Ready and that no other overlay conflicts"


def autoscaling_steps(comparison: Comparison, facts: AutoscalingFacts, desired: Desired) -> Steps:
    return _AutoscalingSteps(comparison, facts).build(desired.objects, desired.pruned)


class _AutoscalingSteps:
    def __init__(self, comparison: Comparison, facts: AutoscalingFacts) -> None:
        self.comparison, self.context, self.comparer = comparison, comparison.context, comparison.comparer
        self.overlay_gate, self.steps = overlay_gate(comparison.context.cluster, facts), Steps()

    def build(self, desired: list[Obj], pruned: list[Obj]) -> Steps:
        steps, comparer, fleet = self.steps, self.comparer, self.comparison.plan.fleet
        changes, deletions = comparer.objects(desired), list(map(comparer.deleting, pruned))
        # Nodes as they are, and with the labels that they will get.
        lost_nodes = self._guard(
            [*changes, *deletions], desired, [*self.context.cluster.nodes, *(fleet.nodes if fleet else ())]
        )
        # Overlays are deleted first, as an old one may conflict with a new one of the same weight.
        steps.write(change for change in deletions if change.ref.kind == "NodeOverlay")
        write_in_order(steps, comparer, changes)
        delete_in_order(steps, comparer, (obj for obj in pruned if obj["kind"] != "NodeOverlay"), wait=False)
        steps.changes += lost_nodes
        if self.context.settings.wait:
            # Exostellar documents no status, so there is nothing to wait for.
            wait_until_ready(steps, comparer, NODE_POOL_KIND, desired, _ADVICE)
            if self.overlay_gate:
                wait_until_ready(steps, comparer, NODE_OVERLAY_KIND, desired, _ADVICE)
        return steps

    def _guard(self, changes: list[Change], desired: list[Obj], all_nodes: list[Node]) -> list[Change]:
        allowed = "node_replacement" in self.context.settings.allow
        of_karpenter = [disruption for change in changes for disruption in self._karpenter_disruptions(change, desired)]
        claims = self.comparison.client.list_objects(NODE_CLAIM_KIND) if of_karpenter else []
        hit = [(disruption, disruption.affected_claims(claims)) for disruption in of_karpenter]
        for change, disruption in _exostellar_disruptions(changes):
            hit.append((disruption, nodes := disruption.affected_nodes(all_nodes)))
            adopted = not is_ours(self.comparer.live.get(change.ref) or {"metadata": {}})
            if adopted and not nodes:
                cause = "is someone else's so far, and its nodes cannot be told from others. They may all be replaced."
                advice = "Give the pool a selector for them, or add `node_replacement` to gpufleet_allow."
                self.steps.risks.append(Risk("node_replacement", str(change.ref), f"{cause} {advice}"))
        lost_nodes = {name: disruption for disruption, nodes in reversed(hit) for name in nodes}
        self.steps.risks += [Risk("node_replacement", f"Pool {d.pool}", d.refusal(nodes)) for d, nodes in hit if nodes]
        if of_karpenter and (not allowed or self.context.settings.require_plan):
            # A node may have been launched since the plan was made.
            known = sorted(lost_nodes) if allowed else None
            self.steps.add(RequireSparedNodes("the changed pools to hold no other node", of_karpenter, known))
        return [
            Change(disruption.action, Ref("Node", "", name), {name: "running"}, {name: f"goes, as {disruption.cause}"})
            for name, disruption in sorted(lost_nodes.items())
        ]

    def _karpenter_disruptions(self, change: Change, desired: list[Obj]) -> list[NodeDisruption]:
        name, live = change.ref.name, self.comparer.live.get(change.ref)
        if change.ref.kind == "NodeOverlay":
            return self._repriced(change, desired)
        if change.ref.kind != "NodePool" or not live:
            return []
        if change.action != "update":
            return [NodeDisruption(name, "terminate", "the NodePool is deleted")]
        is_repair = annotations_of(live).get(APPLIED_ANNOTATION) == digest(change.after)
        edited_hash = annotations_of(live).get(HASH_ANNOTATION) if is_repair else None
        return node_pool_disruptions(name, dig(change.before, "spec") or {}, dig(change.after, "spec"), edited_hash)

    def _repriced(self, change: Change, desired: list[Obj]) -> list[NodeDisruption]:
        """Return the threats of changing an overlay's price.

        A pool that consolidates busy nodes moves to cheaper ones.
        """
        specs = [spec for side in (change.before, change.after) if (spec := dig(side, "spec"))]
        scopes = [by_label(spec.get("requirements") or []).get(NODE_POOL) for spec in specs]
        if self.overlay_gate is False or not any({"price", "priceAdjustment"} & {*s} for s in specs):
            return []
        pools = {
            obj["metadata"]["name"]: obj
            for obj in (*self.comparer.live.of("NodePool"), *desired)
            if obj["kind"] == "NodePool"
        }
        return [
            NodeDisruption(name, "replace", f"the pool consolidates busy nodes, and {change.ref} changes their prices")
            for name, pool in sorted(pools.items())
            if evicts_to_consolidate(pool["spec"]) and any(not scope or scope.admits(name) for scope in scopes)
        ]


def _exostellar_disruptions(changes: list[Change]) -> Iterator[tuple[Change, NodeDisruption]]:
    """Yield each change to Exostellar's objects with its threat.

    It is undocumented, so Karpenter's behaviour is assumed.
    """
    for change in (change for change in changes if change.ref.kind in EXOSTELLAR_KINDS and change.before):
        (kind, _, name), before, after = change.ref, dig(change.before, "spec") or {}, dig(change.after, "spec")
        if not after:
            yield change, NodeDisruption(name, "terminate", f"the {kind} is deleted")
        elif {**before, "disruption": None} != {**after, "disruption": None}:
            yield change, NodeDisruption(name, "replace", f"the {kind} changes")
        else:
            yield from ((change, disruption) for disruption in loosening_disruptions(name, before, after))
