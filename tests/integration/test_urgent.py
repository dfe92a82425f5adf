"""An urgent job on a full cluster of 128 GPUs, with departments and fair sharing."""

import os
import random
import re
import time
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.cluster import started
from tests.support.contention import POOLS, admitted_gpus, h100_nodes
from tools.driver.jobs import GPU, PRIORITY_LABEL, job
from tools.sandbox import wait_for

pytestmark = pytest.mark.extended

DEPARTMENTS = {"vision": "research", "speech": "research", "search": "product", "ads": "product"}
VARIABLES = {
    "gpufleet_pools": POOLS,
    "gpufleet_departments": [{"name": "research", "quota": {"h100": 96}}, {"name": "product", "quota": {"h100": 32}}],
    "gpufleet_teams": [
        {"name": name, "department": department, "preempt_lower_priority": True}
        for name, department in DEPARTMENTS.items()
    ],
    "gpufleet_priority_classes": [{"name": "urgent", "value": 1000}],
}
# GPUFLEET_URGENT_SEEDS=30 tries more.
SEEDS = range(int(os.environ.get("GPUFLEET_URGENT_SEEDS") or 3))


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    with started(tmp_path_factory, h100_nodes(16)) as cluster:
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    shared_cluster.converge(VARIABLES)
    yield shared_cluster
    shared_cluster.clear_jobs()


def run(cluster, *jobs):
    """Start jobs one after another, each given as its team, its GPUs a pod, and its pods."""
    for number, (team, gpus, pods) in enumerate(jobs):
        made = cluster.submit(job(f"job-{number}", team, team, {GPU: gpus}, pods))
        wait_for("Kueue to look at it", lambda made=made: (cluster.workload(made) or {}).get("status"))


def urgent(cluster, team, pods):
    return cluster.submit(job("urgent", team, team, {GPU: 8}, pods, labels={PRIORITY_LABEL: "urgent"}))


def reserve(cluster, gpus, giver):
    now = datetime.now(UTC)
    times = {"from": f"{now:%Y-%m-%dT%H:%MZ}", "until": f"{now + timedelta(days=1):%Y-%m-%dT%H:%MZ}"}
    reservation = {"name": "deadline", "team": "search", "quota": {"h100": gpus}, "taken_from": [giver], **times}
    cluster.converge({**VARIABLES, "gpufleet_reservations": [reservation], "gpufleet_schedule": "external"})


def evictions_for_nothing(cluster):
    """Wait until Kueue has settled. Return the jobs that it has evicted for one that never started, or repeatedly."""

    def state():
        return {each["metadata"]["uid"]: each for each in cluster.list("Workload")}

    def settled():
        before = {uid: each.get("status", {}).get("admission") for uid, each in state().items()}
        time.sleep(3)
        return before == {uid: each.get("status", {}).get("admission") for uid, each in state().items()}

    wait_for("Kueue to settle", settled, 30)
    workloads, causes, evicted = state(), [], set()
    events = (event for event in cluster.api.list("/api/v1/events") if event["involvedObject"]["uid"] in workloads)
    for event in sorted(events, key=lambda event: event["eventTime"]):
        name = event["involvedObject"]["name"]
        if event["reason"] == "Admitted":
            evicted.discard(name)
        # Kueue reports one eviction twice if its next cycle begins before it has seen its own write.
        elif event["reason"] == "Preempted" and name not in evicted:
            evicted.add(name)
            causes.append((name, re.search(r"\(UID: ([\w-]+)", event["message"])[1]))
    statuses = {uid: each["status"] for uid, each in workloads.items() if "status" in each}
    has_started = {uid for uid, status in statuses.items() if status.keys() & {"admission", "schedulingStats"}}
    repeated = [name for name, cause in causes if causes.count((name, cause)) > 1]
    return [name for name, cause in causes if cause not in has_started] + repeated


def test_it_gets_its_departments_quota_back_from_its_own_team_and_from_borrowers(cluster):
    run(
        cluster, ("vision", 8, 6), ("speech", 8, 6), ("vision", 8, 1), ("speech", 8, 1), ("ads", 7, 1), ("search", 8, 1)
    )
    wait_for("a full cluster", lambda: admitted_gpus(cluster) == 127)
    cluster.wait_running(urgent(cluster, "search", 3))
    assert evictions_for_nothing(cluster) == []


@pytest.mark.parametrize("seed", SEEDS)
def test_it_starts_on_any_full_cluster_and_nobody_is_evicted_for_nothing(cluster, seed):
    chance = random.Random(seed)
    sizes = [(1, 1), (2, 1), (4, 1), (4, 1), (8, 1), (8, 1), (8, 2)]
    backlog = [(chance.choice(["vision", "speech"]), *chance.choice(sizes)) for _ in range(26)]
    # Its department has room for it once its own team's jobs are gone.
    product = [("ads", chance.randint(1, 8), 1), *(("search", *chance.choice(sizes[:5])) for _ in range(2))]
    run(cluster, *product, *backlog)
    assert evictions_for_nothing(cluster) == []
    made = urgent(cluster, "search", 3)
    assert evictions_for_nothing(cluster) == []
    if not cluster.flavor(made):
        # Kueue evicts only what is borrowed, and that need not add up to whole nodes.
        print("It needs the reservation.")
        reserve(cluster, 32, "research")
    cluster.wait_running(made)
    assert evictions_for_nothing(cluster) == []


def test_the_recipe_for_running_a_job_now(cluster):
    run(cluster, *[("vision", 8, 2)] * 3, *[("speech", 8, 2)] * 3, ("ads", 8, 2), ("search", 8, 2))
    wait_for("a full cluster", lambda: admitted_gpus(cluster) == 128)
    made = urgent(cluster, "search", 6)
    cluster.wait_pending(made)
    reserve(cluster, 48, "speech")
    cluster.wait_running(made)
    assert evictions_for_nothing(cluster) == []
    evicted = {each["metadata"]["namespace"] for each in cluster.list("Workload") if "admission" not in each["status"]}
    assert evicted == {"speech", "search"}
