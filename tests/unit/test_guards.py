"""Guards that need a cluster's past: the record of pool sizes, and other people's cohorts."""

import json

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure
from ansible_collections.gpufleet.kueue.plugins.module_utils._run.pipeline import plan_removal

from tests.support.memory_cluster import KUEUE, MemoryCluster, made
from tools.sandbox import fleet

PRODUCT = {"nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3"}
BURST = {
    "name": "burst",
    "autoscale": {"provider": "external", "max_nodes": 3, "node": {"nvidia.com/gpu": 8, "cpu": 192, "memory": "2Ti"}},
}


def with_32_h100(folder, *more_pools):
    cluster = MemoryCluster(folder)
    cluster.api.add(map(fleet.h100, ("h100-3", "h100-4")))
    cluster.converge({"gpufleet_pools": [{"name": "h100", "selector": PRODUCT}, *more_pools]})
    return cluster


@pytest.mark.parametrize("labels", [{"gpufleet/autoscaler": "external"}, {}])
def test_autoscaled_nodes_do_not_hide_a_shrinking_pool(labels, tmp_path):
    cluster = with_32_h100(tmp_path, BURST)
    for number in (2, 3, 4):
        cluster.api.remove("Node", f"h100-{number}")
        launched = fleet.h100(f"burst-{number}")
        launched["metadata"]["labels"] |= {"gpufleet/pool": "burst", **labels}
        cluster.api.add([launched])
    pools = [{"name": "h100", "selector": {"nvidia.com/gpu.family": "hopper"}}, BURST]
    with pytest.raises(Failure, match=r"Pool h100: would lose over a quarter .*nvidia.com/gpu from 32 to 8"):
        cluster.plan({"gpufleet_pools": pools})


def test_nodes_that_the_inventory_hands_to_an_autoscaler_are_no_loss(tmp_path):
    cluster = with_32_h100(tmp_path)
    handed_over = {**BURST, "selector": {"kubernetes.io/hostname": ["h100-2", "h100-3", "h100-4"]}}
    plan, _, _ = cluster.plan({"gpufleet_pools": [{"name": "h100", "selector": PRODUCT}, handed_over]})
    assert plan.fleet.pools["h100"].capacity["nvidia.com/gpu"] == 8


@pytest.mark.parametrize("variables", [{}, {"gpufleet_allow": ["shrink"]}])
@pytest.mark.parametrize("stages", [("install", "node_pools", "queues", "admission"), ("queues",), ("admission",)])
def test_a_newer_record_is_refused_by_name(variables, stages, tmp_path):
    cluster = MemoryCluster(tmp_path)
    cluster.converge({})
    data = cluster.api.find("ConfigMap", "gpufleet-pools")["data"]
    data["pools.json"] = json.dumps({"format": 2, "sizes": []})
    with pytest.raises(Failure, match=r"gpufleet-system/gpufleet-pools: pools.json has the format 2, .* reads 1"):
        cluster.plan(variables, stages)


def cohort(name, parent):
    return made(KUEUE, "Cohort", name, spec={"parentName": parent})


def test_a_cycle_through_other_peoples_cohorts_is_refused(tmp_path):
    cluster = MemoryCluster(tmp_path)
    cluster.converge({})
    cluster.api.add([cohort("theirs", "further"), cohort("further", "ours"), cohort("loop", "loop")])
    with pytest.raises(Failure, match=r"cohorts\[0\].spec.parentName: makes 'ours' its own ancestor") as refusal:
        cluster.plan({"gpufleet_cohorts": [{"name": "ours", "spec": {"parentName": "theirs"}}]})
    assert "ours > theirs > further > ours" in str(refusal.value)
    assert "Found 1 problem" in str(refusal.value)


def test_a_cycle_through_a_parent_that_someone_gave_the_teams_cohort_is_refused(tmp_path):
    cluster = MemoryCluster(tmp_path)
    cluster.converge({})
    edited = cluster.api.find("Cohort", "gpufleet")
    edited["spec"]["parentName"] = "ours"
    edited["metadata"]["managedFields"].append({"manager": "kubectl", "fieldsV1": {"f:spec": {"f:parentName": {}}}})
    with pytest.raises(Failure, match="ours > gpufleet > ours"):
        cluster.plan({"gpufleet_cohorts": [{"name": "ours", "spec": {"parentName": "gpufleet"}}]})


def test_parent_and_child_can_swap(tmp_path):
    cluster = MemoryCluster(tmp_path)
    cluster.converge({"gpufleet_cohorts": ["a", {"name": "b", "spec": {"parentName": "a"}}]})
    cluster.converge({"gpufleet_cohorts": ["b", {"name": "a", "spec": {"parentName": "b"}}]})
    assert [cluster.api.find("Cohort", name)["spec"].get("parentName") for name in "ab"] == ["b", None]


def test_an_uninstall_names_every_obstacle_at_once(tmp_path):
    cluster = MemoryCluster(tmp_path)
    cluster.converge({})
    cluster.run_job("train", "gpufleet", "gpufleet", "cpu")
    cluster.api.add([made(KUEUE, "ClusterQueue", "theirs", spec={})])
    with pytest.raises(Failure, match=r"(?s)ClusterQueue theirs: not made by site.yml.*gpufleet/train \(admitted\)"):
        plan_removal(cluster.base, lambda: cluster.api, Problems())


def test_a_run_without_stages_shows_the_pools(tmp_path):
    plan, steps, _ = MemoryCluster(tmp_path).plan({}, [])
    assert (len(plan.fleet.pools), steps) == (4, {})
