"""Pieces of PromQL, and the metrics of Kueue that they read."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping

USAGE = "kueue_cluster_queue_resource_usage"
RESERVATION = "kueue_cluster_queue_resource_reservation"
QUOTA = "kueue_cluster_queue_nominal_quota"
LOCAL_USAGE = "kueue_local_queue_resource_usage"
STATUS = "kueue_cluster_queue_status"
PENDING = "kueue_pending_workloads"
ADMITTED = "kueue_admitted_workloads_total"
EVICTED = "kueue_evicted_workloads_total"
FIRST_EVICTED = "kueue_evicted_workloads_once_total"
WAIT = "kueue_admission_wait_time_seconds"
# Aggregating by these with `max` drops the cohort, which changes when a team moves, and merges Kueue's replicas.
QUOTA_LABELS = "cluster_queue, flavor, resource"


def matcher(label: str, operator: str, value: str) -> str:
    """The value is quoted as a JSON string, so it cannot become syntax."""
    return f"{label}{operator}{json.dumps(value, ensure_ascii=False)}"


def selector(metric: str, labels: Mapping[str, str], *matchers: str) -> str:
    return metric + "{" + ",".join([*(matcher(key, "=", value) for key, value in labels.items()), *matchers]) + "}"


def of_leader(metric: str, labels: Mapping[str, str], *matchers: str) -> str:
    """Select one of Kueue's metrics, without the replicas that only stand by."""
    return selector(metric, labels, *matchers, 'replica_role!="follower"')


def any_of(names: Iterable[str]) -> str:
    """Return a regular expression for names of Kubernetes objects or resources, in which only dots are special."""
    return f"({'|'.join(sorted({name.replace('.', '[.]') for name in names}))})"


def queues_of(teams: Iterable[str]) -> str:
    """Match the teams' ClusterQueues. Their further ones have a dot after the team's name."""
    return matcher("cluster_queue", "=~", f"{any_of(teams)}([.].+)?")
