"""What a plan foresees for running jobs. Whether Kueue then does that is tested against the real one."""

from random import Random

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._engine.execute import Wait, Writes, run_steps
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.kinds import QUEUEING_KINDS
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.kueue_api import nominal_quotas
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.install.restart_hold import HoldQueues

from tests.support.contention import POOLS
from tests.support.memory_cluster import MemoryCluster
from tools.driver.jobs import GPU


def teams(classes=None, **given):
    listed = [{"name": name, **options, "quota": {"h100": gpus}} for name, (gpus, options) in given.items()]
    priorities = [{"name": name, "value": value} for name, value in (classes or {}).items()]
    return {"gpufleet_pools": POOLS, "gpufleet_teams": listed, "gpufleet_priority_classes": priorities}


def split(vision, speech, **options):
    return teams(vision=(vision, {}), speech=(speech, options))


def queues(cluster):
    return {queue["metadata"]["name"]: queue for queue in cluster.api.list_objects(QUEUEING_KINDS["ClusterQueue"])}


@pytest.fixture
def cluster(tmp_path):
    cluster = MemoryCluster(tmp_path)
    cluster.converge(split(8, 8))
    return cluster


def at_risk(cluster, variables):
    plan = cluster.plan({**variables, "gpufleet_allow": "drain"})[0]
    return {each["job"]: each["evicted_at_once_by"] for each in plan.jobs_at_risk}


@pytest.mark.parametrize(
    ("waiting_gpus", "edit", "expected"),
    [
        (0, split(7, 9), {"vision/train": None}),
        (1, split(7, 9), {"vision/train": "speech/next"}),
        (2, split(7, 9), {"vision/train": None}),
        (1, split(7, 9, reclaim="never"), {}),
        (1, split(7, 9, reclaim="lower_priority"), {}),
        (1, split(8, 8, borrow=False), {}),
    ],
)
def test_a_job_is_marked_only_if_a_waiting_one_can_take_its_gpus(cluster, waiting_gpus, edit, expected):
    cluster.run_job("train", "vision", "vision", "h100", {GPU: 8})
    cluster.run_job("own", "speech", "speech", "h100", {GPU: 8})
    if waiting_gpus:
        cluster.run_job("next", "speech", "speech", None, {GPU: waiting_gpus})
    assert at_risk(cluster, edit) == expected


def test_an_eviction_that_is_due_anyway_is_named_and_needs_no_consent(cluster):
    cluster.run_job("train", "vision", "vision", "h100", {GPU: 16})
    cluster.run_job("next", "speech", "speech", None, {GPU: 1})
    plan = cluster.plan(split(8, 8, borrow=False))[0]
    assert [each["job"] for each in plan.jobs_at_risk] == ["vision/train"]
    assert "Kueue will evict Workload vision/train when it next tries" in " ".join(plan.context.problems.warnings)


def test_a_job_that_once_timed_out_keeps_its_place(cluster):
    strict = {"spec": {"queueingStrategy": "StrictFIFO"}}
    cluster.converge(split(16, 0, **strict))
    cluster.run_job("train", "vision", "vision", "h100", {GPU: 16})
    for name, gpus in (("first", 8), ("second", 16)):
        cluster.run_job(name, "speech", "speech", None, {GPU: gpus})
    evicted = {"type": "Evicted", "status": "True", "reason": "PodsReadyTimeout", "lastTransitionTime": "2027-01-01"}
    cluster.api.find("Workload", "first")["status"]["conditions"] = [evicted]
    assert at_risk(cluster, split(8, 8, **strict)) == {"vision/train": "speech/first"}


def test_releasing_what_a_killed_run_has_held_is_forecast_and_keeps_the_inventorys_own_hold(cluster):
    wanted = teams(vision=(8, {}), speech=(8, {}), idle=(0, {"spec": {"stopPolicy": "Hold"}}))
    cluster.converge(wanted)
    cluster.run([HoldQueues(QUEUEING_KINDS["ClusterQueue"], ["idle", "speech", "vision"], "reshaping")])
    cluster.run_job("train", "vision", "vision", "h100", {GPU: 16})
    cluster.run_job("next", "speech", "speech", None, {GPU: 8})
    assert at_risk(cluster, wanted) == {"vision/train": "speech/next"}
    cluster.converge(wanted)
    assert [name for name, queue in queues(cluster).items() if queue["spec"].get("stopPolicy")] == ["idle"]
    assert not any(stage.changes for stage in cluster.plan(wanted)[1].values())


def test_a_job_that_borrowed_before_is_not_named_by_an_edit_that_makes_nothing_worse(cluster):
    cluster.run_job("train", "vision", "vision", "h100", {GPU: 12})
    assert at_risk(cluster, split(9, 7)) == {}
    assert at_risk(cluster, split(7, 9)) == {"vision/train": None}


@pytest.mark.parametrize("seed", range(12))
def test_no_order_of_writes_gives_out_more_than_the_pool(tmp_path, seed):
    random, cluster = Random(seed), MemoryCluster(tmp_path)

    def division():
        names = random.sample("abcde", random.randint(2, 4))
        cuts = [0, *sorted(random.randint(0, 16) for _ in names[1:]), 16]
        return teams(**{name: (high - low, {}) for name, low, high in zip(names, cuts, cuts[1:], strict=False)})

    cluster.converge(division())
    for step in cluster.plan(division())[1]["queues"].ordered:
        # The writes of one step are sent side by side, so they may land in any order.
        parts = [Writes([w]) for w in random.sample(step.writes, len(step.writes))] if type(step) is Writes else [step]
        for part in parts:
            cluster.run([part])
            quotas = [quota for queue in queues(cluster).values() for quota in nominal_quotas(queue)]
            assert sum(amount for *key, amount in quotas if key == ["h100", GPU]) <= 16


@pytest.mark.parametrize(
    ("listed", "error"),
    [
        ([{"name": "a", "renamed_from": "a"}], r"\[0\].renamed_from: 'a' is also the name of gpufleet_teams\[0\]"),
        ([{"name": "a", "renamed_from": "b"}, "b"], r"'b' is also the name of gpufleet_teams\[1\]"),
        ([{"name": n, "renamed_from": "c"} for n in "ab"], r"\[1\].renamed_from: 'c' is also the former name of"),
    ],
)
def test_a_former_name_belongs_to_one_team(cluster, listed, error):
    with pytest.raises(Failure, match=error):
        cluster.plan({"gpufleet_teams": listed})


def test_a_renamed_teams_former_queue_goes_even_without_pruning(cluster):
    renamed = {**teams(sight=(8, {"renamed_from": "vision"}), speech=(8, {})), "gpufleet_prune": False}
    cluster.converge(renamed)
    assert sorted(queues(cluster)) == ["sight", "speech"]


def test_a_restart_that_fails_leaves_no_queue_held(cluster):
    cluster.run_job("train", "vision", "vision", "h100")
    restart = {**split(8, 8), "gpufleet_kueue_config": {"clientConnection": {"qps": 77}}}
    steps = cluster.plan(restart)[1]["install"].ordered
    after_hold = 1 + next(index for index, step in enumerate(steps) if isinstance(step, HoldQueues))
    cluster.run(steps[:after_hold])
    assert {queue["spec"].get("stopPolicy") for queue in queues(cluster).values()} == {"Hold"}

    class NeverReady(Wait):
        def missing(self, client):
            return "it crashes"

    with pytest.raises(Failure, match="it crashes"):
        run_steps(cluster.api, [NeverReady("Kueue"), *steps[after_hold:]], 0)
    assert {queue["spec"].get("stopPolicy") for queue in queues(cluster).values()} == {None}
