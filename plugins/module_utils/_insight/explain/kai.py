"""Why the pods of a job that KAI schedules wait."""

from __future__ import annotations

from functools import partial

from ..._inventory.wording import count, join_truncated, suggest
from ..._kube.kubectl import kubectl
from ..._kube.names import KAI_QUEUES_ANNOTATION, POOL_LABEL
from ..._kube.objects import Obj, Ref, annotations_of
from ..._kube.readiness import not_ready
from ..._stages.kai.api import CONFIG, GPUS, queue_amount
from ..report.live import Live
from ..report.records import Pod, PodGroup
from ..report.wording import figure, measure, quoted
from .finding import Finding
from .nodes import Nodes
from .pods import stuck_pods

_COUNTED = (*GPUS, "cpu", "memory")


def explain_kai(live: Live, nodes: Nodes, pods: list[Pod]) -> Finding:
    kai = live.kai
    unplaced = [pod for pod in pods if pod.pending and not pod.node and not pod.gates]
    if not unplaced:
        placed = Finding("running", f"KAI has put {count(len(pods), 'pod')} on nodes.")
        return stuck_pods(pods, nodes, "It is KAI's to schedule") or placed
    pod = next((pod for pod in unplaced if pod.complaint), unplaced[0])
    if not (group := kai.group_of(pod)):
        return _without_group(live, pod)
    pool = group.labels.get(kai.names.pool_label, "")
    if obstacle := _obstacle(live, group, pool):
        return obstacle
    queue, said = kai.leaves[group.queue], [f"KAI says {quoted(pod.complaint)}."] if pod.complaint else []
    if finding := _over_limit(live, group, queue, pod):
        finding.details += said
        return finding
    if why := not_ready(kai.shards[pool]):
        return _down(f"The shard of {pool or 'unlabelled work'} is not Ready: {why}.")
    if "NonPreemptibleOverQuota" in pod.complaint:
        return Finding(
            "quota",
            f"Its priority makes it non-preemptible, so it cannot borrow, and the quota of {group.queue} is used up.",
            "Wait for the team's own jobs, or give it a priority below 100, such as the class train.",
            said,
        )
    placement = {**(pod.placement or {})}
    if pool:
        placement["nodeSelector"] = {**placement["nodeSelector"], kai.names.pool_label: pool}
    if growing := nodes.growing(pool, pod.requests) if POOL_LABEL in placement["nodeSelector"] else None:
        return growing
    return Finding(
        "pods_unplaced",
        f"The KAI queue {group.queue} allows it, but no node of {pool or 'its shard'} takes its pod.",
        "If the nodes are full, wait: KAI takes borrowed GPUs back for a team that is within its quota. Else make the "
        "pods smaller, or correct their selector and tolerations.",
        said or ["KAI has said nothing."],
        partial(nodes.placing, placement, pod.requests),
    )


def _down(reason: str) -> Finding:
    return Finding("kai_down", reason, "An administrator should look at the pods and logs in KAI's namespace.")


def _label_advice(live: Live, namespace: str) -> str:
    names, found = live.kai.names, live.cluster.objects.get(Ref("Namespace", "", namespace))
    listed = annotations_of(found).get(KAI_QUEUES_ANNOTATION, "") if found else ""
    routes = [entry.partition("=") for entry in listed.split(",") if entry]
    labels = [f"{names.queue_label}={queue} and {names.pool_label}={pool}" for queue, _, pool in routes]
    fallback = f"{names.queue_label} and {names.pool_label} of one queue"
    return f"Submit it again with the labels {', or '.join(labels) or fallback}. KAI reads them only once."


def _without_group(live: Live, pod: Pod) -> Finding:
    if why := not_ready(live.cluster.objects.get(CONFIG) or {}):
        return _down(f"KAI has made no PodGroup for it, and its Config is not Ready: {why}.")
    return Finding(
        "no_shard",
        "KAI has made no PodGroup for it. A policy refuses one whose queue or pool is not the team's.",
        f"If this lasts, see the pod's events. {_label_advice(live, pod.ref.namespace)}",
        commands=[kubectl(pod.ref.namespace, "describe", "pod", pod.ref.name)],
    )


def _obstacle(live: Live, group: PodGroup, pool: str) -> Finding | None:
    kai, advice = live.kai, _label_advice(live, group.ref.namespace)
    label = f"the label {kai.names.pool_label}={pool}" if pool else f"no label {kai.names.pool_label}"
    if pool not in kai.shards:
        return Finding("no_shard", f"It has {label}, and no shard takes such work.", advice)
    if group.queue not in kai.leaves:
        lack = "has children, and so takes no jobs." if kai.queue(group.queue) else "does not exist."
        return Finding(
            "queue_missing", f"The KAI queue '{group.queue}' {lack} {suggest(group.queue, kai.leaves)}", advice
        )
    if (home := kai.pool_of(kai.leaves[group.queue])) != pool:
        return Finding("no_shard", f"It has {label}, but its queue {group.queue} is in the shard '{home}'.", advice)
    return None


def _over_limit(live: Live, group: PodGroup, queue: Obj, pod: Pod) -> Finding | None:
    used = live.kai.used[group.queue]
    limits = {
        r: limit for r in _COUNTED if r in pod.requests and (limit := queue_amount(queue, r, "limit")) is not None
    }
    for resource, limit in limits.items():
        if (least := pod.requests[resource]) > limit:
            return Finding(
                "never_fits",
                f"One pod asks for {measure(resource, least)}, and the KAI queue {group.queue} can get at most "
                f"{figure(resource, limit)}.",
                "Make the pods smaller, or have an administrator raise the team's quota or borrow.",
            )
    short = [r for r, limit in limits.items() if used[r] + pod.requests[r] > limit]
    if not short and "OverLimit" not in pod.complaint:
        return None
    figures = [f"{figure(r, used[r])} of at most {measure(r, limits[r])}" for r in short]
    holders = join_truncated(sorted(f"{ref.namespace}/{ref.name}" for ref in live.kai.running[group.queue]))
    return Finding(
        "quota",
        f"The KAI queue {group.queue} is at its limit{': it uses ' + join_truncated(figures) if figures else ''}.",
        "Wait for the team's own jobs, or have an administrator raise its quota or borrow.",
        [f"The queue's running PodGroups: {holders}."] if holders else [],
    )
