"""Kinds that Kueue does not queue, under the real training operator. PyTorchJob is one, by default."""

from contextlib import suppress

import pytest

from tests.support.admission import create, denial, owned, path, pod, refusal
from tests.support.cluster import started
from tests.support.contention import POOLS, admitted_gpus, h100_nodes
from tests.support.crds import install_crds
from tests.support.job_kinds import example, stored, templates, unqueued
from tools.driver.cluster import held_gpus
from tools.driver.jobs import QUEUE_LABEL
from tools.sandbox import wait_for
from tools.sandbox.api import ApiError
from tools.sandbox.operator_programs import trainer_crds

VARIABLES = {"gpufleet_pools": POOLS, "gpufleet_teams": [{"name": "vision", "members": {"users": ["ada"]}}]}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with started(tmp_path_factory, h100_nodes(2), operators=["training-operator", "jobset"]) as cluster:
        # A labelled job from before Kueue keeps the integration off.
        cluster.create("Namespace", "vision")
        earlier = example("pytorch")
        for template in templates(earlier):
            template["spec"]["containers"][0]["resources"] = {}
            template["spec"]["tolerations"] = [{"operator": "Exists"}]
        cluster.earlier = create(cluster.api, earlier)
        wait_for("its pods", lambda: len(running(cluster)) == 2)
        cluster.pods_before, cluster.warnings = running(cluster), " ".join(cluster.converge(VARIABLES).warnings)
        yield cluster


def running(cluster):
    return {each["metadata"]["uid"] for each in cluster.list("Pod", fieldSelector="status.phase=Running")}


def with_queued_pods(obj):
    for template in templates(obj):
        template["metadata"] = {"labels": {QUEUE_LABEL: "vision"}}
    return obj


def run_and_count_workloads(cluster, obj):
    create(cluster.api.as_user("ada"), obj)
    wait_for("its pods", lambda: held_gpus(cluster) == {"vision": 8})
    assert admitted_gpus(cluster) == 8
    owners = [each["metadata"]["ownerReferences"][0]["kind"] for each in cluster.list("Workload")]
    cluster.api.delete(path(obj))
    wait_for("its pods to go", lambda: not held_gpus(cluster))
    for workload in cluster.list("Workload"):
        cluster.delete("Workload", workload["metadata"]["name"], "vision")
    wait_for("its Workloads to go", lambda: not cluster.list("Workload"))
    return owners


def test_the_training_operators_mpi_job_gets_gpus_only_through_a_queue(cluster):
    old = {**example("mpi"), "apiVersion": "kubeflow.org/v1"}
    message = refusal(cluster.api.as_user("ada"), old)
    assert "only the MPIJob of kubeflow.org/v2beta1" in message
    assert f"give each pod template the label {QUEUE_LABEL}" in message
    # The tester has the operator's rights.
    its_pod = owned(pod("a", "vision"), {**old, "metadata": {"name": "mpi", "uid": "any"}})
    assert "must name a queue" in refusal(cluster.api, its_pod)
    assert set(run_and_count_workloads(cluster, with_queued_pods(old))) == {"Pod"}


def test_an_integration_is_turned_on_once_that_stops_nothing(cluster):
    assert "does not queue pytorchjobs yet, as it would stop PyTorchJob vision/pytorch" in cluster.warnings
    assert running(cluster) >= cluster.pods_before
    new = example("pytorch")
    new["metadata"]["name"] = "new"
    assert "Kueue here does not queue a PyTorchJob" in refusal(cluster.api.as_user("ada"), new)
    cluster.assert_converged(VARIABLES)

    cluster.api.delete(path(cluster.earlier))
    assert "update ConfigMap kueue-system/kueue-manager-config" in cluster.converge(VARIABLES).changes
    assert run_and_count_workloads(cluster, new) == ["PyTorchJob"]
    cluster.assert_converged(VARIABLES)


def test_a_train_job_needs_a_queue_and_waits_for_kueue(cluster):
    install_crds(cluster, trainer_crds())
    trainer = "trainer.kubeflow.org/v1alpha1"
    pods = {"spec": {"restartPolicy": "Never", "containers": [{"name": "node", "image": "example.invalid/train"}]}}
    step = {"metadata": {"labels": {"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"}}}
    jobs = [{"name": "node", "template": {**step, "spec": {"template": pods}}}]
    spec = {"mlPolicy": {"numNodes": 1, "torch": {}}, "template": {"spec": {"replicatedJobs": jobs}}}
    runtime = {"apiVersion": trainer, "kind": "ClusterTrainingRuntime", "metadata": {"name": "torch-distributed"}}
    cluster.api.create(f"/apis/{trainer}/clustertrainingruntimes", {**runtime, "spec": spec})
    member, first, waiting = cluster.api.as_user("ada"), example("train"), example("train")
    waiting["metadata"]["name"] = "waiting"
    waiting["spec"]["trainer"]["numNodes"] = 4

    def suspended():
        with suppress(ApiError):
            return stored(member, first)["spec"].get("suspend")
        return False

    wait_for("Kueue to notice the new kind", suspended, 90)
    create(member, first)
    wait_for("Kueue to resume the first", lambda: not member.get(path(first))["spec"]["suspend"])
    assert "insufficient unused quota" in cluster.wait_pending(create(member, waiting))
    assert admitted_gpus(cluster) == 8
    assert f"Give it the label {QUEUE_LABEL}" in refusal(member, unqueued(example("train")))
    assert "Only Kueue resumes" in denial(member.patch, path(waiting), {"spec": {"suspend": False}})
    member.delete(path(waiting))
    member.delete(path(first))

    cluster.patch("Namespace", "vision", {"metadata": {"labels": {"gpufleet/admission": None}}})
    older = unqueued(example("train"))
    older["metadata"]["name"] = "older"
    wait_for("the policies to let it through", lambda: denial(create, member, older) is None)
    cluster.converge(VARIABLES)
    wait_for("the policies", lambda: refusal(member, unqueued(example("train"))))
    assert denial(member.patch, path(older), {"metadata": {"labels": {"seen": "yes"}}}) is None
    assert denial(member.patch, path(older), {"spec": {"suspend": True}}) is None
    assert "No queue counts" in denial(member.patch, path(older), {"spec": {"suspend": False}})
    member.delete(path(older))
