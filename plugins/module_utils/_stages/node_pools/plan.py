"""The labels, annotations and taints that nodes get, and lose in an uninstall."""

from __future__ import annotations

from ..._engine.context import Context
from ..._engine.desired import Desired
from ..._kube.node import Node
from ..._kube.objects import Objects, Ref
from ..._model.patches import MetadataPatch, is_our_key, owned_keys, taint_id


def plan_node_pools(context: Context, facts: None, objects: Objects) -> Desired:
    return Desired(patches=context.fleet.patches)


def plan_node_removal(context: Context, facts: None, objects: Objects) -> Desired:
    return Desired(unmanage=[_unmanaged(node) for node in context.snapshot.nodes])


def _unmanaged(node: Node) -> MetadataPatch:
    taints = [taint_id(taint) for taint in node.taints if is_our_key(taint["key"])]
    return MetadataPatch(
        Ref("Node", "", node.name),
        dict.fromkeys([*filter(is_our_key, node.labels), *owned_keys(node.annotations, "labels")]),
        dict.fromkeys(filter(is_our_key, node.annotations)),
        dict.fromkeys([*taints, *owned_keys(node.annotations, "taints")]),
    )
