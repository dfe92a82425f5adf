"""Which running nodes an autoscaler would replace or terminate because of a change."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from ..._engine.execute import Recheck
from ..._guards.vacating import unapproved_message
from ..._inventory.wording import count, join_truncated
from ..._kube.client import Client
from ..._kube.failure import Failure
from ..._kube.names import POOL_LABEL
from ..._kube.node import Node
from ..._kube.objects import Obj, annotations_of, compact_json, condition, dig, is_terminating, labels_of
from .kinds import NODE_CLAIM_KIND
from .requirements import EXO_NODE_POOL, NODE_POOL, by_label, satisfies

HASH_ANNOTATION = "karpenter.sh/nodepool-hash"
_ALWAYS = ("", "")


@dataclass(frozen=True)
class NodeDisruption:
    """A change that makes an autoscaler remove nodes. It is plain data, as it is checked again before the write."""

    pool: str
    action: Literal["replace", "terminate"]
    # Completes "because".
    cause: str
    # A node that meets these is spared. Without any, none is.
    requirements: list[Obj] = field(default_factory=list)
    only_drifted: bool = False
    # Only nodes that were launched from the template with this hash.
    only_hash: str | None = None

    def affected_claims(self, claims: Iterable[Obj]) -> list[str]:
        """Return the affected nodes among Karpenter's NodeClaims.

        One that is still starting goes by its claim's name.
        """
        return sorted(
            dig(claim, "status", "nodeName") or claim["metadata"]["name"]
            for claim in claims
            if labels_of(claim).get(NODE_POOL) == self.pool and not is_terminating(claim)
            if not (self.requirements and satisfies(labels_of(claim), self.requirements))
            if not self.only_drifted or condition(claim, "Drifted").get("status") == "True"
            if self.only_hash in (None, annotations_of(claim).get(HASH_ANNOTATION))
        )

    def affected_nodes(self, nodes: Iterable[Node]) -> list[str]:
        """Return the affected nodes of an Exostellar pool, by their labels, as its claims are not documented."""
        return sorted({node.name for node in nodes if self.pool in map(node.labels.get, (POOL_LABEL, EXO_NODE_POOL))})

    def refusal(self, nodes: list[str]) -> str:
        return (
            f"its autoscaler would {self.action} {count(len(nodes), 'node')} ({join_truncated(nodes, 20)}) and evict "
            f"what runs there, because {self.cause}. To allow that, add `node_replacement` to gpufleet_allow."
        )


@dataclass(frozen=True)
class RequireSparedNodes(Recheck):
    disruptions: list[NodeDisruption]
    # The nodes that an approved plan names. None without the consent `node_replacement`.
    known: list[str] | None

    def missing(self, client: Client) -> None:
        claims = client.list_objects(NODE_CLAIM_KIND)
        for disruption in self.disruptions:
            if nodes := [node for node in disruption.affected_claims(claims) if node not in (self.known or ())]:
                cause = (
                    f"Pool {disruption.pool}: {disruption.refusal(nodes)}"
                    if self.known is None
                    else unapproved_message(nodes)
                )
                raise Failure(f"A node was launched during the run. {cause}")


def node_pool_disruptions(name: str, before: Obj, after: Obj, edited_hash: str | None = None) -> list[NodeDisruption]:
    """Return the threats of changing a NodePool's spec. With `edited_hash`, the change only reverts a hand edit."""
    old, new = (_template_fields(spec) for spec in (before, after))
    disruptions = []
    if differing := sorted(key for key in {*old, *new} if old.get(key) != new.get(key)):
        disruptions.append(
            NodeDisruption(
                name, "replace", f"the template changes in {join_truncated(differing)}", only_hash=edited_hash
            )
        )
    old_requirements, requirements = (dig(spec, "template", "spec", "requirements") or [] for spec in (before, after))
    if requirements and old_requirements != requirements:
        disruptions.append(NodeDisruption(name, "replace", "they do not meet the new requirements", requirements))
    allowed = by_label(requirements)
    is_wider = any(
        key not in allowed or allowed[key] & had != allowed[key] for key, had in by_label(old_requirements).items()
    )
    if is_wider and evicts_to_consolidate(after):
        disruptions.append(
            NodeDisruption(name, "replace", "the pool consolidates busy nodes, and may now launch other machines")
        )
    return [*disruptions, *loosening_disruptions(name, before, after)]


def loosening_disruptions(name: str, before: Obj, after: Obj) -> list[NodeDisruption]:
    """Return the disruptions that follow from lifting a block on disruption. Adding a block needs no consent."""
    disruptions = {
        "Underutilized": NodeDisruption(name, "replace", "the new settings let it consolidate nodes that are in use"),
        "Empty": NodeDisruption(name, "terminate", "the new settings no longer keep empty nodes"),
        "Drifted": NodeDisruption(
            name, "replace", "they have drifted, and no budget holds them any more", only_drifted=True
        ),
    }
    return [
        disruption
        for reason, disruption in disruptions.items()
        if _blocked_periods(before, reason) - (left := _blocked_periods(after, reason)) and _ALWAYS not in left
    ]


def evicts_to_consolidate(spec: Obj) -> bool:
    return _ALWAYS not in _blocked_periods(spec, "Underutilized")


def _blocked_periods(spec: Obj, reason: str) -> set[tuple[str, str]]:
    """Return the periods in which no node is disrupted for this reason, each as a schedule and a duration."""
    disruption = spec.get("disruption") or {}
    by_budget = {
        (budget.get("schedule", ""), budget.get("duration", ""))
        for budget in disruption.get("budgets") or []
        if budget.get("nodes") in ("0", "0%") and reason in (budget.get("reasons") or [reason])
    }
    never = reason != "Drifted" and disruption.get("consolidateAfter") == "Never"
    only_empty = reason == "Underutilized" and disruption.get("consolidationPolicy") == "WhenEmpty"
    return {_ALWAYS} if never or only_empty else by_budget


def _template_fields(spec: Obj) -> dict[str, Any]:
    """Return the template's fields that Karpenter hashes. Lists are sorted, as it ignores their order."""
    fields = {**(dig(spec, "template", "metadata") or {}), **(dig(spec, "template", "spec") or {})}
    return {
        key: sorted(map(compact_json, value)) if isinstance(value, list) else value
        for key, value in fields.items()
        if value and key != "requirements"
    }
