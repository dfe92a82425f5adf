"""Keeps a restarted Kueue from misjudging the jobs that were running before."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, datetime

from ..._engine.execute import Execution, Step, Writes
from ..._engine.writes import Apply, Write
from ..._kube.client import ApiError, concurrently
from ..._kube.kinds import KindInfo
from ..._kube.names import FIELD_MANAGER, RECOUNTED_CONDITION
from ..._kube.objects import Obj, condition, dig, new_condition, new_object


@dataclass(frozen=True)
class MarkWorkStarted(Step):
    """Gives every admitted Workload the condition PodsReady.

    Kueue sets that condition only while waitForPodsReady is on. When it starts with that newly on, one of its
    controllers evicts each Workload that is older than the timeout and lacks the condition, before another has set it.
    A job whose pods are not all Ready loses the condition again, and then has the whole timeout ahead of it.
    """

    workloads: KindInfo

    def run(self, execution: Execution) -> None:
        unmarked = filter(None, execution.client.list_as(self.workloads, _unmarked))
        Writes([self._marking(metadata) for metadata in unmarked]).run(execution)

    def _marking(self, metadata: Obj) -> Write:
        started = new_condition("PodsReady", "Started", "It was admitted before Kueue began to wait for pods")
        body = {**new_object(self.workloads, ""), "metadata": metadata, "status": {"conditions": [started]}}
        return Apply(f"{self.workloads.path(metadata['namespace'], metadata['name'])}/status", body)


def _unmarked(obj: Obj) -> Obj | None:
    holds = {name: condition(obj, name).get("status") == "True" for name in ("Admitted", "PodsReady", "Finished")}
    if holds["Admitted"] and not holds["PodsReady"] and not holds["Finished"]:
        return {key: obj["metadata"][key] for key in ("namespace", "name", "uid")}
    return None


@dataclass(frozen=True)
class RecountPlacedWork(Step):
    """Touches every Workload that Kueue has placed on nodes, so that it counts what the pods hold there.

    From 0.17.5, a starting Kueue that meets such a Workload before its ClusterQueue takes pods that state only limits
    for empty ones, and places new jobs on their nodes. Any change of the Workload corrects that.
    """

    workloads: KindInfo

    def run(self, execution: Execution) -> None:
        touched = new_condition(RECOUNTED_CONDITION, "KueueRestarted", datetime.now(UTC).isoformat())
        # Under our usual name, this apply would take away the condition that MarkWorkStarted has set.
        query = {"fieldManager": f"{FIELD_MANAGER}-recount", "force": "true"}

        def touch(metadata: Obj) -> None:
            body = {**new_object(self.workloads, ""), "metadata": metadata, "status": {"conditions": [touched]}}
            path = f"{self.workloads.path(metadata['namespace'], metadata['name'])}/status"
            try:
                execution.client.request("PATCH", path, query, body, "application/apply-patch+yaml")
            except ApiError as error:
                if error.status != 404:
                    raise

        concurrently(touch, list(filter(None, execution.client.list_as(self.workloads, _placed))))


def _placed(obj: Obj) -> Obj | None:
    is_placed = any("topologyAssignment" in each for each in dig(obj, "status", "admission", "podSetAssignments") or [])
    is_over = condition(obj, "Finished").get("status") == "True"
    return {key: obj["metadata"][key] for key in ("namespace", "name")} if is_placed and not is_over else None
