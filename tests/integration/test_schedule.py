"""The CronJob's own command, under its own account, with the real Kueue and Prometheus. Samples are model-written."""

import os
import signal
import time
from datetime import UTC, datetime

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.names import IDLE_ANNOTATION
from ansible_collections.gpufleet.kueue.plugins.module_utils._run import scheduled
from ansible_collections.gpufleet.kueue.plugins.module_utils._run.pipeline import plan_removal, run_removal

from tests.support.accounts import account, may
from tests.support.admission import create, service
from tests.support.cluster import started
from tests.support.contention import POOLS, evictions, h100_nodes, submit
from tests.support.crds import install_rule_crd
from tests.support.cron_job import (
    ACCOUNT,
    NAME,
    NAMESPACE,
    in_process,
    mounted_secret,
    run_cron_job,
    start_cron_job,
)
from tests.support.exporters import UTIL, nvidia, samples
from tests.support.insight import client_of, follow, report, why
from tests.support.metrics import HOUR, held, row, steady, usage
from tools.driver.jobs import GPU, job
from tools.sandbox import SandboxError, fleet, wait_for
from tools.sandbox.prometheus import PASSWORD, USER, Prometheus

pytestmark = pytest.mark.extended

TEAMS = [{"name": "vision", "members": {"groups": ["vision"]}}, {"name": "speech"}]
SCHEDULED = {
    "gpufleet_pools": POOLS,
    "gpufleet_teams": TEAMS,
    "gpufleet_alerts": True,
    "gpufleet_schedule": {"image": "registry.example.com/gpufleet:0.4.0"},
}


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    with started(tmp_path_factory, h100_nodes(2)) as cluster:
        install_rule_crd(cluster)
        yield cluster


def instant(seconds):
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"


def quotas(cluster):
    return [int(cluster.quota(team["name"], "h100", GPU)) for team in TEAMS]


def events(cluster, namespace, reason):
    found = cluster.api.list(f"/api/v1/namespaces/{namespace}/events", fieldSelector=f"reason={reason}")
    return [(each["involvedObject"]["name"], each["message"]) for each in found]


def test_time_and_hardware_take_effect_with_nobody_there(cluster, tmp_path):
    with Prometheus(tmp_path, secured=True) as prometheus:
        cluster.converge(SCHEDULED)
        now = int(time.time())
        times = {"from": instant(now + 3600), "until": instant(now + 7200)}
        variables = {
            **SCHEDULED,
            "gpufleet_teams": [TEAMS[0], {**TEAMS[1], "budget": {"gpu_hours": {"h100": 0.1}, "when_spent": "hold"}}],
            "gpufleet_reservations": [{"name": "deadline", "team": "vision", "quota": {"h100": 14}, **times}],
            "gpufleet_prometheus_url": prometheus.url,
            "gpufleet_prometheus_ca_cert": str(prometheus.ca_file),
            "gpufleet_prometheus_username": USER,
            "gpufleet_prometheus_password": PASSWORD,
        }
        assert "gpufleet_schedule: is required" in cluster.refusal({**variables, "gpufleet_schedule": None})
        awx = {"gpufleet_kubeconfig": str(account(cluster.box, "apply").kubeconfig)}
        shown = cluster.site({**variables, **awx}, "--diff", "-vvv").output
        assert "update Secret gpufleet-system/gpufleet-schedule" in shown
        assert PASSWORD not in shown + str([cluster.list(kind) for kind in ("ConfigMap", "CronJob")])

        # Each of a person's runs is as at an earlier time, so that the CronJob finds a boundary passed.
        variables["gpufleet_reservations"][0]["from"] = instant(now - 600)
        cluster.converge({**variables, "gpufleet_now": instant(now - 900)})
        assert quotas(cluster) == [8, 8]
        cluster.box.add_nodes([fleet.h100("h100-3")])
        run = run_cron_job(cluster)
        assert (quotas(cluster), run.warnings) == ([14, 10], [w for w in run.warnings if "no data of Kueue" in w])
        running = [submit(cluster, team["name"], "train", 8) for team in TEAMS]
        [lost] = {"h100-1", "h100-2", "h100-3"} - {node for each in running for node in cluster.wait_running(each)}

        variables["gpufleet_reservations"][0]["until"] = instant(now - 60)
        cluster.converge({**variables, "gpufleet_now": instant(now - 300)})
        assert quotas(cluster) == [14, 10]
        cluster.delete("Node", lost)
        prometheus.write(held("speech", steady(8, now - HOUR, now + 300), 8))
        assert "Team speech has spent its budget" in run_cron_job(cluster).text
        assert (quotas(cluster), evictions(cluster)) == ([8, 8], {})
        assert cluster.get("LocalQueue", "speech", "speech")["spec"]["stopPolicy"] == "Hold"

        assert [(each.resource, each.name) for each in run_cron_job(cluster).writes] == [("configmaps", NAME)]
        cluster.assert_converged(variables)
    # Prometheus is down now, and its address may have come from a vault.
    said = run_cron_job(cluster, ok=False).text
    [(_, event)] = events(cluster, NAMESPACE, "RunFailed")
    assert "The budgets were not checked" in event
    assert prometheus.url not in said + event


