"""The steps that warn and stop idle jobs, and record the stops."""

from __future__ import annotations

import time
from dataclasses import dataclass
from datetime import UTC, datetime

from ..._engine.execute import Execution, Step
from ..._kube.client import ApiError
from ..._kube.events import send_warning
from ..._kube.kinds import KNOWN_KINDS
from ..._kube.names import IDLE_ANNOTATION, SCHEDULE_NAME
from ..._model.idle_stops import STOPPED, STOPS, recorded_stops, updated


@dataclass(frozen=True)
class MarkIdleJob(Step):
    """Warns the owner, or deactivates the Workload. Without a state, it takes an earlier mark away."""

    path: str
    uid: str
    state: str = ""
    max_idle: str = ""

    def run(self, execution: Execution) -> None:
        client, stops = execution.client, self.state == STOPPED
        if not (workload := client.get(self.path)) or workload["metadata"]["uid"] != self.uid:
            return
        if self.state:
            # The event comes first, so that no job is stopped whose owner has had none.
            owner = next(iter(workload["metadata"].get("ownerReferences") or ()), {**workload, **workload["metadata"]})
            about = {key: owner[key] for key in ("apiVersion", "kind", "name", "uid")}
            fate = "so it is stopped. `kubectl gpufleet why` says how to start it again."
            fate = fate if stops else "so the next run of gpufleet stops it, unless it uses them."
            message = f"Its GPUs have been idle for {self.max_idle} and another job waits for them, {fate}"
            send_warning(client, {**about, "namespace": workload["metadata"]["namespace"]}, "IdleGPUs", message)
        detail = self.max_idle if stops else datetime.now(UTC).isoformat(timespec="seconds")
        mark = {IDLE_ANNOTATION: f"{self.state} {detail}" if self.state else None}
        patch = {"metadata": {"uid": self.uid, "annotations": mark}, **({"spec": {"active": False}} if stops else {})}
        try:
            client.patch(self.path, patch, SCHEDULE_NAME)
        except ApiError as error:
            if error.status not in (404, 409):
                raise


@dataclass(frozen=True)
class RecordStops(Step):
    # The team and the cards of each job that is stopped, by its Workload's uid.
    stopped: dict[str, tuple[str, float]]

    def run(self, execution: Execution) -> None:
        client, path = execution.client, KNOWN_KINDS[STOPS.kind].path(STOPS.namespace, STOPS.name)
        data = updated(recorded_stops(client.get(path)), self.stopped, int(time.time()))
        client.patch(path, {"data": data}, SCHEDULE_NAME)
