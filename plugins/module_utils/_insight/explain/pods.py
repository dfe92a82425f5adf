"""Why the pods of a job that may run do not."""

from __future__ import annotations

from functools import partial

from ..._inventory.wording import join_truncated
from ..._kube.kinds import KUEUE_GROUP
from ..._kube.kubectl import kubectl
from ..._kube.names import POOL_LABEL
from ..._kube.objects import dig
from ..report.records import Pod
from ..report.wording import quoted
from .finding import Finding
from .nodes import Nodes


def stuck_pods(pods: list[Pod], nodes: Nodes, standing: str) -> Finding | None:
    """Explain why a job's pods do not run, or return None. `standing` starts the sentence: "It is admitted"."""
    pods = [pod for pod in pods if not pod.is_terminating]

    def part(these: list[Pod]) -> str:
        return f"{len(these)} of its {len(pods)} pods" if len(pods) > 1 else "its pod"

    if unplaced := [pod for pod in pods if pod.pending and not pod.node and not pod.gates]:
        first = next((pod for pod in unplaced if pod.complaint), unplaced[0])
        if growing := nodes.growing(dig(first.placement, "nodeSelector", POOL_LABEL) or "", first.requests):
            growing.reason = f"{standing}, but there is no node for {part(unplaced)}. {growing.reason}"
            return growing
        pool = dig(first.placement, "nodeSelector", POOL_LABEL) or ""
        return Finding(
            "pods_unplaced",
            f"{standing}, but there is no node for {part(unplaced)}.",
            nodes.misrouted(first.placement or {}, first.requests)
            or "Submit it again with smaller pods, or for a pool whose nodes suit them. An administrator can free, "
            "uncordon or add nodes."
            + (" With `gpufleet_placement: nodes`, such jobs would wait in the queue." * nodes.could_be_placed(pool)),
            [
                f"The scheduler says {quoted(first.complaint)}."
                if first.complaint
                else "The scheduler has said nothing."
            ],
            partial(nodes.placing, first.placement or {}, first.requests),
        )
    if gated := [pod for pod in pods if pod.gates]:
        gates = sorted({gate for pod in gated for gate in pod.gates})
        whose = "Kueue's logs" if all(g.startswith(KUEUE_GROUP) for g in gates) else "the controller that set the gate"
        reason = f"{standing}, but the scheduling gate {join_truncated(gates)} holds {part(gated)}."
        return Finding("pods_not_starting", reason, f"If this lasts, look at {whose}.")
    if failing := [pod for pod in pods if pod.complaint]:
        ref = failing[0].ref
        return Finding(
            "pods_not_starting",
            f"{standing}, but {part(failing)} cannot start: {quoted(failing[0].complaint)}.",
            "Supply what it names, or submit the job again with the right image and mounts. The pod's events say more.",
            commands=[kubectl(ref.namespace, "describe", "pod", ref.name)],
        )
    if down := nodes.not_ready(pod.node for pod in pods):
        there = part([pod for pod in pods if pod.node in down])
        reason = f"{standing}, but {join_truncated(down)} is not Ready, with {there}."
        return Finding("node_down", reason, "An administrator should repair the node, or delete it if it is gone.")
    if unready := [pod for pod in pods if pod.is_unready]:
        return Finding(
            "pods_not_starting",
            f"{standing}, but is not Ready in {part(unready)}.",
            "If this lasts, the pod's events say whether its container, a probe or its node has failed.",
            commands=[kubectl(unready[0].ref.namespace, "describe", "pod", unready[0].ref.name)],
        )
    return None
