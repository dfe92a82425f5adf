"""site.yml takes a full cluster from the real controller of one Kueue release to that of another."""

import re
from pathlib import Path

from tests.support.cluster import started
from tests.support.contention import POOLS, admitted_gpus, evictions, finish, h100_nodes, settles_at, submit
from tools.sandbox import fleet, programs
from tools.sandbox.settings import DEFAULT_KUEUE, OLDER_KUEUE

VARIABLES = {
    "gpufleet_placement": "nodes",
    "gpufleet_fair_sharing": True,
    "gpufleet_pools": POOLS,
    "gpufleet_teams": [{"name": team, "quota": {"h100": 8}} for team in ("vision", "speech")],
}


def running_release(cluster):
    """The release that the running process was compiled from. Go records the paths of the source files."""
    program = Path(f"/proc/{cluster.box.status()['pids']['kueue']}/exe").read_bytes()
    return re.search(rb"sigs\.k8s\.io/kueue@(v[\d.]+)/cmd/kueue/main\.go", program)[1].decode()


def work(cluster, jobs):
    def state(job):
        workload = cluster.workload(job)
        pods = {pod["metadata"]["uid"]: (pod["spec"]["nodeName"], pod["status"]["phase"]) for pod in cluster.pods(job)}
        return workload["metadata"]["uid"], workload["status"].get("admission"), pods

    return [state(job) for job in jobs]


def test_an_upgrade_leaves_jobs_running_and_waiting(tmp_path_factory):
    upgraded = {**VARIABLES, "gpufleet_kueue_manifest": str(programs.kueue_release(DEFAULT_KUEUE).manifest)}
    programs.kueue_binary(DEFAULT_KUEUE)
    with started(tmp_path_factory, h100_nodes(2), whole_manifest=True, kueue_version=OLDER_KUEUE) as cluster:
        cluster.site(VARIABLES)
        running = [submit(cluster, "vision", "train", 8), submit(cluster, "speech", "train", 4, pods=2)]
        nodes = [cluster.wait_running(job) for job in running]
        waiting = [submit(cluster, "vision", "next", 8), submit(cluster, "speech", "next", 4, pods=2)]
        for job in waiting:
            cluster.wait_pending(job)
        before = work(cluster, running + waiting)
        assert running_release(cluster) == OLDER_KUEUE

        assert cluster.site(upgraded).changed
        assert running_release(cluster) == DEFAULT_KUEUE
        settles_at(cluster, {"vision": 8, "speech": 8})
        assert work(cluster, running + waiting) == before
        assert (admitted_gpus(cluster), evictions(cluster)) == (16, {})

        again = cluster.site(upgraded)
        assert (again.changed, again.writes) == (0, [])

        for ending, freed, successor in zip(running, nodes, waiting, strict=True):
            finish(cluster, ending)
            assert cluster.wait_running(successor) == freed
        assert evictions(cluster) == {}


def test_a_queue_too_large_for_the_older_releases_status_is_not_awaited(tmp_path_factory):
    nodes = [fleet.node(f"node-{number}", {"kind": f"k{number}"}, {"cpu": 4}) for number in range(17)]
    pools = [{"name": f"k{number}", "selector": {"kind": f"k{number}"}} for number in range(17)]
    with started(tmp_path_factory, nodes, kueue_version=OLDER_KUEUE) as cluster:
        assert "will show no state" in " ".join(cluster.converge({"gpufleet_pools": pools}).warnings)
