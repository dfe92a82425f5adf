"""What an administrator gets who lists the teams and sets nothing else."""

import os
import signal
import time

import pytest

from tests.support import released
from tests.support.admission import create, path, pod, refusal, service
from tests.support.cluster import started
from tests.support.contention import POOLS, admitted_gpus, evictions, flood, h100_nodes, settles_at, submit
from tests.support.insight import report, why
from tests.support.proxy import proxied
from tools.driver.ansible import finish, start_playbook
from tools.driver.cluster import held_gpus
from tools.driver.jobs import GPU, job
from tools.sandbox import fleet, wait_for

pytestmark = pytest.mark.extended

TEAMS = {"gpufleet_teams": ["vision", "speech", "research"]}
POOL = "nvidia-h100-80gb-hbm3"


def untainted(count):
    """GPU nodes as on a cluster of one's own, where any pod can land on them."""
    return [{**node, "spec": {}} for node in h100_nodes(count)]


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    with started(tmp_path_factory, [*untainted(3), *fleet.cpu_only()], mutating_policies=True) as cluster:
        cluster.converge(TEAMS)
        yield cluster


def test_no_job_is_admitted_without_a_node_and_spare_gpus_are_shared_evenly(cluster):
    for number in range(3):
        cluster.wait_running(submit(cluster, "vision", f"five-{number}", 5))
    cluster.wait_pending(submit(cluster, "vision", "whole", 8))
    assert admitted_gpus(cluster) == 15
    cluster.clear_jobs()

    flood(cluster, "vision", 6, gpus=4)
    settles_at(cluster, {"vision": 24}, 0)
    flood(cluster, "speech", 6, gpus=4)
    settles_at(cluster, {"vision": 12, "speech": 12}, 2)
    cluster.assert_converged(TEAMS)


