"""The labels, annotations and taints that nodes get, and lose in an uninstall."""

from __future__ import annotations

from dataclasses import dataclass

from ..._engine.context import Context
from ..._engine.desired import Desired, prunable_objects
from ..._engine.stage_reader import StageReader
from ..._inventory.fields import Boolean, Option
from ..._inventory.settings import Settings
from ..._kube.node import Node
from ..._kube.objects import Objects, Ref
from ..._model.patches import MetadataPatch, is_our_key, owned_keys, taint_id
from ..._policy.cel import with_accelerators
from ..._policy.mutating import MutatingKinds, how_to_enable, read_mutating_policies
from .new_nodes import new_node_policy


@dataclass(frozen=True)
class NodePoolSettings:
    label_new_nodes: bool = True


NODE_POOL_VARIABLES = {
    "label_new_nodes": Option(
        Boolean(), "Put a new node into its pool without a run, if the cluster has mutating policies."
    )
}


def _is_asked_for(settings: Settings) -> bool:
    return settings.of(NodePoolSettings).label_new_nodes and "label_new_nodes" in settings.given


def read_node_pools(reader: StageReader) -> MutatingKinds | None:
    return read_mutating_policies(reader, needed=_is_asked_for(reader.settings))


def plan_node_pools(context: Context, kinds: MutatingKinds | None, objects: Objects) -> Desired:
    wanted = []
    if context.settings.of(NodePoolSettings).label_new_nodes and not context.settings.workers:
        if kinds:
            policy = new_node_policy(context)
            wanted = with_accelerators([policy.object(kinds), policy.binding(kinds)], context.accelerators)
        elif _is_asked_for(context.settings):
            context.problems.error("gpufleet_label_new_nodes", how_to_enable(context.cluster))
    return Desired(wanted, context.fleet.patches, pruned=prunable_objects(objects, wanted, "node_pools"))


def plan_node_removal(context: Context, kinds: MutatingKinds | None, objects: Objects) -> Desired:
    unmanage = [_unmanaged(node) for node in context.cluster.nodes]
    return Desired(unmanage=unmanage, pruned=prunable_objects(objects, [], "node_pools"))


def _unmanaged(node: Node) -> MetadataPatch:
    taints = [taint_id(taint) for taint in node.taints if is_our_key(taint["key"])]
    return MetadataPatch(
        Ref("Node", "", node.name),
        dict.fromkeys([*filter(is_our_key, node.labels), *owned_keys(node.annotations, "labels")]),
        dict.fromkeys(filter(is_our_key, node.annotations)),
        dict.fromkeys([*taints, *owned_keys(node.annotations, "taints")]),
    )
