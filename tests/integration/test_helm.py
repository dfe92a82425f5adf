"""Kueue as a Helm release, on one cluster that each test leaves as the next one expects it.

Helm 4 installs it, and Helm 3 makes one of the upgrades.
"""

import json
import os
import subprocess

import pytest
import yaml

from tests.support.cluster import started
from tests.support.lifecycle import (
    CRD,
    INSTALL,
    MUTATING,
    NAMESPACE,
    controller,
    live_config,
    uninstall,
    unscoped_webhooks,
)
from tools.driver.jobs import GPU, job
from tools.sandbox import fleet, programs

MANIFEST = {"gpufleet_kueue_install": "manifest"}
SWITCH = {"gpufleet_allow": ["adopt", "replace"]}
ROLE = [{"ansible.builtin.import_role": {"name": "gpufleet.kueue.install"}}]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with started(tmp_path_factory, [fleet.a100("a100-1")], whole_manifest=True) as cluster:
        cluster.base |= {
            "gpufleet_kueue_install": "helm",
            "gpufleet_kueue_chart": str(programs.kueue_release().chart),
            "gpufleet_kueue_helm_binary": str(programs.binary("helm4")),
        }
        yield cluster


def helm(cluster, *arguments):
    env = {"HOME": str(cluster.box.directory), "KUBECONFIG": str(cluster.box.kubeconfig), "PATH": os.defpath}
    command = [programs.binary("helm"), "--namespace", NAMESPACE, *arguments]
    return subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout


def releases(cluster):
    return [(item["revision"], item["status"]) for item in json.loads(helm(cluster, "list", "--all", "-o", "json"))]


def test_check_mode_plans_the_queues_on_the_charts_crds(cluster):
    run = cluster.site(None, "--check", "--diff")
    assert run.writes == []
    assert "Helm release kueue-system/kueue (create)" in run.output
    assert "ClusterQueue gpufleet (create)" in run.output


def test_one_run_installs_and_the_next_writes_nothing(cluster):
    # An inventory's kubeconfig wins over the environment, for Helm too.
    run = cluster.site(env={"K8S_AUTH_HOST": "https://127.0.0.1:1", "K8S_AUTH_API_KEY": "for-another-cluster"})
    assert releases(cluster) == [("1", "deployed")]
    assert [write.verb for write in run.writes if write.resource == "mutatingwebhookconfigurations"] == ["create"]
    assert unscoped_webhooks(cluster) == []
    assert cluster.wait_running(cluster.submit(job("train", "gpufleet", "gpufleet", {GPU: 1})))
    cluster.assert_converged()


def test_hand_edits_are_repaired_without_a_new_revision(cluster):
    starts, hooks = cluster.box.kueue_starts(), cluster.get(*MUTATING)["webhooks"]
    cluster.patch(*MUTATING, {"webhooks": [{**hook, "namespaceSelector": {}} for hook in hooks]})
    cluster.patch("APIService", "v1beta2.visibility.kueue.x-k8s.io", {"spec": {"versionPriority": 7}})
    cluster.delete("ClusterRole", "kueue-job-editor-role")
    assert len(cluster.converge().changes) == 3
    assert cluster.get(*MUTATING)["webhooks"] == hooks
    assert (releases(cluster), cluster.box.kueue_starts()) == ([("1", "deployed")], starts)
    cluster.assert_converged()


def test_a_changed_configuration_restarts_once_with_a_token_from_the_environment(cluster):
    box, starts = cluster.box, cluster.box.kueue_starts()
    cluster.base["gpufleet_kueue_config"] = {"clientConnection": {"qps": 70}}
    env = {"K8S_AUTH_HOST": box.server, "K8S_AUTH_API_KEY": box.token, "K8S_AUTH_SSL_CA_CERT": box.ca_file}
    helm3 = {"gpufleet_kueue_helm_binary": str(programs.binary("helm"))}
    run = cluster.tasks(ROLE, {"gpufleet_kubeconfig": None, **helm3}, "-vvv", env=env)
    assert box.token not in run.output
    assert live_config(cluster)["clientConnection"] == {"qps": 70, "burst": 500}
    assert (releases(cluster), box.kueue_starts()) == ([("2", "deployed")], starts + 1)
    cluster.assert_converged()


