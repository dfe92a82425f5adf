"""`kubectl gpufleet`, as a member and as an administrator of a full cluster."""

import json
import re
import sys
from datetime import datetime

import pytest
import yaml
from ansible_collections.gpufleet.kueue.plugins.module_utils._kubectl import completion
from ansible_collections.gpufleet.kueue.plugins.module_utils._kubectl.access import open_kubeconfig
from ansible_collections.gpufleet.kueue.plugins.module_utils._kubectl.preview import preview

from tests.support.cluster import started
from tests.support.contention import POOLS, finish, h100_nodes, submit
from tests.support.manual import recipe
from tests.support.metrics import HOUR, held, steady
from tools.driver.jobs import GPU, TIME_LIMIT_LABEL, job
from tools.driver.plugin import run_plugin, start_plugin
from tools.sandbox import wait_for
from tools.sandbox.prometheus import Prometheus

pytestmark = pytest.mark.extended

ADA = ("--as=ada", "--as-group=vision")
MEMBERS = {"groups": ["vision"], "access": "interactive"}
VISION = {"name": "vision", "members": MEMBERS, "budget": {"gpu_hours": {"h100": 5000}}}


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    with (
        started(tmp_path_factory, h100_nodes(2), mutating_policies=True) as cluster,
        Prometheus(tmp_path_factory.mktemp("prometheus")) as cluster.prometheus,
    ):
        teams = {"gpufleet_teams": [VISION, "speech"], "gpufleet_prometheus_url": cluster.prometheus.url}
        cluster.converge({"gpufleet_pools": POOLS, **teams})
        cluster.ada = cluster.box.kubeconfig_for("ada", ["vision"])
        yield cluster


def as_ada(cluster, manifest):
    return json.loads(cluster.box.kubectl("create", "-f-", "-ojson", *ADA, input=json.dumps(manifest)))


def fill(cluster, seconds=None):
    """Both teams use their 8 GPUs, and vision has two jobs waiting."""
    limit = {TIME_LIMIT_LABEL: str(seconds)} if seconds else {}
    running = [as_ada(cluster, job(f"train-{n}", "vision", "vision", {GPU: 4}, labels=limit)) for n in "ab"]
    for each in running:
        cluster.wait_running(each)
    cluster.wait_running(submit(cluster, "speech", "secret-project", 8))
    waiting = [as_ada(cluster, job("tune", "vision", "vision", {GPU: 8}))]
    cluster.wait_pending(waiting[0])
    return running, waiting


def test_a_member_sees_the_teams_jobs_and_nothing_of_others(cluster):
    running, _ = fill(cluster)
    listed = run_plugin(cluster.ada, "queue", "-n", "vision")
    rows = [line.split(None, 6) for line in listed.stdout.splitlines()]
    assert [row[:4] + row[5:] for row in rows] == [
        ["NAME", "USER", "GPUS", "POOL", "PLACE", "STATUS"],
        ["train-a", "ada", "4", "h100", "-", "running"],
        ["train-b", "ada", "4", "h100", "-", "running"],
        ["tune", "ada", "8", "-", "1", "waits for quota"],
    ]
    explained = run_plugin(cluster.ada, "-n", "vision", "why", "job/tune")
    assert "It must borrow, and other teams use what could be lent" in explained.stdout
    assert "sees only its team's" in explained.stdout
    everywhere = run_plugin(cluster.ada, "queue", "-A", "-o", "yaml")
    assert [each["starts_by"] for each in yaml.safe_load(everywhere.stdout)["jobs"]] == [None] * 3
    assert "secret-project" not in explained.stdout + everywhere.stdout
    denied = run_plugin(cluster.ada, "queue", "-n", "speech")
    assert (denied.returncode, denied.stdout) == (1, "")
    assert (
        "may not see the queues of the namespace speech. Give -n with one of your teams' namespaces: vision."
        in denied.stderr
    )
    quota = json.loads(run_plugin(cluster.ada, "quota", "-A", "-ojson").stdout)["quota"]
    assert quota == [{"queue": "vision", "pool": "h100", "resource": GPU, "quota": 8, "in_use": 8, "may_borrow": None}]
    assert "secret-project" in run_plugin(cluster.box.kubeconfig, "queue", "-A", "-o", "wide").stdout

    with start_plugin(cluster.ada, "queue", "-n", "vision", "--watch") as watching:
        try:
            assert len([watching.stdout.readline() for _ in rows]) == 4
            finish(cluster, running[0])
            wait_for("the job's end", lambda: watching.stdout.readline() == "train-a has ended, or was deleted\n", 30)
        finally:
            watching.kill()
    counted = run_plugin(cluster.ada, "usage", "-n", "vision")
    assert re.search(r"vision +h100 +\S+ +at least 0\.\d +5,000 a month +warn", counted.stdout)
    now = int(float(cluster.prometheus.query("vector(time())")[0]["value"][1]))
    cluster.prometheus.write(
        each for team in ("vision", "speech") for each in held(team, steady(8, now - HOUR, now), 8)
    )
    whole = run_plugin(cluster.ada, "usage", "-A", "-ojson", GPUFLEET_PROMETHEUS_URL=cluster.prometheus.url)
    [found] = json.loads(whole.stdout)["usage"]
    hours = min(HOUR, now - datetime.fromisoformat(found["since"]).timestamp()) / HOUR
    assert (found["team"], found["budget"], found["gpu_hours"]) == ("vision", 5000, pytest.approx(8 * hours, abs=1))


