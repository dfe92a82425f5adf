"""The labels and taints that make a node a member of its pool."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .._inventory.settings import PoolSettings
from .._kube.names import POOL_LABEL
from .._kube.node import Node
from .._kube.objects import Obj, Ref
from .patches import MetadataPatch, overlaid, owned_keys, owned_record, taint_id, with_taints
from .taints import pool_taint


def without_our_labels(node: Node) -> Node:
    """Return the node without the labels that a pool's `labels` added, which must not decide its pool."""
    owned = owned_keys(node.annotations, "labels")
    return replace(node, labels=overlaid(node.labels, dict.fromkeys(owned))) if owned else node


def node_patch(
    node: Node, pool: PoolSettings | None, annotations: Mapping[str, str | None]
) -> tuple[MetadataPatch, list[tuple[str, str]]]:
    """Return the patch, and each label or taint of someone else's that it overwrites, as a path and a key."""
    wanted_taints = {taint_id(taint): taint for taint in pool.taints} if pool else {}
    present_taints = {taint_id(taint): taint for taint in node.taints}
    labels = _claim("labels", node, node.labels, pool.labels if pool else {})
    taints = _claim("taints", node, present_taints, wanted_taints)
    record = owned_record(overlaid({}, labels), overlaid({}, taints))
    own_taint: Obj = pool_taint(pool.name if pool else "")
    taken_over = [
        (f"{pool.path}.{section}", key)
        for section, claimed, present in (("labels", labels, node.labels), ("taints", taints, present_taints))
        for key in claimed
        if pool and key in present and key not in owned_keys(node.annotations, section)
    ]
    patch = MetadataPatch(
        Ref("Node", "", node.name),
        {**labels, POOL_LABEL: pool.name if pool else None},
        {**record, **annotations},
        {**taints, taint_id(own_taint): own_taint if pool and pool.taint else None},
    )
    return patch, taken_over


def patched(node: Node, patch: MetadataPatch) -> Node:
    return replace(node, labels=overlaid(node.labels, patch.labels), taints=with_taints(node.taints, patch.taints))


def _claim(section: str, node: Node, present: Mapping[str, Any], wanted: Mapping[str, Any]) -> dict[str, Any]:
    """Return the labels or taints to set, with None for those of ours to remove.

    A key that someone else has set to the same value stays theirs, so that we never remove it.
    """
    claimed: dict[str, Any] = dict.fromkeys(owned_keys(node.annotations, section))
    for key, value in wanted.items():
        if key in claimed or key not in present or present[key] != value:
            claimed[key] = value
    return claimed
