"""Windows of maintenance. A queue admits nothing to a flavor while its quota of `pods` there is 0.

Kueue charges every job for its pods, and evicts nobody when a quota falls. A stopPolicy would close all of a queue's
pools, and jobs can tolerate a taint.
"""

from __future__ import annotations

from datetime import datetime, timedelta

from .._inventory.instants import format_instant
from .._inventory.settings import Reservation, Settings, TeamQueue
from .._kube.names import MAINTENANCE_ANNOTATION
from .._kube.objects import Obj, Objects, annotations_of, with_metadata

# A quota of pods that never runs out.
ENDLESS_PODS = 1_000_000


def closing_time(window: Reservation, queue: TeamQueue | None) -> datetime:
    """Return when a queue stops admitting to the window's pools: once its longest job would run into the window."""
    if queue and not queue.preemptible:
        # Its pods would count as borrowed, and Kueue could evict them for a queue that is still open.
        return window.start
    longest = (queue and queue.max_runtime) or window.lead_time
    return window.start - timedelta(seconds=min(longest, window.lead_time))


def closed_pools(settings: Settings, queue: TeamQueue | None) -> dict[str, datetime]:
    """Return the pools that are closed to a queue now, each with the end of its window."""
    now = settings.now
    windows = (each for each in settings.reservations if now and closing_time(each, queue) <= now < each.until)
    return {pool: each.until for each in sorted(windows, key=lambda each: each.until) for pool in each.maintenance}


def with_closed_flavors(queue: Obj, ends: dict[str, datetime]) -> Obj:
    text = ",".join(f"{flavor}={format_instant(end)}" for flavor, end in sorted(ends.items()))
    return with_metadata(queue, "annotations", {MAINTENANCE_ANNOTATION: text}) if ends else queue


def closed_flavors(queue: Obj | None) -> dict[str, str]:
    """Return the flavors that a ClusterQueue records as closed, each with the end of its window."""
    entries = (annotations_of(queue) if queue else {}).get(MAINTENANCE_ANNOTATION, "").split(",")
    return {flavor: end for flavor, _, end in (entry.partition("=") for entry in entries) if end}


def reopened(objects: Objects) -> Objects:
    """Return the objects with the quotas that they have outside maintenance. The records of closed flavors stay."""

    def of_flavor(flavor: Obj) -> Obj:
        endless = {"name": "pods", "nominalQuota": str(ENDLESS_PODS)}
        return {**flavor, "resources": [endless if each["name"] == "pods" else each for each in flavor["resources"]]}

    def of_queue(queue: Obj, closed: dict[str, str]) -> Obj:
        groups = [
            {**group, "flavors": [of_flavor(each) if each["name"] in closed else each for each in group["flavors"]]}
            for group in queue["spec"].get("resourceGroups") or []
        ]
        return {**queue, "spec": {**queue["spec"], "resourceGroups": groups}}

    queues = [of_queue(queue, closed) for queue in objects.of("ClusterQueue") if (closed := closed_flavors(queue))]
    return objects.changed(queues, []) if queues else objects
