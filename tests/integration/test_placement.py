"""`gpufleet_placement: nodes`, with jobs that compete for three nodes of 8 GPUs."""

import time

import pytest

from tests.support.cluster import started
from tests.support.contention import POOLS, evictions, finish, h100_nodes, submit
from tools.driver.jobs import GPU, job
from tools.sandbox import kubelet, wait_for

BY_QUOTA = {"gpufleet_placement": "quota", "gpufleet_pools": POOLS, "gpufleet_teams": ["vision", "speech"]}
START_SECONDS = 15
ON_NODES = {**BY_QUOTA, "gpufleet_placement": None, "gpufleet_start_timeout": f"{START_SECONDS}s"}
BURST = {
    "name": "burst",
    "autoscale": {"provider": "external", "max_nodes": 2, "node": {GPU: 8, "cpu": 64, "memory": "512Gi"}},
}


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    with started(tmp_path_factory, h100_nodes(3)) as cluster:
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    shared_cluster.converge(ON_NODES)
    yield shared_cluster
    shared_cluster.clear_jobs()


def test_small_jobs_are_packed_and_a_job_waits_until_all_its_pods_fit(cluster):
    small = [submit(cluster, "vision", f"small-{number}", 1) for number in range(4)]
    assert len({node for each in small for node in cluster.wait_running(each)}) == 1
    others = [submit(cluster, "speech", f"five-{number}", 5) for number in range(2)]
    assert len({node for each in (*small, *others) for node in cluster.wait_running(each)}) == 3

    # 10 GPUs are free, 4 on one node and 3 on each of the others.
    large = submit(cluster, "vision", "large", 4, pods=2)
    assert "topology" in cluster.wait_pending(large)
    assert cluster.pods(large) == []
    finish(cluster, others[0])
    cluster.wait_running(large)


def test_a_job_that_runs_only_in_part_gives_its_gpus_back(cluster):
    stuck = submit(cluster, "vision", "stuck", 4, pods=2)
    cluster.wait_running(stuck)
    kubelet.report_running(cluster.api, cluster.pods(stuck)[0], ready=False)
    whole = submit(cluster, "speech", "whole", 8, pods=3)
    cluster.wait_pending(whole)

    cluster.wait_running(whole)
    status = cluster.workload(stuck)["status"]
    assert [each["reason"] for each in status["schedulingStats"]["evictions"]] == ["PodsReadyTimeout"]
    assert cluster.workload(stuck)["spec"]["active"] is True


def test_an_autoscaled_pool_gets_its_own_queue_and_disturbs_no_other_flavor(cluster):
    running = submit(cluster, "vision", "running", 8)
    cluster.wait_running(running)
    with_burst = {**ON_NODES, "gpufleet_pools": [*POOLS, BURST]}
    outcome = cluster.converge(with_burst)
    assert [change for change in outcome.changes if "ResourceFlavor" in change] == ["create ResourceFlavor burst"]
    cluster.assert_converged(with_burst)

    # The pool has no node, so only pods that Kueue lets through unplaced can make it grow.
    grows = cluster.submit(job("grows", "vision", "vision.autoscaled", {GPU: 8}))
    wait_for("a pod for the autoscaler", lambda: cluster.pods(grows))
    assert (cluster.flavor(grows), cluster.pods(grows)[0]["spec"].get("schedulingGates")) == ("burst", None)
    placed = submit(cluster, "speech", "placed", 8)
    cluster.wait_running(placed)
    assert "topologyAssignment" in cluster.workload(placed)["status"]["admission"]["podSetAssignments"][0]
    assert cluster.workload(running)["status"].get("schedulingStats") is None


def test_turning_it_on_evicts_nothing_and_counts_the_running_jobs(tmp_path_factory):
    with started(tmp_path_factory, h100_nodes(3)) as cluster:
        cluster.converge(BY_QUOTA)
        jobs = [submit(cluster, team, f"five-{n}", 5) for n, team in enumerate(("vision", "speech", "speech"))]
        for each in jobs:
            cluster.wait_running(each)
        pods = {pod["metadata"]["uid"] for pod in cluster.list("Pod")}
        # Kueue would evict a job that is older than the limit on starting.
        time.sleep(5)

        warnings = " ".join(cluster.converge({**ON_NODES, "gpufleet_start_timeout": "5s"}).warnings)
        assert "is one-way" in warnings
        assert "Their queues have 3 running jobs" in warnings
        # There is quota for it, but each node has only 3 GPUs left.
        assert "topology" in cluster.wait_pending(submit(cluster, "vision", "four", 4))
        assert ({pod["metadata"]["uid"] for pod in cluster.list("Pod")}, evictions(cluster)) == (pods, {})
        assert "add `replace`" in cluster.refusal(BY_QUOTA)
