"""The ConfigMap in which scheduled runs record their outcome, and what it tells."""

from __future__ import annotations

from datetime import datetime

from .._inventory.durations import format_duration, seconds_in
from .._inventory.instants import format_instant
from .._kube.kubectl import kubectl
from .._kube.names import SCHEDULE_NAME, SYSTEM_NAMESPACE
from .._kube.objects import Obj, Ref, new_object

SCHEDULE_RECORD = Ref("ConfigMap", SYSTEM_NAMESPACE, SCHEDULE_NAME)
SUCCEEDED, FAILED = "succeeded", "failed"
OVERDUE_INTERVALS = 3
EVENTS = kubectl(SYSTEM_NAMESPACE, "get", "events")


def schedule_record(every: int) -> Obj:
    return new_object("ConfigMap", SCHEDULE_NAME, SYSTEM_NAMESPACE, data={"every": format_duration(every)})


def schedule_trouble(record: Obj | None, now: datetime) -> list[str]:
    """Return a line if the last scheduled run has failed, or none has succeeded for three intervals."""
    if not record:
        return []
    data = record.get("data") or {}
    since = datetime.fromisoformat(data.get(SUCCEEDED) or record["metadata"]["creationTimestamp"])
    failed = f"The last scheduled run failed, at {data[FAILED]}. " if data.get(FAILED) else ""
    if not failed and (now - since).total_seconds() <= OVERDUE_INTERVALS * seconds_in(data.get("every")):
        return []
    return [
        f"{failed}No scheduled run has succeeded since {format_instant(since)}, so reservations, budgets and quotas "
        f"may be out of date. For the cause: {EVENTS}"
    ]