def test_its_account_can_do_no_more(cluster, tmp_path):
    cluster.converge(SCHEDULED)
    rbac = "rbac.authorization.k8s.io"
    assert may(cluster.box, ACCOUNT, "patch", "clusterqueues", "kueue.x-k8s.io")
    forbidden = [
        *(
            (verb, "secrets", "", name)
            for verb in ("get", "list", "patch")
            for name in ("vision", NAMESPACE, "kueue-system")
        ),
        *((verb, each, rbac, "") for verb in ("create", "patch", "bind") for each in ("clusterroles", "rolebindings")),
        ("patch", "deployments", "apps", "kueue-system"),
        ("patch", "configmaps", "", "kueue-system"),
        ("create", "customresourcedefinitions", "apiextensions.k8s.io", ""),
        ("patch", "cronjobs", "batch", NAMESPACE),
        ("create", "pods", "", NAMESPACE),
        ("delete", "jobs", "batch", "vision"),
        ("patch", "workloads", "kueue.x-k8s.io", "vision"),
        ("create", "validatingadmissionpolicies", "admissionregistration.k8s.io", ""),
    ]
    assert [each for each in forbidden if may(cluster.box, ACCOUNT, *each)] == []
    with pytest.raises(SandboxError, match="only the limits of a namespace"):
        cluster.box.kubectl("label", "namespace", "vision", "gpufleet/admission-", f"--as={ACCOUNT}")

    # What it may not repair does not keep it from its own work, such as a new kind of node.
    cluster.delete("RoleBinding", "gpufleet-members", "vision")
    cluster.box.add_nodes([fleet.mi300x("amd")])
    changes, warnings = in_process(cluster, mounted_secret(cluster, tmp_path / "settings"))
    assert "left to the next run of site.yml: create RoleBinding vision/gpufleet-members" in warnings
    assert "update Node amd" in changes
    assert cluster.wait_running(cluster.submit(job("new", "vision", "vision", {"amd.com/gpu": 4}))) == ["amd"]
    assert in_process(cluster, tmp_path / "settings")[0] == []
    cluster.clear_jobs()
    cluster.delete("Node", "amd")
    with pytest.raises(Failure, match="add `shrink`"):
        in_process(cluster, tmp_path / "settings")
    cluster.converge({**SCHEDULED, "gpufleet_allow": ["shrink"]})


def test_it_never_undoes_a_persons_run_and_its_failure_is_seen(cluster, tmp_path, monkeypatch):
    cluster.converge(SCHEDULED)
    edited = {**SCHEDULED, "gpufleet_teams": [{**TEAMS[0], "share": 3}, TEAMS[1]]}
    assert "they pause until" in " ".join(cluster.converge(edited, ["queues"]).warnings)
    assert "which a scheduled run would undo" in run_cron_job(cluster, ok=False).text
    assert quotas(cluster) == [12, 4]
    assert any(
        "run all of site.yml" in message for name, message in events(cluster, NAMESPACE, "RunFailed") if name == NAME
    )
    assert "The last scheduled run failed" in " ".join(report(cluster)["report"]["notes"])
    assert "The last scheduled run failed" in cluster.playbook("drift.yml", edited, ok=False).text
    cluster.converge(edited)

    # A person's whole run falls between this one's plan and its first write.
    def after_a_person(*arguments):
        cluster.converge(SCHEDULED)
        run_locked(*arguments)

    run_locked, folder = scheduled.run_locked, mounted_secret(cluster, tmp_path / "settings")
    cluster.box.add_nodes([fleet.h100("h100-9")])
    with monkeypatch.context() as patched, pytest.raises(Failure, match="Another run"):  # noqa: PT012
        patched.setattr(scheduled, "run_locked", after_a_person)
        in_process(cluster, folder)
    # This pod had its Secret mounted before that run.
    with pytest.raises(Failure, match="would undo"):
        in_process(cluster, folder)
    assert quotas(cluster) == [12, 12]

    (folder / "release").write_text("v9.0.0")
    with pytest.raises(Failure, match=r"Set gpufleet_schedule\.image to an image of v9\.0\.0"):
        in_process(cluster, folder)
    cluster.delete("Node", "h100-9")
    in_process(cluster, mounted_secret(cluster, tmp_path / "current"))
    assert (quotas(cluster), "scheduled" in " ".join(report(cluster)["report"]["notes"])) == ([8, 8], False)


def test_a_killed_run_is_finished_by_the_next(cluster, tmp_path):
    cluster.converge(SCHEDULED)
    cluster.box.add_nodes([fleet.h100("h100-8")])
    # Without Kueue's webhook, the run gets as far as the queues.
    cluster.box.hold_kueue()
    process = start_cron_job(cluster)
    wait_for("the node's label", lambda: "gpufleet/pool" in cluster.get("Node", "h100-8")["metadata"]["labels"], 120)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    cluster.box.release_kueue()
    assert quotas(cluster) == [8, 8]
    run_cron_job(cluster)
    assert quotas(cluster) == [12, 12]
    cluster.assert_converged(SCHEDULED)
    cluster.delete("Node", "h100-8")


