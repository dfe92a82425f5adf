"""Fair sharing, large jobs and missing nodes, with jobs that compete for four nodes of 8 GPUs."""

import time

import pytest

from tests.support.cluster import started
from tests.support.contention import POOLS, evictions, finish, flood, h100_nodes, settles_at, submit
from tools.driver.jobs import GPU
from tools.sandbox import fleet

BEST = {"gpufleet_pools": POOLS}


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    with started(tmp_path_factory, h100_nodes(4)) as cluster:
        yield cluster


def teams(**options):
    return {**BEST, "gpufleet_teams": [{"name": name, **given} for name, given in options.items()]}


def test_spare_gpus_settle_at_the_weights_and_go_back_to_their_owner(cluster):
    four = {"quota": {"h100": 4}}
    cluster.converge(teams(vision=four, speech={**four, "borrow_weight": 2}, research={"quota": {"h100": 24}}))
    flood(cluster, "vision", 16, 2)
    settles_at(cluster, {"vision": 32}, 0)
    flood(cluster, "speech", 16, 2)
    settles_at(cluster, {"vision": 4 + 8, "speech": 4 + 16})
    assert set(evictions(cluster).values()) == {1}

    flood(cluster, "research", 9, 2)
    settles_at(cluster, {"vision": 4 + 2, "speech": 4 + 4, "research": 18})


def test_gpus_decide_the_share_and_not_cpu(cluster):
    four = {"quota": {"h100": 4}}
    cluster.converge(teams(vision=four, speech=four, research={"quota": {"h100": 24}}))
    # These hold a quarter of the GPUs and three quarters of the cores.
    flood(cluster, "speech", 4, 2, cpu=150, prefix="cores")
    settles_at(cluster, {"speech": 8}, 0)
    flood(cluster, "vision", 16, 2)
    settles_at(cluster, {"vision": 24, "speech": 8}, 0)
    flood(cluster, "speech", 16, 2)
    settles_at(cluster, {"vision": 16, "speech": 16})


def test_fixed_quotas_shrink_with_a_missing_node_and_come_back(cluster):
    scaled = teams(vision={"quota": {"h100": 24}}, speech={"quota": {"h100": 8}})
    fixed = {**scaled, "gpufleet_when_short": "refuse"}
    cluster.converge(scaled)
    cluster.delete("Node", "h100-4")
    try:
        assert "32 nvidia.com/gpu are promised in pool h100" in cluster.refusal(fixed)
        assert "scaled down: vision 18 of 24, speech 6 of 8" in " ".join(cluster.converge(scaled).warnings)
        cluster.assert_converged(scaled)
        flood(cluster, "vision", 16, 2)
        settles_at(cluster, {"vision": 24}, 0)
        flood(cluster, "speech", 6, 2)
        settles_at(cluster, {"vision": 18, "speech": 6}, 0)
    finally:
        cluster.box.add_nodes([fleet.h100("h100-4")])
    cluster.converge(scaled)
    assert [cluster.quota(team, "h100", GPU) for team in ("vision", "speech")] == ["24", "8"]
    settles_at(cluster, {"vision": 24, "speech": 8}, 0)


def test_in_strict_order_a_large_job_starts_whatever_smaller_ones_arrive(cluster):
    cluster.converge(teams(vision={"quota": {"h100": 16}, "strict_order": True}, speech={"quota": {"h100": 16}}))
    earlier = flood(cluster, "vision", 3, 4) + flood(cluster, "speech", 5, 4)
    settles_at(cluster, {"vision": 12, "speech": 20}, 0)
    large = submit(cluster, "vision", "large", 8, pods=2)
    cluster.wait_pending(large)
    # Kueue orders jobs by the second of their creation.
    time.sleep(1)
    flood(cluster, "vision", 4, 4, prefix="later")
    flood(cluster, "speech", 8, 4, prefix="later")

    # Each gap would suit a later job, and those never end. The large one needs only the end of the earlier ones.
    for each in earlier:
        finish(cluster, each)
        time.sleep(2)
    cluster.wait_running(large)
    settles_at(cluster, {"vision": 16, "speech": 16}, 0)
    assert [name for name in evictions(cluster) if "later" not in name] == []
