"""`explain` on a full cluster of two racks: for an administrator, for a member, and during a replay."""

import json
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._insight.explain.inquiry import job_explain
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure

from tests.support.cluster import started
from tests.support.contention import POOLS, finish, flood, settles_at, submit
from tests.support.insight import client_of, why
from tools.driver.jobs import GPU, job
from tools.replay.generator import generate
from tools.replay.model import Trace
from tools.replay.player import Player
from tools.replay.rig import Rig
from tools.sandbox import fleet

HOST = "kubernetes.io/hostname"
VARIABLES = {
    "gpufleet_pools": [{**POOLS[0], "topology": [fleet.ZONE, HOST]}],
    "gpufleet_placement": "nodes",
    "gpufleet_fair_sharing": True,
    "gpufleet_teams": [
        {"name": "vision", "members": {"groups": ["vision"], "service_accounts": ["ci"]}},
        {"name": "rival", "members": {"groups": ["rival"]}},
    ],
}


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    nodes = [fleet.h100(f"h100-{number}", f"rack-{number % 2}") for number in range(4)]
    with started(tmp_path_factory, nodes) as cluster:
        cluster.converge(VARIABLES)
        yield cluster


@pytest.fixture(scope="module")
def member(shared_cluster):
    return shared_cluster.box.kubeconfig_for("ada", ["vision"])


def test_a_member_learns_why_and_nothing_of_other_teams(cluster, member, tmp_path):
    flood(cluster, "rival", 4, 8, prefix="secret")
    settles_at(cluster, {"rival": 32}, 0)
    submit(cluster, "vision", "owed", 8, pods=2)
    settles_at(cluster, {"rival": 16, "vision": 16}, 0)
    first = submit(cluster, "vision", "first", 4)
    time.sleep(1)
    second = submit(cluster, "vision", "second", 4)
    assert why(cluster, first, "quota", "other teams use what could be lent", member)["place"] == 1
    assert why(cluster, second, "quota", kubeconfig=member)["place"] == 2

    kubeconfig = tmp_path / "vision.kubeconfig"
    token = {"gpufleet_token_team": "vision", "gpufleet_token_dest": str(kubeconfig)}
    cluster.playbook("gpufleet.kueue.kubeconfig", {**VARIABLES, **token})
    run = cluster.run("gpufleet.kueue.explain", "-v", env={"KUBECONFIG": kubeconfig})
    print(run.output)
    assert "vision h100 nvidia.com/gpu 16 16 no limit" in run.text
    assert "place 2 of 2." in run.text
    assert [word for word in ("rival", "secret") if word in run.output] == []
    assert run.writes == []
    with pytest.raises(Failure, match="may read neither the cluster nor a team's queues in the namespace rival"):
        job_explain({"namespace": "rival"}, lambda: client_of(cluster, member), Problems())


def test_an_evicted_member_is_not_told_by_whom(cluster, member):
    flood(cluster, "vision", 4, 8)
    settles_at(cluster, {"vision": 32}, 0)
    submit(cluster, "rival", "secret", 8, pods=2)
    settles_at(cluster, {"rival": 16, "vision": 16}, 0)
    said = json.dumps(job_explain({"namespace": "vision"}, lambda: client_of(cluster, member), Problems()))
    assert "It was evicted" in said
    assert [word for word in ("rival", "secret") if word in said] == []


def test_scattered_gpus_and_then_smaller_jobs_keep_a_large_one_waiting(cluster, member):
    earlier = flood(cluster, "vision", 4, 5)
    settles_at(cluster, {"vision": 20}, 0)
    large = submit(cluster, "vision", "large", 8)
    why(cluster, large, "topology", "12 nvidia.com/gpu are free, on 4 nodes, and at most 3 on one")
    why(cluster, large, "topology", kubeconfig=member)
    time.sleep(1)
    flood(cluster, "vision", 4, 3, prefix="later")
    settles_at(cluster, {"vision": 32}, 0)
    finish(cluster, earlier[0])
    why(cluster, large, "overtaken", "4 smaller jobs came after it and started before it")