def test_a_job_starts_by_the_time_that_it_is_given(cluster):
    _, [waiting] = fill(cluster, seconds=20)
    jobs = json.loads(run_plugin(cluster.ada, "queue", "-n", "vision", "-ojson").stdout)["jobs"]
    [latest] = (datetime.fromisoformat(each["starts_by"]) for each in jobs if each["name"] == "tune")
    cluster.wait_running(waiting)
    [admitted] = (c for c in cluster.workload(waiting)["status"]["conditions"] if c["type"] == "Admitted")
    assert 0 <= (latest - datetime.fromisoformat(admitted["lastTransitionTime"])).total_seconds() < 180


def test_a_manifest_is_judged_before_it_is_submitted(cluster, tmp_path):
    def verdicts(gpus):
        clients = (open_kubeconfig(str(each), None)[0] for each in (cluster.ada, cluster.box.kubeconfig))
        manifest = job("session", "vision", "vision", {GPU: gpus})
        return [preview(client, [manifest], "default").data["jobs"][0]["verdict"] for client in clients]

    cluster.wait_running(submit(cluster, "speech", "secret-project", 8, pods=2))
    assert [verdicts(gpus) for gpus in (4, 9)] == [["starts"] * 2, ["refused"] * 2]
    session = as_ada(cluster, recipe("An interactive GPU pod", "members"))
    [pod] = cluster.wait_running(session) and cluster.pods(session)
    exec_rights = ("auth", "can-i", "create", f"pod/{pod['metadata']['name']}", "--subresource=exec", "-nvision", *ADA)
    assert cluster.box.kubectl(*exec_rights) == "yes\n"
    assert verdicts(8) == ["unknown", "starts"]
    cluster.wait_running(submit(cluster, "speech", "own", 8))
    assert verdicts(8) == ["unknown", "waits"]
    cluster.wait_pending(submit(cluster, "vision", "ahead", 8))
    assert verdicts(8) == ["waits", "waits"]

    misspelt = job("typo", "vision", "vision", {GPU: 1})
    misspelt["spec"]["paralelism"] = 2
    [judged] = preview(open_kubeconfig(str(cluster.ada), None)[0], [misspelt], "vision").data["jobs"]
    assert (judged["verdict"], 'unknown field "spec.paralelism"' in judged["reason"]) == ("refused", True)

    hostile = job("x", "vision", "vision\x1b[2J", {GPU: 1})
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(hostile), "utf-16")
    refused = run_plugin(cluster.ada, "why", "-f", tmp_path / "job.yaml")
    assert (refused.returncode, "would be refused" in refused.stdout, "\x1b" in refused.stdout) == (1, True, False)


def test_it_takes_a_context_with_an_exec_plugin_and_completes_names(cluster, tmp_path, monkeypatch, capsys):
    cluster.wait_running(submit(cluster, "vision", "train", 1))
    config = yaml.safe_load(cluster.box.kubeconfig.read_text())
    api = "client.authentication.k8s.io/v1"
    answer = {"apiVersion": api, "kind": "ExecCredential", "status": {"token": cluster.box.token}}
    config["users"].append(
        {"name": "sso", "user": {"exec": {"apiVersion": api, "command": "echo", "args": [json.dumps(answer)]}}}
    )
    config["contexts"].append(
        {"name": "work", "context": {**config["contexts"][0]["context"], "user": "sso", "namespace": "vision"}}
    )
    (tmp_path / "config").write_text(json.dumps(config))
    options = ("--kubeconfig", str(tmp_path / "config"), "--context", "work")
    assert "train" in run_plugin(tmp_path / "absent", "queue", *options).stdout
    for typed, offered in (((*options, "why", "t"), "train"), (("quo",), "quota"), ((*options, "-n", "s"), "speech")):
        monkeypatch.setattr(sys, "argv", ["kubectl_complete-gpufleet", *typed])
        completion.main()
        assert [line.partition("\t")[0] for line in capsys.readouterr().out.splitlines()] == [offered, ":4"]
