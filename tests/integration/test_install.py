"""The role install under the real controller. The tests share one cluster, and the first one installs Kueue."""

import hashlib
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from tests.support.cluster import started
from tests.support.insight import report
from tests.support.lifecycle import (
    CONFIG_KEY,
    CONTROLLER,
    CRD,
    INSTALL,
    MUTATING,
    NAMESPACE,
    VALIDATING,
    controller,
    live_config,
    served,
    set_status,
    unscoped_webhooks,
)
from tests.support.upstream import service_monitor_crd
from tools.driver.jobs import job
from tools.sandbox import fleet, programs, wait_for

EXTERNAL = {"gpufleet_kueue_install": "external"}


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    with started(tmp_path_factory, [fleet.a100("a100-1")], whole_manifest=True, scheduler=False) as cluster:
        yield cluster


@pytest.fixture
def cluster(empty):
    empty.converge()
    return empty


def test_a_url_is_installed_although_the_webhook_refuses_for_20_seconds(empty, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    content = programs.kueue_release().manifest.read_bytes()
    empty.box.hold_kueue()
    with served({"/manifests.yaml": content}) as (url, _), ThreadPoolExecutor() as pool:
        source = {"gpufleet_kueue_manifest": f"{url}/manifests.yaml"}
        assert "has the checksum sha256:" in empty.refusal({**source, "gpufleet_kueue_checksum": "0" * 64})

        run = pool.submit(empty.converge, {**source, "gpufleet_kueue_checksum": hashlib.sha256(content).hexdigest()})
        try:
            wait_for("the Deployment's first status", lambda: run.done() or (controller(empty) or {}).get("status"))
            set_status(empty)
            # Kueue has not run yet, so this is what was first written.
            assert [empty.get(*hooks)["metadata"]["generation"] for hooks in (MUTATING, VALIDATING)] == [1, 1]
            assert unscoped_webhooks(empty) == []
            time.sleep(20)
            assert not run.done()
        finally:
            empty.box.release_kueue()
        assert "create ClusterQueue gpufleet" in run.result().changes
    empty.assert_converged()


def test_filled_fields_and_an_unavailable_visibility_api_are_left_alone(cluster):
    conversion = cluster.get(CRD, "workloads.kueue.x-k8s.io")["spec"]["conversion"]
    assert conversion["webhook"]["clientConfig"]["caBundle"]
    assert {bool(hook["clientConfig"].get("caBundle")) for hook in cluster.get(*MUTATING)["webhooks"]} == {True}
    assert cluster.get("Secret", "kueue-webhook-server-cert", NAMESPACE)["data"]["tls.crt"]
    wait_for("aggregated rules", lambda: cluster.get("ClusterRole", "kueue-batch-admin-role").get("rules"))
    visibility = cluster.get("APIService", "v1beta2.visibility.kueue.x-k8s.io")
    assert visibility["status"]["conditions"][0]["status"] == "False"

    run = cluster.tasks([{"ansible.builtin.import_role": {"name": "gpufleet.kueue.install"}}])
    assert (run.changed, run.writes) == (0, [])
    assert "no namespace can be deleted" in run.text
    assert "no namespace can be deleted" in " ".join(report(cluster)["report"]["notes"])


def test_without_its_gate_the_visibility_api_is_not_installed(cluster):
    off = {"gpufleet_kueue_config": {"featureGates": {"VisibilityOnDemand": False}}}
    assert not [text for text in cluster.converge(off).warnings if "visibility" in text]
    assert not [name for name in cluster.names("APIService") if "visibility" in name]
    cluster.create("Namespace", "brief")
    cluster.delete("Namespace", "brief")
    wait_for("the namespace to go", lambda: not cluster.get("Namespace", "brief"), 90)
    cluster.assert_converged(off)
    cluster.converge()


def test_aks_is_told_to_leave_the_webhooks_alone(cluster):
    for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"):
        assert [obj["metadata"]["annotations"]["admissions.enforcer/disabled"] for obj in cluster.list(kind)] == [
            "true"
        ]


def test_the_controller_restarts_exactly_when_its_configuration_changes(cluster):
    starts, changed = cluster.box.kueue_starts(), {"gpufleet_kueue_config": {"clientConnection": {"qps": 70}}}
    assert cluster.converge(changed, INSTALL).changes == [
        f"update ConfigMap {NAMESPACE}/kueue-manager-config",
        f"update Deployment {NAMESPACE}/{CONTROLLER}",
    ]
    assert live_config(cluster)["clientConnection"] == {"qps": 70, "burst": 500}
    cluster.assert_converged(changed, INSTALL)
    assert cluster.box.kueue_starts() == starts + 1

    # The controller may have started on a hand edit.
    edited = yaml.safe_dump({**live_config(cluster), "manageJobsWithoutQueueName": True})
    cluster.patch("ConfigMap", "kueue-manager-config", {"data": {CONFIG_KEY: edited}}, NAMESPACE)
    cluster.converge(changed, INSTALL)
    assert "manageJobsWithoutQueueName" not in live_config(cluster)
    assert cluster.box.kueue_starts() == starts + 2


def test_hand_edits_are_repaired_without_touching_certificates(cluster):
    starts, hooks = cluster.box.kueue_starts(), cluster.get(*MUTATING)["webhooks"]
    certificate = cluster.get("Secret", "kueue-webhook-server-cert", NAMESPACE)["data"]
    cluster.patch(*MUTATING, {"webhooks": [{**hook, "namespaceSelector": {}} for hook in hooks]})
    cluster.patch("Secret", "kueue-webhook-server-cert", {"metadata": {"labels": {"gpufleet/stage": "x"}}}, NAMESPACE)
    cluster.patch("ClusterRole", "kueue-job-viewer-role", {"rules": []})
    cluster.delete("ClusterRole", "kueue-job-editor-role")

    assert sorted(cluster.converge(stages=INSTALL).changes) == [
        "create ClusterRole kueue-job-editor-role",
        "update ClusterRole kueue-job-viewer-role",
        f"update {MUTATING[0]} {MUTATING[1]}",
        f"update Secret {NAMESPACE}/kueue-webhook-server-cert",
    ]
    assert cluster.get(*MUTATING)["webhooks"] == hooks
    assert cluster.get("Secret", "kueue-webhook-server-cert", NAMESPACE)["data"] == certificate
    assert cluster.box.kueue_starts() == starts
    cluster.assert_converged()


def test_a_namespace_with_someone_elses_local_queue_stays_in_scope(cluster):
    cluster.create("Namespace", "theirs")
    cluster.create("LocalQueue", "theirs", "theirs", spec={"clusterQueue": "theirs"})
    assert cluster.converge(stages=INSTALL).changes == ["update Namespace theirs"]
    assert cluster.submit(job("held", "theirs", "theirs"))["spec"]["suspend"] is True
    assert cluster.submit(job("free", "default", "theirs"))["spec"]["suspend"] is False


def test_the_assets_come_and_go(cluster):
    assets = {"gpufleet_kueue_prometheus": True, "gpufleet_kueue_visibility_apf": True}
    assert "gpufleet_kueue_prometheus: the cluster has no ServiceMonitor CRD" in cluster.refusal(assets, INSTALL)
    cluster.box.kubectl("apply", "--server-side", "-f", service_monitor_crd())
    wait_for("the ServiceMonitor API", lambda: cluster.api.get("/apis/monitoring.coreos.com/v1"))

    assets["gpufleet_alert_labels"] = {"release": "stack"}
    created = cluster.converge(assets, INSTALL).changes
    assert cluster.list("ServiceMonitor", labelSelector="release=stack")
    assert {"FlowSchema", "PriorityLevelConfiguration", "ServiceMonitor"} <= {change.split()[1] for change in created}
    cluster.assert_converged(assets, INSTALL)
    deleted = cluster.converge(stages=INSTALL).changes
    assert sorted(deleted) == sorted(change.replace("create", "delete") for change in created)


def test_external_only_checks(cluster):
    with cluster.no_writes():
        [warning] = cluster.converge(EXTERNAL, INSTALL).warnings
    assert "visibility API does not answer" in warning
    hooks = cluster.get(*MUTATING)["webhooks"]
    cluster.patch(*MUTATING, {"webhooks": [{**hook, "namespaceSelector": {}} for hook in hooks]})
    with cluster.no_writes():
        warnings = cluster.converge({**EXTERNAL, "gpufleet_kueue_config": {"webhook": {"port": 1}}}, INSTALL).warnings
    assert "refused in unmanaged namespaces too" in warnings[1]
    assert "differs in webhook.port" in warnings[2]
    assert "the cluster runs v0.19.2" in cluster.refusal({**EXTERNAL, "gpufleet_kueue_version": "0.17.0"}, INSTALL)


def test_while_kueue_is_down_other_namespaces_work_and_external_says_so(cluster):
    cluster.box.hold_kueue()
    assert cluster.submit(job("unaffected", "default", None))["spec"]["suspend"] is False
    assert "0 of 1 pods are available" in cluster.refusal({**EXTERNAL, "gpufleet_wait_timeout": 1}, INSTALL)
