"""Checks that queues and flavors are empty before they go, and empties them where that is allowed."""

from __future__ import annotations

from datetime import UTC, datetime
from functools import partial
from typing import Any

from .._inventory.problems import Failure, some
from .._kube.client import ApiError, Client, concurrently
from .._kube.kinds import Kind
from .._model.workloads import Work
from .guards import Vacating, busy_message
from .read import read_work
from .review import unapproved


def require_idle(
    client: Client, kind: list[Any], vacating: dict[str, list[str]], known: list[str] | None = None
) -> None:
    """`known` are the jobs whose eviction someone has approved."""
    unknown = (item for item in read_work(client, Kind(*kind)) if item.job not in (known or ()))
    for holder, work in Vacating(**vacating).holding(unknown).items():
        cause = f"{holder} {busy_message(work)}" if known is None else unapproved(item.job for item in work)
        raise Failure(f"Work arrived during the run. {cause}")


def not_drained(client: Client, kind: list[Any], vacating: dict[str, list[str]]) -> str | None:
    workloads = Kind(*kind)
    held = Vacating(**vacating).holding(read_work(client, workloads))
    # Kueue evicts from a stopped queue by itself, but has no way to drain a flavor.
    on_flavors = [item for holder, work in held.items() if holder.startswith("ResourceFlavor") for item in work]
    concurrently(partial(_evict, client, workloads), [item for item in on_flavors if not item.evicted])
    return some(item.job for work in held.values() for item in work if item.cluster_queue) or None


def _evict(client: Client, workloads: Kind, work: Work) -> None:
    """Mark it as Kueue marks a preempted workload: its job is suspended and queued again."""
    condition = {
        "type": "Evicted",
        "status": "True",
        "reason": "Preempted",
        "message": "Evicted by gpufleet.kueue, because its flavor is being removed or replaced",
        "lastTransitionTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
    }
    metadata = {"name": work.name, "namespace": work.namespace, "resourceVersion": work.resource_version}
    body = {"apiVersion": workloads.api_version, "kind": "Workload", "metadata": metadata}
    try:
        client.apply(
            f"{workloads.path(work.namespace, work.name)}/status", {**body, "status": {"conditions": [condition]}}
        )
    except ApiError as error:
        # It has ended or changed, and the next look decides again.
        if error.status not in (404, 409):
            raise
