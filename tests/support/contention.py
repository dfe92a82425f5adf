"""What the tests of a full cluster share."""

import time

from tools.driver.cluster import held_gpus
from tools.driver.jobs import GPU, job
from tools.sandbox import fleet, wait_for

POOLS = [{"name": "h100", "selector": {"nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3"}}]


def h100_nodes(count):
    return [fleet.h100(f"h100-{number}") for number in range(1, count + 1)]


def submit(cluster, team, name, gpus, pods=1, **resources):
    return cluster.submit(job(name, team, team, {GPU: gpus, **resources}, pods))


def flood(cluster, team, count, gpus=1, prefix="small", **resources):
    return [submit(cluster, team, f"{prefix}-{number}", gpus, **resources) for number in range(count)]


def finish(cluster, submitted):
    for pod in cluster.pods(submitted):
        cluster.box.complete_pod(pod["metadata"]["namespace"], pod["metadata"]["name"])


def admitted_gpus(cluster):
    """The GPUs that Kueue has handed out to unfinished jobs."""
    statuses = [workload.get("status", {}) for workload in cluster.list("Workload")]
    return sum(
        int(assignment["resourceUsage"].get(GPU, 0))
        for status in statuses
        if not any(each["type"] == "Finished" for each in status.get("conditions", []))
        for assignment in status.get("admission", {}).get("podSetAssignments", [])
    )


def evictions(cluster):
    """How often each job has been evicted, by namespace/name of its Workload."""
    return {
        "{namespace}/{name}".format(**workload["metadata"]): sum(item["count"] for item in listed)
        for workload in cluster.list("Workload")
        if (listed := workload.get("status", {}).get("schedulingStats", {}).get("evictions"))
    }


def settles_at(cluster, expected, quiet_seconds=4):
    """Wait until the teams hold these GPUs, and check that no job is evicted any more."""
    try:
        wait_for(f"the teams to hold {expected}", lambda: held_gpus(cluster) == expected, 120)
    finally:
        print(held_gpus(cluster))
    before = evictions(cluster)
    time.sleep(quiet_seconds)
    assert (held_gpus(cluster), evictions(cluster)) == (expected, before)
