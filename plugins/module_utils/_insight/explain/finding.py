"""Why one job waits."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from ..._inventory.wording import join_truncated
from ..._model.restriction import Restriction

# Kueue and the controllers of jobs batch their work by the second.
_SECONDS_TO_ACT = 5

# Each cause and its title. Those that need someone to act come first, and are shown first.
CAUSES = {
    "kueue_down": "Kueue is down",
    "kai_down": "KAI is down",
    "autoscaler_stuck": "its pool cannot grow",
    "no_kueue": "Kueue is not installed",
    "queue_inactive": "its queue is inactive",
    "queue_missing": "its queue is missing",
    "budget": "its team's budget is spent",
    "queue_held": "its queue is held",
    "namespace_excluded": "its queue excludes its namespace",
    "no_shard": "no shard of KAI sees it",
    "unmanaged_namespace": "Kueue does not manage its namespace",
    "unmanaged_kind": "Kueue does not manage its kind",
    "no_queue_label": "it names no queue",
    "resource_not_covered": "a resource is not covered",
    "no_flavor": "every flavor is ruled out",
    "never_fits": "it can never fit",
    "claim": "Kueue cannot count its resource claim",
    "invalid_request": "Kueue refuses its requests",
    "pods_refused": "its pods are refused",
    "missing_priority_class": "its priority class is missing",
    "incomplete_group": "its group lacks pods",
    "terminating": "a finalizer keeps it",
    "time_limit": "it has reached its time limit",
    "idle": "it was stopped for leaving its GPUs idle",
    "deactivated": "it is deactivated",
    "missing_object": "its pods need an object that is missing",
    "unlabelled_node": "a new node is not in its pool yet",
    "node_down": "a node that it needs is out of service",
    "pods_unplaced": "its pods cannot be placed",
    "pods_not_starting": "its pods do not start",
    "rollout": "its rollout has stalled",
    "overtaken": "smaller jobs keep overtaking it",
    "topology": "no set of nodes has room",
    "workers": "no worker has admitted it",
    "admission_check": "an admission check is pending",
    "node_launching": "it waits for a new node",
    "evicted": "it was evicted",
    "maintenance": "its pool is closed for maintenance",
    "fair_share": "it gave way for a fair share",
    "quota": "it waits for quota",
    "behind_others": "it is behind others",
    "undecided": "Kueue has not admitted it yet",
    "running": "it is not waiting",
    "finished": "it has finished",
}
# The causes that end when other jobs make room.
LACK_OF_ROOM = ("quota", "fair_share", "overtaken", "topology")
NOT_WAITING = ("running", "finished")


@dataclass
class Finding:
    cause: str
    reason: str
    advice: str = ""
    details: list[str] = field(default_factory=list)
    # Details that need a pass over every node, so they are computed only for the jobs that are shown.
    more: Callable[[], list[str]] = list
    # What the advice says, for a shell. They are never wrapped, so that they can be copied.
    commands: list[str] = field(default_factory=list)


def kueue_down() -> Finding:
    return Finding(
        "kueue_down",
        "Kueue's controller has no pod that is ready, and nothing is admitted without it.",
        "An administrator should look at the controller's pods and logs. The job goes on by itself afterwards.",
    )


def undecided(reason: str, since: str, now: datetime, advice: str = "") -> Finding:
    """Return the finding for a job that nothing stands in the way of. `since` is when Kueue last had cause to act."""
    if (now - datetime.fromisoformat(since)).total_seconds() < _SECONDS_TO_ACT:
        return Finding("undecided", f"{reason} It is new to the queue.", "Ask again in a moment.")
    lasting = "If it does not start within seconds, an administrator should see whether Kueue runs, and read its logs."
    return Finding("undecided", reason, f"{advice} {lasting}".strip())


def spent_budget(restriction: Restriction) -> Finding:
    effect = "start no more jobs" if restriction.when_spent == "hold" else "not borrow there, as this job would have to"
    return Finding(
        "budget",
        f"Its team has spent its budget of GPU-hours in {join_truncated(restriction.gpu_hours)}, and may {effect}.",
        f"That ends with the first run after {restriction.until}, or when the budget is raised.",
    )
