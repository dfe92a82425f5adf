"""The forecast of evictions, held to the real Kueue."""

import pytest

from tests.support.cluster import started
from tests.support.contention import POOLS, evictions, h100_nodes, submit
from tools.forecast.comparison import play
from tools.forecast.score import Score
from tools.sandbox import wait_for


@pytest.mark.extended
@pytest.mark.parametrize("is_fair", [False, True])
def test_the_model_decides_as_kueue_does(is_fair):
    score = Score.of(play(events=240, worlds=12, seed=1, is_fair=is_fair)[0])
    assert score.decisions["equal"] > 100
    # One event can change several decisions, so a few hundred vary more than the benchmark does.
    assert score.agreement >= 0.96, str(score)
    assert score.decisions["race"] < 0.1 * score.decisions["equal"], str(score)
    assert not score.evictions["missed"], str(score)


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    with started(tmp_path_factory, h100_nodes(6)) as cluster:
        yield cluster


def split(first, second, **variables):
    teams = [{"name": "a", "quota": {"h100": first}}, {"name": "d", "quota": {"h100": second}, "borrow": False}]
    given = {"pools": POOLS, "teams": teams, "placement": "nodes", "fair_sharing": True, "protect_running": True}
    return {f"gpufleet_{name}": value for name, value in (given | variables).items()}


def foreseen_and_evicted(cluster, edit):
    assert "running job" in cluster.refusal(edit)
    changes = cluster.converge({**edit, "gpufleet_allow": "drain"}).changes
    foreseen = {change.removeprefix("evict Workload ") for change in changes if change.startswith("evict ")}
    wait_for("Kueue to evict", lambda: len(evictions(cluster)) >= len(foreseen))
    return foreseen, set(evictions(cluster))


def test_an_eviction_for_a_whole_node_is_foreseen_although_quota_is_free(cluster):
    cluster.converge(split(40, 8))
    for number, team in enumerate("daaaaa"):
        cluster.wait_running(submit(cluster, team, f"five-{number}", 5))
    whole = submit(cluster, "d", "whole", 8)
    cluster.wait_pending(whole)
    foreseen, evicted = foreseen_and_evicted(cluster, split(24, 24))
    cluster.wait_running(whole)
    assert foreseen == evicted != set()


def test_evictions_that_follow_from_excluding_nodes_are_foreseen(cluster):
    teams = [{"name": "a", "share": 1}, {"name": "d", "quota": {"h100": 24}, "borrow": False}]
    cluster.converge(split(0, 0, teams=teams))
    nodes = [cluster.wait_running(submit(cluster, "a", f"five-{number}", 5))[0] for number in range(4)]
    for number in range(2):
        cluster.wait_running(submit(cluster, "d", f"own-{number}", 5))
    whole = submit(cluster, "d", "whole", 8)
    cluster.wait_pending(whole)
    excluded = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": nodes[2:]}]}
    foreseen, evicted = foreseen_and_evicted(cluster, split(0, 0, teams=teams, exclude_nodes=excluded))
    cluster.wait_running(whole)
    assert foreseen == evicted != set()
