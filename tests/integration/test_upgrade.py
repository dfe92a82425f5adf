"""One cluster without a controller, taken through four of Kueue's release manifests in the order of the tests."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._engine.execute import run_steps
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure

from tests.support.cluster import started
from tests.support.lifecycle import (
    CRD,
    INSTALL,
    MUTATING,
    client_of,
    controller,
    set_status,
    uninstall,
    unscoped_webhooks,
)
from tests.support.upstream import kueue_asset
from tools.sandbox import wait_for


def release(version, **more):
    variables = {"kueue_manifest": str(kueue_asset(version)), "wait": False, **more}
    return {f"gpufleet_{name}": value for name, value in variables.items()}


def webhook_names(cluster):
    return [hook["name"] for hook in cluster.get(*MUTATING)["webhooks"]]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with started(tmp_path_factory, kueue=False, scheduler=False, kubelet=False, controller_manager=False) as cluster:
        yield cluster


def test_an_installation_by_kubectl_is_adopted_only_with_consent(cluster):
    cluster.box.kubectl("apply", "--server-side", "-f", kueue_asset("v0.10.2"))
    assert "someone else has installed Kueue" in cluster.refusal(release("v0.10.2"), INSTALL)
    cluster.converge(release("v0.10.2", allow="adopt"), INSTALL)
    assert unscoped_webhooks(cluster) == []
    cluster.assert_converged(release("v0.10.2"), INSTALL)


def test_a_jump_over_the_alpha_versions_lists_the_steps(cluster):
    message = cluster.refusal(release("v0.19.2"), INSTALL)
    assert "cannot go from v0.10.2 to v0.19.2 in one step: cohorts, topologies may be stored as v1alpha1" in message
    assert "kubectl delete crd --wait=false cohorts.kueue.x-k8s.io topologies.kueue.x-k8s.io" in message


def test_after_those_steps_the_upgrade_drops_what_the_release_lacks(cluster):
    cluster.box.kubectl("delete", "crd", "cohorts.kueue.x-k8s.io", "topologies.kueue.x-k8s.io")
    assert "mmxjob.kb.io" in webhook_names(cluster)

    jump = cluster.converge(release("v0.19.2"), INSTALL, check=True).changes
    assert jump.index(f"update {CRD} workloads.kueue.x-k8s.io") > jump.index(
        "update Deployment kueue-system/kueue-controller-manager"
    )
    outcome = cluster.converge(release("v0.15.8"), INSTALL)
    assert "delete ClusterRoleBinding kueue-proxy-rolebinding" in outcome.changes
    assert "no longer manage kubeflow.org/mxjob" in outcome.warnings[0]
    assert "mmxjob.kb.io" not in webhook_names(cluster)
    cluster.assert_converged(release("v0.15.8"), INSTALL)


def test_an_upgrade_that_is_interrupted_after_every_step_finishes(cluster):
    wanted, client, rounds = release("v0.17.0"), client_of(cluster), 0
    while steps := cluster.converge(wanted, INSTALL, check=True).stages["install"].ordered:
        run_steps(client, steps[:1], 30)
        rounds += 1
        assert rounds < 10
    assert rounds > 2
    assert controller(cluster)["spec"]["template"]["spec"]["containers"][0]["image"].endswith(":v0.17.0")


def test_an_old_ready_pod_is_not_the_rollout(cluster):
    set_status(cluster)
    generation = controller(cluster)["metadata"]["generation"]
    with ThreadPoolExecutor() as pool:
        run = pool.submit(cluster.converge, release("v0.19.2", wait=True, wait_timeout=4), INSTALL)
        wait_for("the new template", lambda: controller(cluster)["metadata"]["generation"] > generation)
        set_status(cluster, replicas=2)
        with pytest.raises(Failure, match="a pod of the old version is still running"):
            run.result()
    cluster.assert_converged(release("v0.19.2"), INSTALL)


def test_a_webhook_that_never_answers_fails_in_bounded_time(cluster):
    set_status(cluster)
    cluster.delete("ClusterRole", "kueue-job-editor-role")
    started_at = time.monotonic()
    with pytest.raises(Failure) as failure:
        cluster.converge(release("v0.19.2", wait=True, wait_timeout=2), INSTALL)
    assert time.monotonic() - started_at < 30
    assert "\n" not in str(failure.value)
    assert "waiting for Kueue's webhook to answer" in str(failure.value)
    assert "Check that the API server can reach" in str(failure.value)


def test_a_downgrade_is_refused_even_when_only_crds_remain(cluster):
    assert "v0.17.0 would be a downgrade from v0.19.2" in cluster.refusal(release("v0.17.0"), INSTALL)
    uninstall(cluster)
    assert controller(cluster) is None
    assert "v0.17.0 would be a downgrade from v0.19.2" in cluster.refusal(release("v0.17.0"), INSTALL)

    uninstall(cluster, {"gpufleet_kueue_delete_crds": True})
    assert cluster.names(CRD) == []
    cluster.converge(release("v0.10.2"), INSTALL)
    cluster.assert_converged(release("v0.10.2"), INSTALL)


def test_a_webhook_of_our_own_goes_in_place(cluster):
    cluster.box.kubectl("delete", "crd", "cohorts.kueue.x-k8s.io", "topologies.kueue.x-k8s.io")
    hooks = cluster.get(*MUTATING)["webhooks"]
    # As the controller does.
    filled = [{**hook, "clientConfig": {**hook["clientConfig"], "caBundle": "Y2E="}} for hook in hooks]
    uid = cluster.patch(*MUTATING, {"webhooks": filled})["metadata"]["uid"]
    cluster.converge(release("v0.19.2"), INSTALL)
    assert cluster.get(*MUTATING)["metadata"]["uid"] == uid
    assert "mmxjob.kb.io" not in webhook_names(cluster)
    cluster.assert_converged(release("v0.19.2"), INSTALL)
