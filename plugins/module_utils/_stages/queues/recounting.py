"""Has Kueue count its placed pods again, if it has given a node out twice since something else restarted it."""

from __future__ import annotations

from ..._engine.changes import Change, Steps
from ..._engine.comparison import Comparison
from ..._inventory.wording import join_truncated
from ..._kube.client import ignoring_forbidden
from ..._kube.objects import Ref
from ..._model.overbooking import CAUSE, overbooked_nodes
from ..._model.pinning import pinning_queues
from ..install.started_work import RecountPlacedWork


def recount_overbooked(steps: Steps, comparison: Comparison) -> None:
    cluster = comparison.context.cluster
    with ignoring_forbidden():
        # Looking for stuck pods first spares a converged run from reading the Workloads.
        if not (pinning_queues(cluster.objects) and comparison.running.has_pods_short_of_room()):
            return
        hosts = [
            host
            for host, holders in overbooked_nodes(comparison.work, cluster.nodes).items()
            if any(each.recounted < each.reserved.since for each in holders)
        ]
        if hosts:
            steps.add(RecountPlacedWork(cluster.api.kinds["Workload"]))
            after = {"conditions": "touched, so that Kueue counts their pods again"}
            steps.changes.append(Change("update", Ref("Workload", "", "(those that are placed)"), None, after))
            comparison.context.problems.warn(
                f"More jobs are pinned to {join_truncated(hosts)} than fit: {CAUSE}. This run corrects the count. The "
                "jobs that are stuck go back to the queue after the start timeout."
            )
