"""Why an autoscaled pool has no node for a pod yet."""

from __future__ import annotations

from ..._inventory.wording import count
from ..._kube.names import POOL_LABEL
from ..._kube.objects import Ref, condition, is_terminating, labels_of
from ..._kube.quantity import Amounts
from ..._kube.readiness import not_ready
from ..._model.autoscale_limits import AutoscaleLimits
from ..._stages.autoscaling.requirements import NODE_POOL
from ..report.live import Live
from ..report.wording import age, figure, measure, quoted
from .finding import Finding

_STEPS = ("Launched", "Registered", "Initialized")


def awaited_node(live: Live, pool: str, autoscale_limits: AutoscaleLimits, requests: Amounts) -> Finding | None:
    """Explain why the autoscaler has no node for the pod yet. Return None if the pool is at its max_nodes."""
    for resource, amount in requests.items():
        if amount > (has := autoscale_limits.usable.get(resource, 0)):
            return Finding(
                "never_fits",
                f"A pod asks for {measure(resource, amount)}, and a node of {pool} can give {figure(resource, has)}.",
                "Make the pods smaller, or select a pool with larger nodes.",
            )
    objects = live.cluster.objects
    nodes = [node for node in live.cluster.nodes if node.labels.get(POOL_LABEL) == pool]
    claims = [c for c in objects.of("NodeClaim") if labels_of(c).get(NODE_POOL) == pool and not is_terminating(c)]
    starting = []
    for claim in claims:
        if step := next((step for step in _STEPS if condition(claim, step).get("status") != "True"), None):
            message, created = condition(claim, step).get("message"), claim["metadata"]["creationTimestamp"]
            text = f"{Ref.of(claim)} is {age(created, live.now)} old, and not {step} yet"
            starting.append(f"{text}: {quoted(message)}." if message else f"{text}.")
    if not starting and len(nodes) >= autoscale_limits.max_nodes:
        return None
    size = f"The pool {pool} has {len(nodes)} of at most {count(autoscale_limits.max_nodes, 'node')}"
    if "NodePool" in live.cluster.listed_whole and autoscale_limits.provider == "karpenter":
        node_pool = objects.get(Ref("NodePool", "", pool))
        if why := not_ready(node_pool) if node_pool else "it does not exist":
            reason = f"{size}, but its NodePool is not Ready: {why.rstrip('.')}."
            return Finding("autoscaler_stuck", reason, "An administrator should mend that, or run site.yml.")
    if starting:
        advice = "Wait for the node. If it takes more than a few minutes, look at Karpenter's log."
        return Finding("node_launching", f"{size}, and Karpenter is starting more.", advice, starting[:5])
    return Finding(
        "node_launching",
        f"{size}, and its autoscaler has not added one for this job yet.",
        "Wait for the node. If none comes, see the pod's events and the autoscaler's log: the cloud may be out of "
        "such machines, or the pod may select a label that new nodes lack.",
    )