def test_a_container_without_a_gpu_sees_none_and_a_small_unqueued_pod_keeps_off_their_nodes(cluster):
    made = job("train", "vision", "vision", {GPU: 1})
    spec, own = made["spec"]["template"]["spec"], {"name": "A", "value": "b"}
    spec["containers"].append({"name": "logs", "image": "x", "env": [own]})
    spec["initContainers"] = [{"name": "fetch", "image": "x"}]
    cluster.wait_running(made := cluster.submit(made))
    [running], void = cluster.pods(made), {"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}
    containers = (*running["spec"]["containers"], *running["spec"]["initContainers"])
    assert [each.get("env") for each in containers] == [None, [own, void], [void]]

    shells = [create(cluster.api, pod(f"shell-{number}", "vision", gpus=0)) for number in range(4)]
    assert shells[0]["spec"]["containers"][0]["env"] == [void]
    nodes = [wait_for("a node", lambda s=each: cluster.api.get(path(s))["spec"].get("nodeName")) for each in shells]
    assert [name for name in nodes if name.startswith("h100")] == []
    notebook = create(cluster.api, pod("notebook", "vision", "vision"))
    wait_for("the notebook to run", lambda: cluster.api.get(path(notebook))["status"]["phase"] == "Running")


def test_a_new_node_takes_jobs_without_a_run(cluster):
    cluster.box.add_nodes([fleet.h100("h100-new")])
    try:
        made = job("new", "vision", "vision", {GPU: 8}, selector={"kubernetes.io/hostname": "h100-new"})
        assert cluster.wait_running(cluster.submit(made)) == ["h100-new"]
    finally:
        cluster.clear_jobs()
        cluster.delete("Node", "h100-new")


def test_an_edit_that_evicts_needs_consent_and_a_lost_node_does_not(cluster):
    def split(vision, speech):
        teams = [{"name": "vision", "quota": {POOL: vision}}, {"name": "speech", "quota": {POOL: speech}}]
        return {"gpufleet_teams": [*teams, "research"]}

    cluster.converge(split(16, 8))
    used = {node for each in flood(cluster, "vision", 4, gpus=4) for node in cluster.wait_running(each)}
    [free] = {"h100-1", "h100-2", "h100-3"} - used
    cluster.delete("Node", free)
    try:
        cluster.wait_pending(owed := submit(cluster, "speech", "owed", 4))
        assert "gpufleet_protect_running: waiting jobs would evict 1 running job" in cluster.refusal(split(12, 4))
        assert "are promised" in cluster.refusal(split(160, 8))
        said = " ".join(cluster.converge(split(16, 8)).warnings)
        assert "As the queues follow the nodes and the budgets, waiting jobs would evict 1 running job" in said
        cluster.wait_running(owed)
    finally:
        cluster.clear_jobs()
        cluster.box.add_nodes([fleet.h100(free)])
        cluster.converge(TEAMS)


def test_an_interrupted_playbook_releases_its_hold_and_a_killed_one_is_reported(cluster):
    def held():
        return [
            queue["metadata"]["name"] for queue in cluster.list("ClusterQueue") if queue["spec"]["stopPolicy"] == "Hold"
        ]

    def interrupt_once_held(method, path):
        if "/deployments/" in path and method == "PATCH" and process.poll() is None:
            assert held()
            os.killpg(process.pid, signal.SIGINT)

    cluster.wait_running(submit(cluster, "vision", "train", 1))
    restarting = {**TEAMS, "gpufleet_start_timeout": "29m"}
    with proxied(cluster.box, interrupt_once_held) as config:
        process = start_playbook("site.yml", "-i", cluster.inventory({**restarting, "gpufleet_kubeconfig": config}))
        assert finish(process, ok=False).code
        wait_for("the hold to end", lambda: not held(), 90)
        wait_for(
            "the lock", lambda: not cluster.get("ConfigMap", "gpufleet-lock", "gpufleet-system")["data"]["renewed"]
        )
    cluster.wait_running(submit(cluster, "speech", "after", 1))

    # What a run leaves behind that is killed outright.
    hold = {"metadata": {"annotations": {"gpufleet/held-for-restart": "true"}}, "spec": {"stopPolicy": "Hold"}}
    cluster.patch("ClusterQueue", "speech", hold)
    waiting = submit(cluster, "speech", "waits", 1)
    why(cluster, waiting, "queue_held", "run site.yml again")
    assert "A run of site.yml holds speech, so no job starts there." in " ".join(report(cluster)["report"]["notes"])
    cluster.converge(restarting)
    cluster.wait_running(waiting)
    assert evictions(cluster) == {}


@pytest.mark.parametrize("placement", [None, "quota"])
def test_gpus_that_are_held_outside_the_queues_are_named_and_not_given_out_twice(tmp_path_factory, placement):
    teams = [{"name": name, "quota": {"h100": 16}} for name in ("vision", "speech")]
    variables = {"gpufleet_pools": POOLS, "gpufleet_teams": teams, "gpufleet_placement": placement}
    with started(tmp_path_factory, untainted(4)) as cluster:
        for namespace, pods in (("legacy", 2), ("lab", 1)):
            cluster.create("Namespace", namespace)
            cluster.wait_running(cluster.submit(job("old", namespace, None, {GPU: 8}, pods)))
        assert "pods outside the queues hold 24 devices, in legacy (16)" in " ".join(
            cluster.converge(variables).warnings
        )
        cluster.assert_converged(variables)
        cluster.wait_running(submit(cluster, "vision", "fits", 4))
        cluster.wait_pending(submit(cluster, "speech", "gang", 1, pods=8))
        [pool] = (row for row in report(cluster, pools=POOLS)["report"]["pools"] if row["main"])
        assert (pool["unqueued"], pool["in_use"], pool["free"]) == (24, 4, 4)

        cluster.delete("Job", "old", "legacy")
        wait_for("the old pods to go", lambda: "legacy" not in held_gpus(cluster))
        if placement:
            cluster.converge(variables)
        settles_at(cluster, {"lab": 8, "vision": 4, "speech": 8}, 0)


def test_an_inventory_of_the_last_release_takes_over_a_busy_cluster(tmp_path_factory):
    release = released.export(tmp_path_factory.mktemp("released"))
    with started(tmp_path_factory, [*h100_nodes(3), *fleet.cpu_only()]) as cluster:
        cluster.create("PriorityClass", "high", value=1000)
        cluster.create("Namespace", "vision")
        older = service("Deployment", "agent", "vision", gpus=0)
        older["spec"]["template"]["spec"] |= {"hostPID": True, "priorityClassName": "high"}
        create(cluster.api, older)
        cluster.playbook(release / "site.yml", TEAMS, env=released.environment_of(release))
        running = [submit(cluster, team, f"job-{n}", 4) for n, team in enumerate(["vision"] * 4 + ["speech"] * 2)]
        nodes = list(map(cluster.wait_running, running))
        cluster.wait_pending(waiting := submit(cluster, "speech", "waits", 4))

        said = cluster.refusal(TEAMS)
        assert said.count("would refuse the next pods of Deployment vision/agent") == 2
        assert [way for way in ("`pod_security: privileged`", "list the class", "add `drain`") if way not in said] == []
        kept = {"gpufleet_teams": [{"name": "vision", "pod_security": "privileged"}, "speech", "research"]}
        kept |= {"gpufleet_allowed_pod_priority_classes": ["high"], "gpufleet_placement": "quota"}
        assert (
            "(for Job speech/waits). Wait for them, keep the cluster as it is with `gpufleet_fair"
            in cluster.refusal(kept)
        )
        cluster.converge({**kept, "gpufleet_fair_sharing": False}, check=True)

        # Without that work, the unchanged inventory goes through.
        cluster.api.delete(path(older))
        cluster.converge(TEAMS)
        time.sleep(3)
        assert (list(map(cluster.wait_running, running)), evictions(cluster)) == (nodes, {})
        assert refusal(cluster.api, older)
        cluster.assert_converged(TEAMS)
        cluster.api.delete(path(running[0]))
        assert cluster.wait_running(waiting) == nodes[0]