def test_a_job_that_no_rack_could_hold(cluster):
    wide = job("wide", "vision", "vision", {GPU: 8}, pods=3)
    wide["spec"]["template"]["metadata"] = {"annotations": {"kueue.x-k8s.io/podset-required-topology": fleet.ZONE}}
    why(cluster, cluster.submit(wide), "topology", "none is large enough, even when empty")


def holds(workload, condition):
    return any((c["type"], c["status"]) == (condition, "True") for c in workload["status"].get("conditions", []))


def true_causes(workloads, pods, name):
    """Return the causes that are true of a job, from the raw objects alone."""
    workloads = [{"status": {}, **each} for each in workloads]
    of_job = [each for each in workloads if each["metadata"]["ownerReferences"][0]["name"] == name]
    if not of_job:
        return {"undecided"}
    workload = of_job[0]
    if "admission" in workload["status"]:
        return {"evicted"} if holds(workload, "Evicted") else {"pods_not_starting", "pods_unplaced"}

    def size(each):
        [pod_set] = each["spec"]["podSets"]
        return pod_set["count"], int(pod_set["template"]["spec"]["containers"][0]["resources"]["limits"][GPU])

    admitted = [each for each in workloads if "admission" in each["status"] and not holds(each, "Finished")]
    (count, gpus), created = size(workload), workload["metadata"]["creationTimestamp"]
    taken = Counter()
    for pod in (pod for pod in pods if pod["status"]["phase"] in ("Pending", "Running")):
        taken[pod["spec"].get("nodeSelector", {}).get(HOST)] += int(
            pod["spec"]["containers"][0]["resources"]["limits"][GPU]
        )
    if 32 - sum(a * b for a, b in map(size, admitted)) < count * gpus:
        causes = {"quota"}
    elif sum((8 - taken[f"h100-{number}"]) // gpus for number in range(4)) < count:
        causes = {"topology"}
    else:
        is_kept = "Pending the preemption" in json.dumps([each["status"] for each in workloads if each is not workload])
        return {"behind_others"} if is_kept else {"undecided"}
    causes |= {"fair_share"} if "Fair Sharing" in json.dumps(workload["status"]) else set()
    later = [size(each) for each in admitted if each["metadata"]["creationTimestamp"] > created]
    return causes | ({"overtaken"} if sum(a * b < count * gpus for a, b in later) >= 2 else set())


def test_each_waiting_job_of_a_replay_gets_a_true_cause(cluster):
    rig, client = Rig(cluster.box), client_of(cluster)
    rig.read_pool("h100")
    player = Player(rig, Trace(tuple(generate(2, 3, rig.pool, 60)), 60, 0))
    judged, wrong, undecided, until = Counter(), [], {}, time.monotonic() + 55
    with ThreadPoolExecutor(1) as thread:
        replay = thread.submit(player.play)
        while time.monotonic() < until:
            before = cluster.list("Workload"), cluster.list("Pod")
            jobs = job_explain({"limit": 1000}, lambda: client, Problems())["explanation"]["jobs"]
            # What changed while it was read cannot be judged.
            if before != (cluster.list("Workload"), cluster.list("Pod")):
                continue
            judged.update(each["cause"] for each in jobs)
            wrong += [
                (each, true) for each in jobs if each["cause"] not in (true := true_causes(*before, each["name"]))
            ]
            now = time.monotonic()
            undecided = {j["name"]: undecided.get(j["name"], now) for j in jobs if j["cause"] == "undecided"}
            # Kueue tries waiting jobs again in batches.
            assert all(now - since < 15 for since in undecided.values())
            time.sleep(2)
        replay.result()
    print(judged)
    assert wrong == []
    assert judged.total() >= 20
