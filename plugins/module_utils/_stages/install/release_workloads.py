"""The steps of an uninstall that are neither a planned write nor a wait."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from ..._engine.execute import run_steps
from ..._engine.waits import wait
from ..._inventory.problems import Problems, some
from ..._kube.client import ApiError, Client, concurrently
from ..._kube.kinds import Kind
from ..._kube.objects import Obj, Ref, dig
from .removal import KUEUE_FINALIZER

# The controller makes a Workload again until it has seen that the namespace left its scope.
_ROUNDS = 3


def run_uninstall(client: Client, steps: Iterable[dict[str, Any]], timeout: float, problems: Problems) -> None:
    for step in steps:
        if step.get("task") == "stop_queues":
            stop = {"spec": {"stopPolicy": "HoldAndDrain"}}
            concurrently(partial(_unless_gone, partial(client.patch, patch=stop)), step["arguments"]["paths"])
        elif step.get("task") == "release_workloads":
            _release_workloads(client, Kind(*step["arguments"]["kind"]), timeout, problems)
        else:
            run_steps(client, [step], timeout)


def _release_workloads(client: Client, kind: Kind, timeout: float, problems: Problems) -> None:
    """Have Kueue take its finalizer off the Workloads of suspended jobs, which would else block their namespaces."""

    def delete(obj: Obj) -> None:
        path = kind.path(obj["metadata"]["namespace"], obj["metadata"]["name"])
        # Kueue lets go of a deleted Workload that has no owner, whether or not it still manages the namespace.
        _unless_gone(partial(client.patch, patch={"metadata": {"ownerReferences": None}}), path)
        client.delete(path, obj["metadata"]["uid"])

    held = _held(client, kind)
    for _ in range(_ROUNDS):
        if not held:
            return
        concurrently(delete, held)
        arguments = {"kind": list(kind), "names": [list(Ref.of(obj)[1:]) for obj in held]}
        wait(client, {"wait": "gone", "what": "Kueue to release its Workloads", "arguments": arguments}, timeout)
        held = _held(client, kind)
    if held:
        problems.warn(
            f"Kueue kept {some(str(Ref.of(obj)) for obj in held)}. Unless the CRDs go too, their finalizer blocks the "
            "deletion of their namespaces until Kueue is installed again."
        )


def _held(client: Client, kind: Kind) -> list[Obj]:
    """An admitted Workload is never deleted: that would stop its job."""

    def brief(obj: Obj) -> Obj | None:
        waiting = KUEUE_FINALIZER in (obj["metadata"].get("finalizers") or []) and not dig(obj, "status", "admission")
        metadata = {key: obj["metadata"][key] for key in ("namespace", "name", "uid")}
        return {"kind": kind.name, "metadata": metadata} if waiting else None

    return [obj for obj in client.list_as(kind, brief) if obj]


def _unless_gone(write: Callable[[str], Obj], path: str) -> None:
    try:
        write(path)
    except ApiError as error:
        if error.status != 404:
            raise