def test_an_idle_notebook_gives_way_and_other_jobs_run_on(cluster, tmp_path):
    serving = {"name": "serving", "quota": {"h100": 2}, "preemptible": False}
    teams = [{"name": "vision", "max_idle": "30m", "queues": [serving]}]
    with Prometheus(tmp_path) as prometheus:
        variables = {**SCHEDULED, "gpufleet_teams": teams, "gpufleet_prometheus_url": prometheus.url}
        cluster.converge(variables)
        # By name: its GPUs, and its use by the minutes ago.
        uses = {
            "notebook": (2, 0),
            "paused": (2, lambda ago: 90 if ago > 45 else 0),
            "busy": (4, 90),
            "just-woke": (2, lambda ago: 90 if ago < 0.6 else 0),
            "unseen": (1, None),
            "patchy": (1, 0),
            "stale": (2, 0),
            "model": (2, 0),
        }
        create(cluster.api, service("StatefulSet", "notebook", "vision", "vision", 2))
        jobs = {
            name: cluster.submit(job(name, "vision", "serving" if name == "model" else "vision", {GPU: gpus}))
            for name, (gpus, _) in uses.items()
            if name != "notebook"
        }
        running = lambda: cluster.list("Pod", "vision", fieldSelector="status.phase=Running")  # noqa: E731
        wait_for("all to run", lambda: len(running()) == len(uses))
        now, series = int(time.time()), []
        for pod in (each["metadata"]["name"] for each in running()):
            cluster.api.patch(
                cluster.path("Pod", pod, "vision") + "/status", {"status": {"startTime": instant(now - 2 * HOUR)}}
            )
            gpus, use = uses[name := pod.rpartition("-")[0]]
            values = samples(now, use, 110, 6 if name == "stale" else -10)
            values = {at: n for at, n in values.items() if name != "patchy" or not 600 < now - at < 1100}
            series += [nvidia(UTIL, "vision", pod, values, gpu) for gpu in range(gpus) if use is not None]
        prometheus.write([*series, *held("vision", steady(16, now - HOUR, now + 600), 16)])
        folder = mounted_secret(cluster, tmp_path / "settings")
        assert in_process(cluster, folder)[0] == []

        waiting = submit(cluster, "vision", "next", 2)
        cluster.wait_pending(waiting)
        with cluster.no_writes():
            named = cluster.converge(variables, check=True).warnings
        assert "need the GPUs of these idle ones: StatefulSet vision/notebook. This run warns" in " ".join(named)
        cluster.converge({**variables, "gpufleet_kubeconfig": str(account(cluster.box, "apply").kubeconfig)})
        [(name, message)] = events(cluster, "vision", "IdleGPUs")
        assert (name, "the next run" in message, len(running())) == ("notebook", True, len(uses))

        assert in_process(cluster, folder)[0] == []
        [warned] = (each for each in cluster.list("Workload", "vision") if "notebook" in each["metadata"]["name"])
        earlier = {"metadata": {"annotations": {IDLE_ANNOTATION: f"warned {instant(now - 600)}"}}}
        cluster.patch("Workload", warned["metadata"]["name"], earlier, "vision")

        assert "suspend Workload vision/statefulset-notebook" in run_cron_job(cluster).text
        cluster.wait_running(waiting)
        assert all(cluster.flavor(each) for each in jobs.values())
        notebook = cluster.get("StatefulSet", "notebook", "vision")
        found = why(cluster, notebook, "idle", "idle for 30m")
        assert in_process(cluster, folder)[0] == []
        time.sleep(2)
        period = {**variables, "gpufleet_usage_from": instant(now - 600)}
        assert 0 < row(usage(prometheus, period, client_of(cluster))["usage"], "team", "vision")["won_back"] < 0.2

        follow(cluster, None, found)
        marks = cluster.converge({**variables, "gpufleet_kubeconfig": str(account(cluster.box, "apply").kubeconfig)})
        assert "update ConfigMap gpufleet-system/gpufleet-idle" in marks.changes
        cluster.delete("Job", "next", "vision")
        wait_for("the notebook", lambda: "notebook-0" in (pod["metadata"]["name"] for pod in running()))
    cluster.delete("StatefulSet", "notebook", "vision")


def test_an_uninstall_removes_it_first(cluster):
    cluster.converge({**SCHEDULED, "gpufleet_allow": ["drain"]})
    client, mark = client_of(cluster), cluster.box.audit.mark()
    run_removal(client, *plan_removal(cluster.base, lambda: client, Problems()))
    writes = cluster.box.audit.writes_since(mark)
    assert [each.resource for each in writes[:2]] == ["cronjobs", "secrets"]
    left = (cluster.names(kind) for kind in ("CronJob", "Secret", "ConfigMap", "ClusterRole", "Role", "ServiceAccount"))
    assert not any(NAME in names for names in left)
