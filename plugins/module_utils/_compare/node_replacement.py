"""Which running nodes an autoscaler would replace or terminate because of a change."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from .._core.names import POOL_LABEL
from .._core.node import Node
from .._core.objects import Obj, compact_json, condition, dig, is_terminating, labels_of
from .._core.problems import count, some
from .._core.requirements import NODE_POOL, satisfies


@dataclass(frozen=True)
class Threat:
    """It is plain data, because it is checked once more just before the write."""

    pool: str
    # replace or terminate
    action: str
    # Completes "because".
    cause: str
    # A node that meets these is spared. Without any, none is.
    requirements: list[Obj] = field(default_factory=list)
    only_drifted: bool = False

    def to_claims(self, claims: Iterable[Obj]) -> list[str]:
        """The nodes that it hits, among Karpenter's NodeClaims. One that is still starting has no name yet."""
        return sorted(
            dig(claim, "status", "nodeName") or claim["metadata"]["name"]
            for claim in claims
            if labels_of(claim).get(NODE_POOL) == self.pool and not is_terminating(claim)
            if not (self.requirements and satisfies(labels_of(claim), self.requirements))
            if not self.only_drifted or condition(claim, "Drifted").get("status") == "True"
        )

    def to_nodes(self, nodes: Iterable[Node]) -> list[str]:
        return sorted(node.name for node in nodes if node.labels.get(POOL_LABEL) == self.pool)

    def refusal(self, nodes: list[str]) -> str:
        return (
            f"its autoscaler would {self.action} {count(len(nodes), 'node')} ({some(nodes, 20)}) and evict what runs "
            f"there, because {self.cause}. To allow that, add `node_replacement` to gpufleet_allow."
        )


def node_pool_threats(name: str, before: Obj, after: Obj) -> list[Threat]:
    """`before` and `after` are a NodePool's spec."""
    old, new = (_template_fields(spec) for spec in (before, after))
    if differing := sorted(key for key in {*old, *new} if old.get(key) != new.get(key)):
        return [Threat(name, "replace", f"the template changes in {some(differing)}")]
    threats = []
    old_requirements, requirements = (dig(spec, "template", "spec", "requirements") or [] for spec in (before, after))
    if requirements and old_requirements != requirements:
        threats.append(Threat(name, "replace", "they do not meet the new requirements", requirements))
    if evicts_to_consolidate(after) and before.get("disruption") != after.get("disruption"):
        threats.append(Threat(name, "replace", "the new settings let it consolidate nodes that are in use"))
    elif dig(before, "disruption", "budgets") != dig(after, "disruption", "budgets"):
        threats.append(Threat(name, "replace", "they have drifted, and the budgets change", only_drifted=True))
    return threats


def evicts_to_consolidate(spec: Obj) -> bool:
    disruption = spec.get("disruption") or {}
    return bool(disruption.get("consolidationPolicy") != "WhenEmpty" and disruption.get("consolidateAfter") != "Never")


def _template_fields(spec: Obj) -> dict[str, Any]:
    """What Karpenter hashes. It ignores the order of lists."""
    fields = {**(dig(spec, "template", "metadata") or {}), **(dig(spec, "template", "spec") or {})}
    return {
        key: sorted(map(compact_json, value)) if isinstance(value, list) else value
        for key, value in fields.items()
        if value and key != "requirements"
    }
