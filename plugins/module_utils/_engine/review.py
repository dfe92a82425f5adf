"""Ties a run to a plan that someone has reviewed, although the cluster and the inventory may have changed since."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .._inventory.problems import Failure, count, some
from .._kube.objects import dig, digest
from .changes import Stage

ARTIFACT = "kueue_plan"


def signed_changes(stages: Iterable[Stage]) -> list[str]:
    """Each change with a digest of what it writes, so that another quota for the same queue is another change."""
    return [
        f"{change.action} {change.ref} [{digest([change.after, change.write])}]"
        for stage in stages
        for change in stage.changes
    ]


def require_reviewed(changes: list[str], artifact: Any, host: str) -> None:
    """Fewer changes than were reviewed are fine: that is how an interrupted run is finished."""
    reviewed = dig(artifact, host, "changes")
    if not isinstance(reviewed, list):
        raise Failure(
            f"Nothing was changed. gpufleet_require_plan is set, but {ARTIFACT} holds no plan for {host}. "
            "Launch the workflow, whose first job makes one."
        )
    known = set(map(str, reviewed))
    if new := [change.rpartition(" [")[0] for change in changes if change not in known]:
        raise Failure(
            "Nothing was changed. The cluster or the inventory has changed since the plan was made. "
            f"{count(len(new), 'change')} would differ from it: {some(new, 20)}. Plan and approve again."
        )


def unapproved(victims: Iterable[str]) -> str:
    """For the last look before a write that a consent allows, but only for what the reviewed plan names."""
    return f"The approved plan does not name {some(victims, 20)}. Plan and approve again."
