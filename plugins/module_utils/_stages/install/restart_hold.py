"""The steps that keep Kueue from admitting while it restarts.

A starting controller schedules before it has loaded every ClusterQueue, and takes what the others borrow for free.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from ..._engine.execute import Execution, Step, Wait, Writes
from ..._engine.writes import Patch
from ..._inventory.wording import join_truncated
from ..._kube.client import ApiError, Client, concurrently
from ..._kube.failure import Failure
from ..._kube.kinds import KindInfo
from ..._kube.names import FIELD_MANAGER, RESTART_DUE_ANNOTATION, RESTART_HOLD_ANNOTATION
from ..._kube.objects import is_terminating, new_object
from ..._kube.readiness import not_active
from ..._model.scheduling.workload import Workload

# No team's name has a dot.
_PROBE = "gpufleet.restart"
_STILL_HELD = "The queues are held, and admit nothing until a run of site.yml gets past this."


def _set_hold(client: Client, kind: KindInfo, names: list[str], reason: str | None, retry: bool = True) -> None:
    # One write holds both, so a later run can tell this hold from someone's own.
    patch = {
        "metadata": {"annotations": {RESTART_HOLD_ANNOTATION: reason}},
        "spec": {"stopPolicy": "Hold" if reason else None},
    }

    def send(name: str) -> None:
        try:
            query = {"fieldManager": FIELD_MANAGER}
            client.request("PATCH", kind.path("", name), query, patch, "application/merge-patch+json", retry)
        except ApiError as error:
            if error.status != 404:
                raise

    concurrently(send, names)


def _remove_probe(client: Client, kind: KindInfo) -> bool:
    """Delete the probe, and tell whether it is gone."""
    if (probe := client.get(kind.path("", _PROBE))) and not is_terminating(probe):
        client.delete(kind.path("", _PROBE), probe["metadata"]["uid"])
        probe = client.get(kind.path("", _PROBE))
    return not probe


@dataclass(frozen=True)
class HoldQueues(Step):
    cluster_queues: KindInfo
    names: list[str]
    # The annotation's value.
    reason: str = "true"

    def run(self, execution: Execution) -> None:
        _set_hold(execution.client, self.cluster_queues, self.names, self.reason)


@dataclass(frozen=True)
class EndOfReshaping(Step):
    """A run that fails before this step leaves the queues held, as Kueue would evict for a tree that is half moved."""

    def run(self, execution: Execution) -> None:
        pass

    def clean_up(self, execution: Execution) -> str:
        return _STILL_HELD


@dataclass(frozen=True)
class WaitForPriorities(Wait):
    workloads: KindInfo
    # By WorkloadPriorityClass.
    values: dict[str, int]

    def missing(self, client: Client) -> str | None:
        # A manager writes its own priority back to its copies.
        own = (w for w in client.list_as(self.workloads, Workload.from_object) if not (w.finished.holds or w.is_copy))
        behind = (w for w in own if self.values.get(w.priority_class, w.priority) != w.priority)
        return join_truncated((str(each.job) for each in behind), 3) or None

    def advice(self) -> str:
        return "Check that Kueue's controller is running"


@dataclass(frozen=True)
class RestartKueue(Step):
    """Restarts the controller as `kubectl rollout restart` does. The same write clears the mark that it is due."""

    path: str

    def run(self, execution: Execution) -> None:
        template = {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": datetime.now(UTC).isoformat()}}}
        patch = {"metadata": {"annotations": {RESTART_DUE_ANNOTATION: None}}, "spec": {"template": template}}
        execution.client.patch(self.path, patch)


@dataclass(frozen=True)
class WaitUntilQueuesLoaded(Wait):
    """Makes an empty ClusterQueue. Kueue takes queues in order, so once that is Active it has loaded all the others."""

    cluster_queues: KindInfo

    def missing(self, client: Client) -> str | None:
        kind = self.cluster_queues
        return not_active(client.apply(kind.path("", _PROBE), new_object(kind, _PROBE, spec={"namespaceSelector": {}})))

    def advice(self) -> str:
        return "Check that Kueue's controller is running"


@dataclass(frozen=True)
class RemoveProbe(Wait):
    cluster_queues: KindInfo

    def missing(self, client: Client) -> str | None:
        return None if _remove_probe(client, self.cluster_queues) else f"ClusterQueue {_PROBE} is still there"


@dataclass(frozen=True)
class ReleaseQueues(Step):
    cluster_queues: KindInfo
    names: list[str]
    # The queues that the inventory itself stops. They only lose the mark of this hold.
    stopped: list[str]
    # Set if a later stage releases them.
    only_on_failure: bool = False

    def run(self, execution: Execution) -> None:
        if self.only_on_failure:
            return
        _set_hold(execution.client, self.cluster_queues, self.names, None)
        paths = (self.cluster_queues.path("", name) for name in self.stopped)
        Writes([Patch(path, annotations={RESTART_HOLD_ANNOTATION: None}) for path in paths]).run(execution)

    def clean_up(self, execution: Execution) -> str:
        # If the new controller does not start, the old one still runs and can go on admitting.
        with suppress(Failure):
            _set_hold(execution.client, self.cluster_queues, self.names, None, retry=False)
            _remove_probe(execution.client, self.cluster_queues)
            return ""
        return _STILL_HELD
