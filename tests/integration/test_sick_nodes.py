"""Cards fail, nodes die and nodes are drained, under running jobs."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.admission import create, service
from tests.support.cluster import started
from tests.support.contention import POOLS, evictions, finish, h100_nodes, submit
from tests.support.insight import follow, report, why
from tools.driver.cluster import held_gpus
from tools.driver.jobs import GPU
from tools.sandbox import fleet, kubelet, wait_for

pytestmark = pytest.mark.extended

TEAMS = [{"name": "vision", "quota": {"h100": 24}}, {"name": "speech", "quota": {"h100": 8}}]
BY_QUOTA = {
    "gpufleet_placement": "quota",
    "gpufleet_pools": POOLS,
    "gpufleet_teams": TEAMS,
    "gpufleet_start_timeout": "12s",
}
SHORT_PAUSE = {"waitForPodsReady": {"requeuingStrategy": {"backoffBaseSeconds": 2}}}
ON_NODES = {**BY_QUOTA, "gpufleet_placement": None, "gpufleet_kueue_config": SHORT_PAUSE}
NODES = [node["metadata"]["name"] for node in h100_nodes(4)]


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    with started(tmp_path_factory, h100_nodes(4)) as cluster:
        cluster.converge(ON_NODES)
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    yield shared_cluster
    shared_cluster.clear_jobs()
    for name in NODES:
        shared_cluster.box.set_node_status(name, allocatable={GPU: 8})
        shared_cluster.patch("Node", name, {"spec": {"unschedulable": None}})
    wait_for("the taints to go", lambda: not any(taints(shared_cluster, name) for name in NODES))
    shared_cluster.converge(ON_NODES)


def taints(cluster, node):
    keys = (f"{each['key']}:{each['effect']}" for each in cluster.get("Node", node)["spec"].get("taints", []))
    return sorted(key.removeprefix("node.kubernetes.io/") for key in keys if key.startswith("node.kubernetes.io/"))


def later(variables, hours=2):
    return {**variables, "gpufleet_now": f"{datetime.now(UTC) + timedelta(hours=hours):%Y-%m-%dT%H:%MZ}"}


def quotas(cluster):
    return [int(cluster.quota(team["name"], "h100", GPU)) for team in TEAMS]


def fail_a_card(cluster, running):
    [node] = cluster.wait_running(running)
    wait_for("Kueue to see it start", lambda: "All pods reached readiness" in str(cluster.workload(running)))
    cluster.box.set_node_status(node, allocatable={GPU: 7})
    cluster.box.complete_pod("vision", cluster.pods(running)[0]["metadata"]["name"], exit_code=1)
    return node


def test_a_job_whose_card_fails_goes_back_to_the_queue_by_itself(cluster):
    whole = submit(cluster, "vision", "whole", 8)
    sick = fail_a_card(cluster, whole)
    wait_for("its eviction", lambda: evictions(cluster), 30)
    assert cluster.wait_running(whole) != [sick]


def test_the_recipe_for_a_failed_card(cluster):
    whole = submit(cluster, "vision", "whole", 8)
    sick = fail_a_card(cluster, whole)
    found = why(cluster, whole, "pods_unplaced", f"pinned it to {sick} (7 of 8 {GPU} work)")
    assert f"Node {sick}: 7 of 8 {GPU} work. On it: Job vision/whole." in report(cluster)["report"]["notes"]
    follow(cluster, None, found)
    assert cluster.wait_running(whole) != [sick]
    assert "PodsReadyTimeout" not in str(cluster.workload(whole))

    cluster.converge(ON_NODES)
    assert quotas(cluster) == [23, 8]


def test_a_service_that_is_briefly_not_ready_stays(cluster):
    create(cluster.api, service("Deployment", "model", "vision", "vision"))
    wait_for("its pod", lambda: held_gpus(cluster) == {"vision": 1})
    [pod] = cluster.list("Pod", "vision")
    for ready, seconds in ((False, 4), (True, 11)):
        kubelet.report_running(cluster.api, cluster.get("Pod", pod["metadata"]["name"], "vision"), ready)
        wait_for("Kueue to notice", lambda ready=ready: ("WaitForRecovery" in str(cluster.list("Workload"))) != ready)
        time.sleep(seconds)
    assert [each["metadata"]["uid"] for each in cluster.list("Pod", "vision")] == [pod["metadata"]["uid"]]
    cluster.delete("Deployment", "model", "vision")


def test_quota_follows_the_gpus_that_work_but_not_a_reboot(cluster):
    cluster.box.set_node_status("h100-1", ready=False, allocatable={GPU: 0})
    cluster.box.kubectl("cordon", "h100-2")
    wait_for("Kubernetes' taints", lambda: taints(cluster, "h100-1") == ["not-ready:NoExecute", "not-ready:NoSchedule"])
    wait_for("the cordon's taint", lambda: taints(cluster, "h100-2") == ["unschedulable:NoSchedule"])
    cluster.assert_converged(ON_NODES)

    # Half of the pool is out, and its quotas are fixed. That needs no setting and no consent.
    warnings = " ".join(cluster.converge(later(ON_NODES)).warnings)
    assert f"h100-1 (not Ready, 0 of 8 {GPU} work), h100-2 (cordoned)" in warnings
    assert quotas(cluster) == [12, 4]
    cluster.assert_converged(later(ON_NODES))
    typo = {**later(ON_NODES), "gpufleet_teams": [{**TEAMS[0], "quota": {"h100": 240}}, TEAMS[1]]}
    assert "add `overcommit`" in cluster.refusal(typo)


def test_a_node_whose_devices_all_fail_is_left_out_an_hour_after_a_run_saw_that(cluster):
    since = {"type": "Ready", "status": "True", "lastTransitionTime": "2026-01-01T00:00:00Z"}
    cluster.api.patch("/api/v1/nodes/h100-1/status", {"status": {"allocatable": {GPU: "0"}, "conditions": [since]}})
    assert cluster.converge(ON_NODES).changes == ["update Node h100-1"]
    cluster.assert_converged(ON_NODES)
    cluster.converge(later(ON_NODES))
    assert quotas(cluster) == [18, 6]


def test_the_recipe_for_draining_a_node(cluster):
    short, long = (submit(cluster, "vision", name, gpus) for name, gpus in (("short", 5), ("long", 3)))
    [node] = {*cluster.wait_running(short), *cluster.wait_running(long)}
    cluster.wait_running(submit(cluster, "speech", "elsewhere", 8))
    others = {"matchLabels": {"kubernetes.io/hostname": node}}
    warnings = cluster.converge({**ON_NODES, "gpufleet_exclude_nodes": others}, check=True).warnings
    assert "under 2 admitted jobs (Job vision/long, Job vision/short)" in " ".join(warnings)

    cluster.box.kubectl("cordon", node)
    assert f"Node {node}: cordoned. On it: Job vision/long, Job vision/short." in report(cluster)["report"]["notes"]
    finish(cluster, short)
    cluster.converge(later(ON_NODES))
    # The 3 GPUs that a job still holds there are still owed to someone.
    assert (sum(quotas(cluster)), evictions(cluster)) == (27, {})

    cluster.box.kubectl("drain", node, "--ignore-daemonsets", "--delete-emptydir-data")
    assert cluster.wait_running(long) != [node]
    cluster.converge(later(ON_NODES))
    assert quotas(cluster) == [18, 6]
    cluster.box.kubectl("uncordon", node)
    cluster.converge(ON_NODES)
    assert quotas(cluster) == [24, 8]


def test_under_quota_a_job_without_a_node_gives_its_gpus_back_and_a_deleted_node_needs_no_setting(tmp_path_factory):
    with started(tmp_path_factory, h100_nodes(4)) as cluster:
        cluster.converge(BY_QUOTA)
        cluster.box.kubectl("cordon", "h100-1", "h100-2")
        stranded = submit(cluster, "vision", "stranded", 8, pods=3)
        wait_for("two of its pods", lambda: held_gpus(cluster) == {"vision": 16})
        wait_for("its eviction", lambda: "PodsReadyTimeout" in str(cluster.workload(stranded)))
        cluster.wait_running(submit(cluster, "speech", "next", 8))

        cluster.delete("Node", "h100-1")
        cluster.converge(BY_QUOTA)
        assert quotas(cluster) == [18, 6]
        cluster.assert_converged(BY_QUOTA)
        assert "add `overcommit`" in cluster.refusal({**BY_QUOTA, "gpufleet_when_short": "refuse"})
        cluster.box.add_nodes([fleet.h100("h100-5")])
        cluster.converge(BY_QUOTA)
        assert quotas(cluster) == [24, 8]
