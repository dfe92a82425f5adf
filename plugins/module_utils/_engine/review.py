"""What ties a run to a reviewed plan: a digest of each change, and the refusal of victims that it does not name."""

from __future__ import annotations

from collections.abc import Iterable

from .._inventory.wording import join_truncated
from .._kube.objects import digest
from .changes import Steps
from .encoding import encode


def signed_changes(stages: Iterable[Steps]) -> list[str]:
    """Each change with a digest of what it writes, so that another quota for the same queue is another change."""
    return [
        f"{change} [{digest([change.after, encode(change.write)])}]" for steps in stages for change in steps.changes
    ]


def unapproved(victims: Iterable[str]) -> str:
    """For the last look before a write that a consent allows, but only for what the reviewed plan names."""
    return f"The approved plan does not name {join_truncated(victims, 20)}. Plan and approve again."
