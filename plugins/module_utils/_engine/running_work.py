"""Finds the running work of one kind, whether or not Kueue has admitted it."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from .._inventory.problems import Problems
from .._kube.client import ApiError, Client
from .._kube.kinds import KindInfo
from .._kube.names import QUEUE_LABEL
from .._kube.objects import Obj, Ref, condition, dig, labels_of
from .._model.job_kinds import JOB_KINDS, JobKind

_ENDED = ("Complete", "Completed", "Succeeded", "Failed")


class Running(NamedTuple):
    ref: Ref
    labelled: bool


def read_running(client: Client, queued: Collection[str], problems: Problems, kind: JobKind) -> list[Running]:
    """List it without the parts of jobs whose framework is among `queued`, as Kueue goes by the outermost job."""
    queued_owners = {each.kind for each in JOB_KINDS.values() if each.framework in queued}

    def keep(obj: Obj) -> Running | None:
        if kind.queueing == "gate":
            runs = bool(dig(obj, "status", "readyReplicas"))
        else:
            ended = any(condition(obj, name).get("status") == "True" for name in _ENDED)
            runs = not (kind.is_suspended(obj) or ended or dig(obj, "status", "jobDeploymentStatus") in _ENDED)
        is_child = any(owner["kind"] in queued_owners for owner in obj["metadata"].get("ownerReferences") or [])
        return Running(Ref.of(obj), bool(labels_of(obj).get(QUEUE_LABEL))) if runs and not is_child else None

    try:
        listed = client.list_as(KindInfo(kind.kind, kind.api_version, kind.plural, True), keep)
    except ApiError as error:
        # Several kinds share a group, and each has its own CRD.
        if error.status not in (403, 404):
            raise
        if error.status == 403:
            problems.warn(f"This account may not list {kind.plural}. Kueue may stop those outside a queue.")
        return []
    return list(filter(None, listed))
