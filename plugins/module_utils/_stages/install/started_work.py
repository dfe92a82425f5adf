"""Keeps Kueue from evicting running jobs when it begins to wait for pods."""

from __future__ import annotations

from dataclasses import dataclass

from ..._engine.execute import Execution, Step, Writes
from ..._engine.writes import Apply, Write
from ..._kube.kinds import KindInfo
from ..._kube.objects import Obj, condition, new_condition, new_object


@dataclass(frozen=True)
class MarkWorkStarted(Step):
    """Gives every admitted Workload the condition PodsReady.

    Kueue sets that condition only while waitForPodsReady is on. When it starts with that newly on, one of its
    controllers evicts each Workload that is older than the timeout and lacks the condition, before another has set it.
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
