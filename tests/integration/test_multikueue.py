"""One manager and two workers of 8 and 16 GPUs: three control planes, each with the real Kueue."""

import base64
import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.accounts import may
from tests.support.admission import cron_job
from tests.support.claims import claiming
from tests.support.contention import finish, h100_nodes, settles_at, submit
from tests.support.cron_job import in_process, mounted_secret
from tests.support.multikueue import started_fleet
from tools.driver.cluster import held_gpus
from tools.driver.jobs import GPU, job
from tools.sandbox import SandboxError, fleet, wait_for

ACCOUNT = "system:serviceaccount:gpufleet-system:gpufleet-multikueue"
MEMBER = ("--as=ada", "--as-group=vision")


@pytest.fixture(scope="module")
def joined(tmp_path_factory):
    with started_fleet(tmp_path_factory, hub=[fleet.node("cpu")], east=h100_nodes(1), west=h100_nodes(2)) as joined:
        joined.preview = joined.run("site.yml", "--check")
        joined.first = joined.run(
            "site.yml", "--diff", "-vvv", "-e", f"gpufleet_plan_file={joined.hub.box.directory}/p.md"
        )
        yield joined


@pytest.fixture
def clusters(joined):
    yield joined.clusters.values()
    for cluster in joined.clusters.values():
        if cluster.box.running:
            cluster.clear_jobs()


def token(hub, worker):
    kubeconfig = base64.b64decode(hub.get("Secret", f"gpufleet-worker-{worker}", "kueue-system")["data"]["kubeconfig"])
    return json.loads(kubeconfig)["users"][0]["user"]["token"]


def worker_of(hub, submitted):
    def running():
        is_active = hub.get("Job", *(submitted["metadata"][key] for key in ("name", "namespace")))["status"].get(
            "ready"
        )
        return is_active and hub.workload(submitted)["status"].get("clusterName")

    return wait_for(f"{submitted['metadata']['name']} to run on a worker", running, 90)


def test_one_run_joins_them_as_its_preview_said_and_a_second_writes_nothing(joined):
    assert joined.preview.writes_by_cluster == {}
    for run in (joined.preview, joined.first):
        assert "h100 3 24 nvidia.com/gpu" in run.text
    assert [joined.hub.quota(team, "h100", GPU) for team in ("vision", "speech")] == ["18", "6"]
    states = joined.hub.api.list("/apis/kueue.x-k8s.io/v1beta2/multikueueclusters")
    assert [each["status"]["conditions"][0]["status"] for each in states] == ["True", "True"]
    again = joined.run("drift.yml"), joined.run("site.yml")
    assert [(run.changed, run.writes_by_cluster) for run in again] == [(0, {})] * 2

    written = "".join(path.read_text() for path in joined.hub.box.directory.glob("p-*"))
    assert "gpufleet-worker-east" in written
    assert token(joined.hub, "east").rpartition(".")[2] not in joined.first.output + written
    east = joined.clusters["east"].box
    assert may(east, ACCOUNT, "create", "jobs", "batch", "vision")
    assert not any(may(east, ACCOUNT, verb, what) for verb, what in (("get", "secrets"), ("list", "nodes")))


def test_jobs_fill_both_workers_and_their_status_comes_back(joined, clusters):
    hub, east, west = clusters
    jobs = [submit(hub, "vision", f"train-{number}", 8) for number in range(3)]
    assert sorted(worker_of(hub, each) for each in jobs) == ["east", "west", "west"]
    assert (held_gpus(hub), held_gpus(east), held_gpus(west)) == ({}, {"vision": 8}, {"vision": 16})
    text = joined.run("report.yml", "--limit=hub").text
    assert "west connected h100 nvidia.com/gpu 16 16 0 0" in text
    assert "h100 nvidia.com/gpu 24 0 0 24 0" in text

    # Speech is owed 6, and the manager takes them back.
    owed = submit(hub, "speech", "owed", 6)
    place = joined.clusters[worker_of(hub, owed)]
    finish(place, place.get("Job", "owed", "speech"))
    wait_for("the job to succeed on the manager", lambda: hub.get("Job", "owed", "speech")["status"].get("succeeded"))
    settles_at(west, {"vision": 16}, 0)
    settles_at(east, {"vision": 8}, 0)