def test_a_killed_upgrade_is_finished_with_an_inline_kubeconfig_and_a_context(cluster):
    record = {"metadata": {"labels": {"status": "pending-upgrade"}}}
    cluster.patch("Secret", "sh.helm.release.v1.kueue.v2", record, NAMESPACE)
    kubeconfig = yaml.safe_load(cluster.box.kubeconfig.read_text())
    context, kubeconfig["current-context"] = kubeconfig["current-context"], "another"
    cluster.base["gpufleet_kueue_visibility_apf"] = True
    starts = cluster.box.kueue_starts()
    cluster.tasks(ROLE, {"gpufleet_kubeconfig": kubeconfig, "gpufleet_context": context})
    assert (releases(cluster), cluster.box.kueue_starts()) == ([("2", "deployed")], starts)
    assert [name for name in cluster.names("FlowSchema") if "visibility" in name]
    cluster.assert_converged()


def test_switching_the_method_needs_consent_and_keeps_queues_and_jobs(cluster):
    def survivors():
        return [obj["metadata"]["uid"] for kind in ("ClusterQueue", "Workload", "Pod") for obj in cluster.list(kind)]

    before = survivors()
    assert "an earlier run installed Kueue with helm" in cluster.refusal(MANIFEST)
    cluster.converge({**MANIFEST, **SWITCH})
    assert releases(cluster) == []
    cluster.assert_converged(MANIFEST)

    assert "an earlier run installed Kueue from a manifest" in cluster.refusal()
    cluster.tasks(ROLE, SWITCH)
    assert releases(cluster) == [("1", "deployed")]
    cluster.assert_converged()
    assert len(before) == 3
    assert survivors() == before


def test_the_uninstall_keeps_the_crds_for_either_method(cluster):
    assert helm(cluster, "get", "manifest", "kueue").count('"helm.sh/resource-policy": "keep"') == 11

    def prunable_objects():
        roles = [name for name in cluster.names("ClusterRole") if "kueue" in name]
        return roles, [item["metadata"]["name"] for item in cluster.list("APIService") if "service" in item["spec"]]

    assert [] not in prunable_objects()
    uninstall(cluster, {"gpufleet_allow": "drain"})
    assert (releases(cluster), controller(cluster), cluster.get(*MUTATING)) == ([], None, None)
    assert prunable_objects() == ([], [])
    assert len(cluster.names(CRD)) == 11
    assert uninstall(cluster).changes == []
    for method in ({}, MANIFEST):
        assert "create ClusterQueue gpufleet" in cluster.converge(method, check=True).changes


def test_someone_elses_release_is_left_alone_unless_adopted(cluster):
    uninstall(cluster, {"gpufleet_kueue_delete_crds": True})
    cluster.box.hold_kueue()
    gate = "controllerManager.featureGates[0].name=PartialAdmission,controllerManager.featureGates[0].enabled=false"
    helm(cluster, "install", "kueue", programs.kueue_release().chart, "--set", gate)
    for method in ({}, MANIFEST):
        assert "someone else has installed Kueue, as Helm release kueue-system/kueue" in cluster.refusal(
            method, INSTALL
        )
    with cluster.no_writes():
        assert uninstall(cluster).warnings == ["Kueue stays, because someone else has installed it."]

    run = cluster.tasks(ROLE, {"gpufleet_allow": "adopt", "gpufleet_wait": False})
    assert "drops the feature gates PartialAdmission" in run.text
    assert "values of its Helm release: controllerManager" in run.text
    assert "idempotency" not in run.text
    assert unscoped_webhooks(cluster) == []
    cluster.assert_converged({"gpufleet_wait": False}, stages=INSTALL)
