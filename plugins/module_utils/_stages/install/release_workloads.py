"""The step of an uninstall that frees suspended jobs from Kueue."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from ..._engine.execute import Execution, Step
from ..._engine.waits import WaitUntilGone, names_of
from ..._inventory.wording import join_truncated
from ..._kube.client import ApiError, Client, concurrently
from ..._kube.kinds import KindInfo
from ..._kube.kueue_api import KUEUE_FINALIZER
from ..._kube.objects import Obj, Ref, dig

# The controller makes a Workload again until it has seen that the namespace left its scope.
_ROUNDS = 3


@dataclass(frozen=True)
class ReleaseWorkloads(Step):
    """Has Kueue take its finalizer off the Workloads of suspended jobs, which would else block their namespaces."""

    workloads: KindInfo

    def run(self, execution: Execution) -> None:
        held = _held(execution.client, self.workloads)
        for _ in range(_ROUNDS):
            if not held:
                return
            concurrently(partial(self._delete, execution.client), held)
            WaitUntilGone("Kueue to release its Workloads", self.workloads, names_of(map(Ref.of, held))).run(execution)
            held = _held(execution.client, self.workloads)
        if held:
            execution.problems.warn(
                f"Kueue kept {join_truncated(str(Ref.of(obj)) for obj in held)}. Unless the CRDs go too, their "
                "finalizer blocks the deletion of their namespaces until Kueue is installed again."
            )

    def _delete(self, client: Client, obj: Obj) -> None:
        path = self.workloads.path(obj["metadata"]["namespace"], obj["metadata"]["name"])
        try:
            # Kueue lets go of a deleted Workload that has no owner, whether or not it still manages the namespace.
            client.patch(path, {"metadata": {"ownerReferences": None}})
        except ApiError as error:
            if error.status != 404:
                raise
        client.delete(path, obj["metadata"]["uid"])


def _held(client: Client, kind: KindInfo) -> list[Obj]:
    """Return the pending Workloads with Kueue's finalizer. Deleting an admitted one would stop its job."""

    def brief(obj: Obj) -> Obj | None:
        waiting = KUEUE_FINALIZER in (obj["metadata"].get("finalizers") or []) and not dig(obj, "status", "admission")
        metadata = {key: obj["metadata"][key] for key in ("namespace", "name", "uid")}
        return {"kind": kind.name, "metadata": metadata} if waiting else None

    return [obj for obj in client.list_as(kind, brief) if obj]