def test_a_job_must_fit_one_worker_and_explain_follows_it_there(joined, clusters):
    hub, _, west = clusters
    for words, large in {
        "at most 16": job("wide", "vision", "vision", {GPU: 8}, 3),
        "8": job("fat", "vision", "vision", {GPU: 9}),
    }.items():
        with pytest.raises(SandboxError, match=f"can never start.*{words}"):
            hub.box.kubectl("create", "--filename=-", *MEMBER, input=json.dumps(large))
    with pytest.raises(SandboxError, match="claim cannot be sent to a worker"):
        hub.box.kubectl("create", "--filename=-", *MEMBER, input=json.dumps(claiming("claims", "vision", "gpus")))
    west.wait_running(submit(west, "speech", "local", 1))
    waiting = submit(hub, "vision", "whole", 8, pods=2)
    wait_for("a copy on the worker", lambda: west.list("Workload", "vision"))
    run = joined.run("explain.yml", "-e", "gpufleet_explain_job=vision/whole")
    assert "no worker has admitted it" in run.text
    assert "On east, it can never fit." in run.text
    assert "On west, it waits for quota." in run.text
    finish(west, west.get("Job", "local", "speech"))
    assert worker_of(hub, waiting) == "west"


def test_a_member_of_a_worker_cannot_pose_as_the_manager(joined):
    east = joined.clusters["east"].box
    east.kubectl("create", "rolebinding", "ada", "-n", "vision", "--clusterrole=edit", "--user=ada")
    wait_for("the binding", lambda: may(east, "ada", "create", "jobs", "batch", "vision"))
    for label in ("multikueue-origin", "prebuilt-workload-name"):
        posing = job("posing", "vision", "vision", {GPU: 1}, labels={f"kueue.x-k8s.io/{label}": "multikueue"})
        for made in (posing, cron_job(posing)):
            with pytest.raises(SandboxError, match="Only the manager of this cluster"):
                east.kubectl("create", "--filename=-", "--as=ada", input=json.dumps(made))
    honest = json.dumps(job("honest", "vision", "vision", {GPU: 1}))
    assert east.kubectl("create", "--filename=-", "--as=ada", "--dry-run=server", input=honest)


def test_a_token_is_renewed_at_half_its_life_and_jobs_go_on(joined, clusters):
    hub = joined.hub
    running, old = submit(hub, "vision", "long", 1), token(hub, "east")
    place = worker_of(hub, running)
    later = {"gpufleet_now": (datetime.now(UTC) + timedelta(days=16)).strftime("%Y-%m-%dT%H:%MZ")}
    run = joined.run("site.yml", "--limit=hub,east", hub=later)
    assert "This run has not converged west" in run.text
    assert "The token for west is due" in run.text
    assert {name: [each.name for each in writes] for name, writes in run.writes_by_cluster.items()} == {
        "east": ["gpufleet-multikueue"],
        "hub": ["gpufleet-worker-east"],
    }
    assert token(hub, "east") != old
    assert worker_of(hub, submit(hub, "vision", "next", 1))
    assert worker_of(hub, running) == place


def test_a_scheduled_run_renews_a_token_with_that_token(joined, clusters, tmp_path):
    hub, old = joined.hub, token(joined.hub, "east")
    joined.own["hub"] = {**joined.own["hub"], "gpufleet_schedule": {"image": "example.invalid/gpufleet"}}
    joined.run("site.yml")
    issued = {"gpufleet/token-issued": "2020-01-01T00:00:00+00:00"}
    hub.patch("Secret", "gpufleet-worker-east", {"metadata": {"annotations": issued}}, "kueue-system")
    folder = mounted_secret(hub, tmp_path / "settings")
    assert in_process(hub, folder) == (["update Secret kueue-system/gpufleet-worker-east"], "")
    assert (token(hub, "east") != old, in_process(hub, folder)[0]) == (True, [])
    assert sorted(worker_of(hub, submit(hub, "vision", f"next-{n}", 8)) for n in range(3)) == ["east", "west", "west"]


def test_removing_a_worker_with_jobs_needs_consent_and_they_move(joined, clusters):
    hub, east, west = clusters
    blocker = submit(west, "speech", "local", 8, pods=2)
    west.wait_running(blocker)
    moving = submit(hub, "vision", "moving", 4)
    assert worker_of(hub, moving) == "east"
    finish(west, blocker)
    without = {"gpufleet_workers": ["west"]}
    refused = joined.run("site.yml", ok=False, hub=without)
    assert refused.writes_by_cluster == {}
    assert "drops east, where these run: Job vision/moving" in refused.text
    try:
        joined.run("site.yml", "-e", "gpufleet_allow=drain", hub=without)
        settles_at(west, {"vision": 4}, 0)
        settles_at(east, {}, 0)
        assert not may(east.box, ACCOUNT, "create", "jobs", "batch", "vision")
    finally:
        joined.run("site.yml")


def test_when_a_worker_is_stopped_its_quota_stays_and_new_jobs_run_on_the_other(joined, clusters):
    """It comes last in this file, as a sandbox does not start again."""
    hub, east, _ = clusters
    east.box.stop()
    assert [worker_of(hub, submit(hub, "vision", f"after-{number}", 8)) for number in range(2)] == ["west", "west"]
    run = joined.run("site.yml", ok=False)
    assert "This run has not converged east" in run.text
    assert (run.writes_by_cluster, hub.quota("vision", "h100", GPU)) == ({}, "18")
