"""Follows the advice of `explain` on a full cluster with the default settings, until the job runs."""

import json
import os
import time

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._insight.explain.inquiry import job_explain
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems

from tests.support.admission import create, path, pod, service
from tests.support.cluster import started
from tests.support.contention import POOLS, evictions, finish, flood, h100_nodes, settles_at, submit
from tests.support.insight import client_of, follow, why
from tools.driver.ansible import ROOT
from tools.driver.jobs import GPU, job
from tools.sandbox import SandboxError, fleet, wait_for

pytestmark = pytest.mark.extended

USERS = {"name": "speech", "per_user": True, "members": {"users": ["ada", "bob"]}}


def teams(**vision):
    """Of 24 GPUs, each team is owed 8."""
    return {"gpufleet_pools": POOLS, "gpufleet_teams": [{"name": "vision", **vision}, USERS, "research"]}


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    with started(tmp_path_factory, h100_nodes(3)) as cluster:
        cluster.converge(teams())
        yield cluster


@pytest.fixture
def edit(cluster):
    yield lambda **vision: cluster.converge(teams(**vision), ["node_pools", "queues", "admission"])
    cluster.clear_jobs()
    cluster.converge(teams())


def lines_of(cluster):
    return job_explain({}, lambda: client_of(cluster), Problems())["lines"]


def test_a_job_that_gave_way_for_a_fair_share_starts_when_its_team_ends_another(cluster):
    jobs = {each["metadata"]["name"]: each for each in flood(cluster, "vision", 6, 4)}
    settles_at(cluster, {"vision": 24}, 0)
    time.sleep(1)
    flood(cluster, "research", 5, 2, prefix="later")
    settles_at(cluster, {"vision": 12, "research": 10}, 0)
    waiting = [each for each in jobs.values() if not cluster.flavor(each)]
    [evicted] = (each for each in waiting if "Fair Sharing" in str(cluster.workload(each)))
    found = why(cluster, evicted, "fair_share", "end as much of the team's other work")
    assert "for Job research/later-" in found["eviction"]
    lines = lines_of(cluster)
    print(*lines, sep="\n")
    assert [word for word in ("strict_order", "UID") if word in "".join(lines)] == []
    for each in (each for each in jobs.values() if each not in waiting):
        finish(cluster, each)
    cluster.wait_running(evicted)


def test_an_overtaken_job_starts_with_the_order_that_is_advised(cluster, edit):
    flood(cluster, "research", 2, 8)
    older = flood(cluster, "vision", 2, 4, prefix="older")
    settles_at(cluster, {"research": 16, "vision": 8}, 0)
    edit(reclaim="never")
    cluster.wait_pending(large := submit(cluster, "vision", "large", 8))
    time.sleep(1)
    later = flood(cluster, "vision", 4, 4, prefix="later")
    for each in older:
        finish(cluster, each)
        wait_for("a later job", lambda e=each: sum(map(bool, map(cluster.flavor, later))) == older.index(e) + 1)
    why(cluster, large, "overtaken", "strict_order: true")
    edit(reclaim="never", strict_order=True)
    assert "strict_order" not in why(cluster, large, "quota", "Wait for those jobs to end")["advice"]
    for each in list(filter(cluster.flavor, later)):
        cluster.wait_running(each)
        finish(cluster, each)
    cluster.wait_running(large)


def test_waiting_jobs_share_one_answer_and_users_take_turns(cluster):
    def of(user, name):
        return cluster.submit(job(name, "speech", f"user.{user}", {GPU: 8}))

    for each in (submit(cluster, "vision", "a", 8), submit(cluster, "research", "a", 8), running := of("ada", "runs")):
        cluster.wait_running(each)
    adas = [of("ada", f"ada-{number}") for number in range(7)]
    time.sleep(1)
    bobs = of("bob", "bob")
    for each in adas:
        wait_for("its Workload", lambda each=each: cluster.workload(each))
    assert why(cluster, bobs, "quota", "take turns")["place"] == 1
    assert why(cluster, bobs, "quota", kubeconfig=cluster.box.kubeconfig_for("bob", []))["place"] == 1
    lines = lines_of(cluster)
    print(*lines, sep="\n")
    assert "Each of 8 jobs in the queue speech: it waits for quota" in lines
    assert len(lines) < 30
    finish(cluster, running)
    cluster.wait_running(bobs)


def test_a_job_starts_once_a_run_has_labelled_the_node_that_replaced_another(cluster, edit):
    cluster.delete("Node", "h100-3")
    cluster.box.add_nodes([fleet.h100("h100-4")])
    wide = submit(cluster, "vision", "wide", 8, pods=3)
    why(cluster, wide, "unlabelled_node", "h100-4 (h100)")
    # Without an inventory, and with a relative path as kubectl takes it.
    relative = os.path.relpath(cluster.box.kubeconfig, ROOT)
    assert "should run site.yml" in cluster.run("gpufleet.kueue.explain", env={"KUBECONFIG": relative}).text
    edit()
    assert cluster.wait_running(wide) == ["h100-1", "h100-2", "h100-4"]


