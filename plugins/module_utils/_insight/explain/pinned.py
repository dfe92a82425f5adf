"""Why pods that Kueue has pinned to a node do not run there."""

from __future__ import annotations

from dataclasses import replace

from ..._kube.kinds import KUEUE_GROUP
from ..._kube.kubectl import kubectl, patch_spec
from ..._kube.names import HOSTNAME_LABEL
from ..._kube.objects import Ref, dig
from ..._model.discovery.resources import KNOWN
from ..._model.outages import trouble
from ..._model.overbooking import CAUSE, overbooked_nodes
from ..._model.pinning import broken_rules, may_miss, pinning_flavors, pinning_queues, selector_for
from ..._model.scheduling.unseen_rules import NODE_NAME, REMEDIES
from ..._model.scheduling.workload import Workload
from ..report.live import Live
from ..report.records import Pod
from .finding import Finding
from .lookups import Lookups


class Pinned:
    def __init__(self, live: Live, lookups: Lookups) -> None:
        self._live, self._lookups, cluster = live, lookups, live.cluster
        self._queues, self._nodes = pinning_queues(cluster.objects), {node.hostname: node for node in cluster.nodes}
        self._flavors = pinning_flavors(cluster.objects, cluster.nodes, KNOWN)
        self._overbooked = overbooked_nodes(live.unfinished, cluster.nodes)

    def unplaced(self, workload: Workload, pods: list[Pod], finding: Finding) -> Finding:
        """Give the real cause of a finding about pods without a node, if Kueue has chosen their node."""
        if finding.cause == "node_down":
            return _for_other_nodes(workload, finding)
        stuck = [pod for pod in pods if pod.pending and not pod.node and not pod.gates]
        hosts = sorted(filter(None, {dig(pod.placement, "nodeSelector", HOSTNAME_LABEL) for pod in stuck}))
        is_own_choice = all(HOSTNAME_LABEL in each.placement["nodeSelector"] for each in workload.pod_sets)
        if finding.cause != "pods_unplaced" or not hosts or is_own_choice:
            return finding
        sick = [f"{h} ({cause})" for h in hosts if h in self._nodes and (cause := trouble(self._nodes[h], KNOWN))]
        reason = f"{finding.reason} Kueue has pinned it to {(sick or hosts)[0]}."
        if not sick and (advice := self._unseen(workload, " ".join(pod.complaint for pod in stuck))):
            return replace(finding, reason=reason, advice=advice)
        if not self._overbooked.keys().isdisjoint(hosts):
            advice = (
                f"That node is taken: {CAUSE}. An administrator corrects that by running site.yml. The job goes back "
                "to the queue after the start timeout."
            )
            return replace(finding, reason=reason, advice=advice)
        return _for_other_nodes(workload, replace(finding, reason=reason))

    def timed_out(self, workload: Workload, finding: Finding) -> Finding:
        """Give the cause for which a job that did not start in time would fail again."""
        is_pinned = (workload.ref.namespace, workload.local_queue) in self._queues
        advice = self._unseen(workload, "") if is_pinned else ""
        return replace(finding, advice=advice) if advice else finding

    def _unseen(self, workload: Workload, complaints: str) -> str:
        for pod_set in workload.pod_sets:
            for claim in (name for kind, name in pod_set.needs if kind == "PersistentVolumeClaim"):
                volume = self._lookups.volume(Ref("PersistentVolumeClaim", workload.ref.namespace, claim))
                if may_miss(pod_set, volume, self._nodes.values()) if volume else "volume" in complaints.lower():
                    selector = f"`{selector_for(volume)}`" if volume else "the volume's zone or node"
                    return (
                        f"The volume of the claim {claim} works only on some nodes, which Kueue does not see. Submit "
                        f"it again with {selector} in its nodeSelector."
                    )
            # A member cannot read the nodes, and so cannot tell which rules are harmless.
            rules = broken_rules(pod_set, self._flavors) if self._flavors else pod_set.unseen_rules
            if rule := next((each.kind for each in rules if each.kind != NODE_NAME), None):
                return f"Its pods have {rule}, which Kueue ignores when it chooses their nodes. {REMEDIES[rule]}"
        return ""


def _for_other_nodes(workload: Workload, finding: Finding) -> Finding:
    if workload.job.kind == "Pod":
        advice = "Kueue deletes the pod after the start timeout. Delete it now, and have it made again."
        return replace(finding, advice=advice)
    advice = (
        "It goes back to the queue by itself after the start timeout, and then gets other nodes. An administrator "
        "can do that now, which stops all its pods."
    )
    return replace(finding, advice=advice, commands=[_requeue(workload.ref)])


def _requeue(workload: Ref) -> str:
    target = f"workload.{KUEUE_GROUP}/{workload.name}"
    released = kubectl(workload.namespace, "wait", target, "--for=condition=QuotaReserved=False", "--timeout=10m")
    return " && ".join([patch_spec({"active": False}, workload), released, patch_spec({"active": True}, workload)])
