"""What a member waits for `kubectl gpufleet queue`, in a namespace with many jobs."""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tools.bench.ways import Measure, measure
from tools.driver.cluster import Cluster
from tools.driver.jobs import GPU, job
from tools.driver.plugin import MODULE
from tools.sandbox import fleet, programs, wait_for

TEAM = "vision"
NODES = 12


def fill(cluster: Cluster, jobs: int) -> None:
    """Make a team on 96 GPUs, and submit real Jobs, most of which wait."""
    cluster.box.add_nodes(fleet.h100(f"h100-{number}") for number in range(NODES))
    cluster.converge({"gpufleet_teams": [{"name": TEAM, "members": {"groups": [TEAM]}}]})
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(cluster.submit, (job(f"job-{n}", TEAM, TEAM, {GPU: 2 ** (n % 4)}) for n in range(jobs))))

    def queued() -> bool:
        status = (cluster.get("LocalQueue", TEAM, TEAM) or {}).get("status", {})
        return bool(status.get("pendingWorkloads", 0) + status.get("reservingWorkloads", 0) == jobs)

    wait_for("Kueue to queue every job", queued, 600)


def commands(cluster: Cluster) -> dict[str, Callable[[], Measure]]:
    as_member = ("--kubeconfig", cluster.box.kubeconfig_for("ada", [TEAM]), "--namespace", TEAM)
    kubectl = (programs.binary("kubectl"), "get", "workloads", "-o", "json")
    return {
        "gpufleet queue": partial(measure, cluster, sys.executable, "-m", MODULE, "queue", *as_member),
        "kubectl get": partial(measure, cluster, *kubectl, *as_member, discard_output=True),
    }