def test_a_job_gets_away_from_a_node_that_is_down_and_one_that_needs_it_waits_for_the_repair(cluster, edit):
    [node] = cluster.wait_running(running := submit(cluster, "vision", "train", 8))
    cluster.box.set_node_status(node, ready=False)
    try:
        follow(cluster, None, why(cluster, running, "node_down", f"{node} is not Ready"))
        wait_for("another node", lambda: cluster.wait_running(running) != [node])
    finally:
        cluster.box.set_node_status(node, allocatable={GPU: 7})
    cluster.clear_jobs()
    edit()
    why(cluster, wide := submit(cluster, "vision", "wide", 8, pods=3), "node_down", "repair those, and then run")
    cluster.box.set_node_status(node, allocatable={GPU: 8})
    edit()
    cluster.wait_running(wide)


def test_a_job_with_only_some_of_its_pods_waits_and_so_does_one_that_the_inventory_holds(cluster, edit):
    cluster.create("ResourceQuota", "few", "vision", spec={"hard": {"pods": 1}})
    wait_for("the quota to count", lambda: cluster.get("ResourceQuota", "few", "vision")["status"].get("hard"))
    found = why(cluster, submit(cluster, "vision", "gang", 1, pods=4), "pods_not_starting", "only 1 of its 4 pods")
    wait_for("the events to name the quota", lambda: "exceeded quota: few" in follow(cluster, None, found), 30)
    cluster.delete("ResourceQuota", "few", "vision")

    edit(spec={"stopPolicy": "Hold"})
    held = submit(cluster, "vision", "held", 1)
    assert why(cluster, held, "queue_held", "The inventory")["commands"] == []
    edit()
    cluster.wait_running(held)


def test_a_pod_group_starts_once_it_is_complete_and_a_job_once_kueue_is_back(cluster):
    def part(number):
        made = pod(f"part-{number}", "vision", "vision", gpus=4)
        made["metadata"]["labels"]["kueue.x-k8s.io/pod-group-name"] = "parts"
        made["metadata"]["annotations"] = {"kueue.x-k8s.io/pod-group-total-count": "2"}
        return create(cluster.api, made)

    flood(cluster, "research", 3, 8)
    settles_at(cluster, {"research": 24}, 0)
    why(cluster, part(0), "incomplete_group", "Create the others")
    part(1)
    wait_for("both pods to run", lambda: len(cluster.list("Pod", "vision", fieldSelector="status.phase=Running")) == 2)

    cluster.wait_pending(later := submit(cluster, "vision", "later", 8, pods=2))
    cluster.box.hold_kueue()
    try:
        why(cluster, later, "kueue_down", "The job goes on by itself afterwards")
    finally:
        cluster.box.release_kueue()
        cluster.box.wait_for_kueue()
    for each in cluster.list("Job", "research"):
        cluster.delete("Job", each["metadata"]["name"], "research")
    cluster.wait_running(later)


def test_a_rollout_with_more_replicas_than_fit_goes_on_with_the_printed_patch(cluster):
    def images():
        pods = cluster.list("Pod", "vision", fieldSelector="status.phase=Running")
        return [each["spec"]["containers"][0]["image"] for each in pods]

    for team in ("speech", "research"):
        cluster.wait_running(submit(cluster, team, "a", 8))
    serving = service("Deployment", "serving", "vision", "vision", gpus=4)
    serving["spec"] |= {"replicas": 3, "strategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 1}}}
    create(cluster.api, serving)
    try:
        wait_for("two replicas", lambda: len(images()) == 2)
        cluster.box.kubectl("-n", "vision", "set", "image", "deployment/serving", "main=new")
        new = wait_for("a new pod", lambda: [p for p in cluster.list("Pod", "vision") if "'new'" in str(p["spec"])])
        follow(cluster, None, why(cluster, new[0], "rollout", "Only 2 of its 3 replicas run"))
        wait_for("the new replicas", lambda: images() == ["new", "new"])
    finally:
        cluster.api.delete(path(serving))


def test_a_manifest_that_is_applied_again_does_not_restart_its_job(cluster):
    def apply(*options, **spec):
        made = job("synced", "vision", "vision", {GPU: 8}, pods=2)
        del made["spec"]["template"]["spec"]["nodeSelector"]
        cluster.box.kubectl("apply", "-f-", *options, input=json.dumps({**made, "spec": {**made["spec"], **spec}}))

    apply(suspend=True)
    cluster.wait_running(synced := cluster.get("Job", "synced", "vision"))
    before = cluster.pods(synced)
    for options in ((), ("--server-side", "--force-conflicts", "--field-manager=argocd-controller")):
        with pytest.raises(SandboxError, match="Leave `suspend` out of its manifest"):
            apply(*options, suspend=True)
    apply()
    apply("--server-side", "--field-manager=argocd-controller")
    assert cluster.pods(synced) == before
    # Kueue itself still suspends it.
    for each in (submit(cluster, "speech", "a", 8), submit(cluster, "research", "a", 8)):
        cluster.wait_running(each)
    assert len(evictions(cluster)) == 1
