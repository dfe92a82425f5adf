"""Ties a run to an approved plan: a digest of each change, and the error for jobs or nodes that it does not name."""

from __future__ import annotations

from collections.abc import Iterable

from .._inventory.wording import join_truncated
from .._kube.objects import digest
from .changes import Steps
from .encoding import encode


def changes_with_digests(stages: Iterable[Steps]) -> list[str]:
    """Return each change with a digest of what it writes, so that two quotas for one queue are different changes."""
    return [
        f"{change} [{digest([change.after, encode(change.write)])}]" for steps in stages for change in steps.changes
    ]


def unapproved_message(affected: Iterable[str]) -> str:
    """Return the error for jobs or nodes that a write would disturb and the approved plan does not name."""
    return f"The approved plan does not name {join_truncated(affected, 20)}. Plan and approve again."
