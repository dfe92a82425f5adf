"""Limits a run to the changes of a reviewed plan, as the cluster or the inventory may have changed since."""

from __future__ import annotations

from typing import Any

from ..module_utils._inventory.wording import count, join_truncated
from ..module_utils._kube.failure import Failure
from ..module_utils._kube.objects import dig

ARTIFACT = "kueue_plan"


def require_reviewed(changes: list[str], artifact: Any, host: str) -> None:
    """Refuse changes that the reviewed plan lacks. Fewer are fine, so that an interrupted run can be finished."""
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
            f"{count(len(new), 'change')} would differ from it: {join_truncated(new, 20)}. Plan and approve again."
        )
