"""The order in which autoscalers' objects are written, and the guard for the nodes that they run."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import asdict

from ..._engine.changes import Change, Stage, in_order
from ..._engine.comparer import Comparer
from ..._engine.context import Context
from ..._inventory.problems import count
from ..._kube.names import APPLIED_ANNOTATION
from ..._kube.node import Node
from ..._kube.objects import Obj, Ref, annotations_of, dig, digest, is_ours
from ..._kube.readiness import not_ready
from ..install.steps import replace_first
from .node_replacement import HASH_ANNOTATION, Threat, evicts_to_consolidate, loosening_threats, node_pool_threats
from .plan import overlay_gate
from .read import EXOSTELLAR_KINDS
from .requirements import NODE_POOL, by_label

# Overlays come before the pools, whose first node must already be chosen by their prices.
_ORDER = (("NodeOverlay", "ExoNodeClass"), ("*",))


class AutoscalingStage:
    def __init__(self, context: Context, comparer: Comparer, read: Callable[[str], list[Obj]]) -> None:
        self.context, self.comparer, self.read = context, comparer, read
        self.stage = Stage()

    def build(self, desired: list[Obj], pruned: list[Obj], planned_nodes: list[Node]) -> Stage:
        """`planned_nodes` have the labels that they will get."""
        changes, deletions = self.comparer.objects(desired), [self.comparer.deleting(obj) for obj in pruned]
        victims = self._guard([*changes, *deletions], desired, [*self.context.snapshot.nodes, *planned_nodes])
        # An overlay that goes may have the weight of one that comes.
        self.stage.write(change for change in deletions if change.ref.kind == "NodeOverlay")
        for group in in_order(changes, _ORDER):
            replace_first(self.stage, self.comparer, [change.ref for change in group if change.action == "replace"])
            self.stage.write(group)
        for group in reversed(in_order((c for c in deletions if c.ref.kind != "NodeOverlay"), _ORDER)):
            self.stage.write(group)
        self.stage.changes += victims
        if self.context.settings.wait:
            self._wait_until_ready(desired, {change.ref for change in changes})
        return self.stage

    def _guard(self, changes: list[Change], desired: list[Obj], all_nodes: list[Node]) -> list[Change]:
        allowed = self.context.allows("node_replacement")
        of_karpenter = [threat for change in changes for threat in self._karpenter_threats(change, desired)]
        claims = self.read("NodeClaim") if of_karpenter else []
        hit = [(threat, threat.to_claims(claims)) for threat in of_karpenter]
        for change, threat in _exostellar_threats(changes):
            hit.append((threat, nodes := threat.to_nodes(all_nodes)))
            adopted = not is_ours(self.comparer.live.get(change.ref) or {"metadata": {}})
            if adopted and not nodes and not allowed:
                cause = "is someone else's so far, and its nodes cannot be told from others. They may all be replaced."
                advice = "Give the pool a selector for them, or add `node_replacement` to gpufleet_allow."
                self.context.problems.error(str(change.ref), f"{cause} {advice}")
        victims = {name: threat for threat, nodes in reversed(hit) for name in nodes}
        for threat, nodes in () if allowed else hit:
            if nodes:
                self.context.problems.error(f"Pool {threat.pool}", threat.refusal(nodes))
        if of_karpenter and (not allowed or self.context.settings.require_plan):
            # A node may have been launched since the plan was made.
            threats, known = [asdict(threat) for threat in of_karpenter], sorted(victims) if allowed else None
            self.stage.wait("spares_nodes", "the changed pools to hold no other node", threats=threats, known=known)
        return [
            Change(threat.action, Ref("Node", "", name), {name: "running"}, {name: f"goes, as {threat.cause}"}, {})
            for name, threat in sorted(victims.items())
        ]

    def _karpenter_threats(self, change: Change, desired: list[Obj]) -> list[Threat]:
        name, live = change.ref.name, self.comparer.live.get(change.ref)
        if change.ref.kind == "NodeOverlay":
            return self._repriced(change, desired)
        if change.ref.kind != "NodePool" or not live:
            return []
        if change.action != "update":
            return [Threat(name, "terminate", "the NodePool is deleted")]
        is_repair = annotations_of(live).get(APPLIED_ANNOTATION) == digest(change.after)
        edited_hash = annotations_of(live).get(HASH_ANNOTATION) if is_repair else None
        return node_pool_threats(name, dig(change.before, "spec") or {}, dig(change.after, "spec"), edited_hash)

    def _repriced(self, change: Change, desired: list[Obj]) -> list[Threat]:
        """Other prices make other nodes the cheapest, which a pool that consolidates busy nodes acts on."""
        specs = [spec for side in (change.before, change.after) if (spec := dig(side, "spec"))]
        scopes = [by_label(spec.get("requirements") or []).get(NODE_POOL) for spec in specs]
        if overlay_gate(self.context.snapshot) is False or not any({"price", "priceAdjustment"} & {*s} for s in specs):
            return []
        pools = {
            obj["metadata"]["name"]: obj
            for obj in (*self.comparer.live.of("NodePool"), *desired)
            if obj["kind"] == "NodePool"
        }
        return [
            Threat(name, "replace", f"the pool consolidates busy nodes, and {change.ref} changes their prices")
            for name, pool in sorted(pools.items())
            if evicts_to_consolidate(pool["spec"]) and any(not scope or scope.admits(name) for scope in scopes)
        ]

    def _wait_until_ready(self, desired: list[Obj], changed: set[Ref]) -> None:
        """Exostellar documents no status, so there is nothing to wait for."""
        for kind in ("NodePool", "NodeOverlay") if overlay_gate(self.context.snapshot) else ("NodePool",):
            refs = [Ref.of(obj) for obj in desired if obj["kind"] == kind]
            pending = [ref for ref in refs if ref in changed or not_ready(self.comparer.live.get(ref) or {})]
            what = f"{count(len(pending), kind)} to be Ready"
            self.stage.wait_for_objects("karpenter_ready", what, self.comparer.kinds[kind], pending)


def _exostellar_threats(changes: list[Change]) -> Iterator[tuple[Change, Threat]]:
    """What Exostellar does after a change is not documented, so it is taken to do what Karpenter would."""
    for change in (change for change in changes if change.ref.kind in EXOSTELLAR_KINDS and change.before):
        (kind, _, name), before, after = change.ref, dig(change.before, "spec") or {}, dig(change.after, "spec")
        if not after:
            yield change, Threat(name, "terminate", f"the {kind} is deleted")
        elif {**before, "disruption": None} != {**after, "disruption": None}:
            yield change, Threat(name, "replace", f"the {kind} changes")
        else:
            yield from ((change, threat) for threat in loosening_threats(name, before, after))
