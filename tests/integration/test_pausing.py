"""Pausing a team, and removing one."""

import pytest

from tests.support.admission import create, pod, refusal, service
from tests.support.cluster import started
from tests.support.contention import POOLS, evictions, h100_nodes, settles_at, submit
from tests.support.insight import shell, why
from tools.driver.cluster import held_gpus
from tools.driver.jobs import GPU, job
from tools.sandbox import wait_for

pytestmark = pytest.mark.extended

INTERNS = {"name": "interns", "queues": [{"name": "notebooks", "quota": {"h100": 2}}]}


def variables(*interns, **more):
    return {"gpufleet_pools": POOLS, "gpufleet_teams": ["vision", *interns], **more}


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    with started(tmp_path_factory, h100_nodes(2)) as cluster:
        yield cluster


def test_a_paused_team_starts_nothing_and_a_drained_one_runs_nothing(cluster):
    cluster.converge(variables(INTERNS))
    own, borrowing = (submit(cluster, "interns", name, 4) for name in ("own", "borrowing"))
    for each in (own, borrowing, submit(cluster, "interns", "more", 4)):
        cluster.wait_running(each)

    paused = variables({**INTERNS, "paused": True})
    assert [text for text in cluster.converge(paused).warnings if "stopPolicy" in text] == []
    cluster.assert_converged(paused)
    waiting = [cluster.submit(job(queue, "interns", queue, {GPU: 1})) for queue in ("interns", "notebooks")]
    for each in waiting:
        why(cluster, each, "queue_held", "Its team is paused")
    assert (held_gpus(cluster), evictions(cluster)) == ({"interns": 12}, {})
    # What it has borrowed can still be taken back.
    cluster.wait_running(submit(cluster, "vision", "owed", 4, pods=2))

    draining = variables({**INTERNS, "paused": "drain"})
    assert "LocalQueue interns/interns: would be drained, but holds 2 jobs" in cluster.refusal(draining)
    cluster.converge({**draining, "gpufleet_allow": ["drain"]})
    settles_at(cluster, {"vision": 8}, 1)
    cluster.assert_converged(draining)

    cluster.converge(variables(INTERNS))
    wait_for("its jobs to start again", lambda: held_gpus(cluster).get("interns", 0) > 4)


def test_a_removed_teams_namespace_stays_closed_to_gpus_until_it_is_released(cluster):
    cluster.converge(variables(INTERNS))
    create(cluster.api, service("Deployment", "model", "interns", "interns"))
    create(cluster.api, pod("shell", "interns", "interns"))
    train = submit(cluster, "interns", "train", 1)
    wait_for("all three to run", lambda: held_gpus(cluster) == {"interns": 3})

    assert "A running bare Pod is deleted" in cluster.refusal(variables())
    warnings = cluster.converge(variables(gpufleet_allow=["drain"])).warnings
    [deleted], [waits], [closed] = (
        [w for w in warnings if words in w] for words in ("be deleted,", "will wait", "closed")
    )
    assert ("Pod interns/shell" in deleted, "Job interns/train" in waits, "Pod" in waits) == (True, True, False)
    cluster.assert_converged(variables())

    wait_for(
        "the label to be in force", lambda: "no longer belongs" in (refusal(cluster.api, pod("new", "interns")) or "")
    )
    cluster.patch("Deployment", "model", {"spec": {"replicas": 3}}, "interns")
    wait_for(
        "its pods to be refused", lambda: "no longer belongs" in str(cluster.get("Deployment", "model", "interns"))
    )
    assert (held_gpus(cluster), cluster.get("Pod", "shell", "interns")) == ({}, None)
    assert cluster.get("Job", "train", "interns")["spec"]["suspend"], train
    assert refusal(cluster.api, pod("copy-data", "interns", gpus=0)) is None

    shell(cluster, None, closed[closed.index("kubectl") :])
    wait_for("the namespace to open", lambda: refusal(cluster.api, pod("new", "interns")) is None)
    cluster.converge(variables())
    assert [name for name in cluster.names("ValidatingAdmissionPolicy") if "closed" in name] == []
    cluster.delete("Deployment", "model", "interns")
