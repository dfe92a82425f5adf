"""The uninstall playbook on one cluster, which each test gets converged and without jobs."""

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.kinds import KNOWN_KINDS

from tests.support.cluster import started
from tests.support.lifecycle import CRD, controller, uninstall
from tools.driver.jobs import GPU, QUEUE_LABEL, job, pod_spec
from tools.sandbox import fleet, wait_for

PLAYBOOK = "gpufleet.kueue.uninstall"
POOL = {
    "name": "a100",
    "selector": {"nvidia.com/gpu.family": "ampere"},
    "taint": True,
    "taints": [{"key": "example.com/ours", "effect": "NoSchedule"}],
    "labels": {"example.com/tier": "gold"},
    "topology": ["kubernetes.io/hostname"],
}
INVENTORY = {
    "gpufleet_pools": [POOL],
    "gpufleet_teams": [{"name": "vision", "members": {"groups": ["vision"], "service_accounts": ["robot"]}}],
    "gpufleet_priority_classes": [{"name": "high", "value": 10}],
}
DRAIN = {"gpufleet_allow": ["drain"]}
QUEUEING = ("ClusterQueue", "Cohort", "LocalQueue", "ResourceFlavor", "Topology", "WorkloadPriorityClass", "Workload")


def gpu_node():
    node = fleet.a100("a100-1")
    node["spec"]["taints"] = [{"key": "example.com/theirs", "effect": "PreferNoSchedule"}]
    return node


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with started(tmp_path_factory, [gpu_node()]) as cluster:
        cluster.base |= INVENTORY
        yield cluster


@pytest.fixture
def cluster(shared):
    shared.converge()
    shared.clear_jobs()
    return shared


@pytest.fixture
def busy(cluster):
    cluster.wait_running(cluster.submit(job("train", "vision", "vision", {GPU: 4})))
    cluster.wait_pending(cluster.submit(job("next", "vision", "vision", {GPU: 4})))


def refusal(cluster, variables=None):
    with cluster.no_writes(), pytest.raises(Failure) as failure:
        uninstall(cluster, variables)
    return str(failure.value)


def labelled(cluster):
    served = {
        "v1",
        *(item["groupVersion"] for group in cluster.api.get("/apis")["groups"] for item in group["versions"]),
    }
    kinds = [kind for kind in KNOWN_KINDS.values() if kind.api_version in served]
    ours = {"labelSelector": "app.kubernetes.io/managed-by=gpufleet"}
    return {kind.name for kind in kinds if cluster.api.list(kind.path(), **ours)}


def test_other_peoples_objects_stop_it(cluster):
    quota = {"name": "a100", "resources": [{"name": "cpu", "nominalQuota": 0}]}
    cluster.create(
        "ClusterQueue", "theirs", spec={"resourceGroups": [{"coveredResources": ["cpu"], "flavors": [quota]}]}
    )
    message = refusal(cluster, DRAIN)
    assert "ClusterQueue theirs: not made by site.yml, and would lose Kueue" in message
    assert "uses ResourceFlavor a100, which would hang in Terminating" in message
    assert "would also delete ClusterQueue theirs" in refusal(cluster, {"gpufleet_kueue_delete_crds": True})
    cluster.delete("ClusterQueue", "theirs")
    wait_for("their queue to go", lambda: not cluster.get("ClusterQueue", "theirs"))


def test_pods_with_kueues_finalizer_stop_it(cluster):
    cluster.create("Pod", "plain", "vision", {QUEUE_LABEL: "vision"}, spec=pod_spec({GPU: 1}))
    wait_for("the pod's Workload", lambda: cluster.list("Workload"))
    assert "Kueue's finalizer is on these pods" in refusal(cluster, DRAIN)


def test_an_external_kueue_stays(cluster):
    cluster.create("LocalQueue", "theirs", "vision", spec={"clusterQueue": "theirs"})
    before = controller(cluster)["metadata"]["resourceVersion"]
    uninstall(cluster, {"gpufleet_kueue_install": "external"})
    assert controller(cluster)["metadata"]["resourceVersion"] == before
    assert (cluster.names("ClusterQueue"), cluster.names("LocalQueue")) == ([], ["theirs"])
    assert cluster.get("Namespace", "vision")["metadata"]["labels"]["kueue-managed"] == "true"
    cluster.delete("LocalQueue", "theirs", "vision")
    cluster.patch("Namespace", "vision", {"metadata": {"labels": {"kueue-managed": None}}})


def test_busy_queues_need_drain_then_nothing_is_left_and_a_new_install_resumes_the_jobs(cluster, busy):
    message = refusal(cluster)
    assert "Job vision/train (admitted)" in message
    assert "Job vision/next (pending)" in message

    check = cluster.playbook(PLAYBOOK, DRAIN, "--check", "--diff")
    assert (check.changed, check.writes) == (1, [])
    assert "evicted from ClusterQueue vision" in check.output

    namespaces = cluster.names("Namespace")
    assert [key for key in cluster.get("Node", "a100-1")["metadata"]["annotations"] if "gpufleet" in key]
    run = cluster.playbook(PLAYBOOK, DRAIN)
    deleted = [write.resource for write in run.writes if write.verb == "delete"]
    order = ["validatingadmissionpolicybindings", "localqueues", "clusterqueues", "resourceflavors", "topologies"]
    order += ["apiservices", "deployments"]
    assert [resource for resource in dict.fromkeys(deleted) if resource in order] == order
    assert labelled(cluster) == {CRD}
    assert [kind for kind in QUEUEING if cluster.list(kind)] == []
    assert [item["spec"]["suspend"] for item in cluster.list("Job")] == [True, True]
    assert cluster.names("Namespace") == namespaces
    assert cluster.get("Namespace", "vision")["metadata"]["labels"] == {"kubernetes.io/metadata.name": "vision"}
    node = cluster.get("Node", "a100-1")
    # Kubernetes' node controller adds the beta labels.
    labels = {key: value for key, value in node["metadata"]["labels"].items() if not key.startswith("beta.")}
    assert labels == gpu_node()["metadata"]["labels"]
    assert cluster.names("ConfigMap", "gpufleet-system") == ["kube-root-ca.crt"]
    assert node["spec"]["taints"] == gpu_node()["spec"]["taints"]
    assert not [key for key in node["metadata"].get("annotations", {}) if "gpufleet" in key]
    with cluster.no_writes():
        assert uninstall(cluster).changes == []

    cluster.converge()
    cluster.assert_converged()
    wait_for("a job to resume", lambda: any(cluster.flavor(item) for item in cluster.list("Job")))


def test_a_controller_that_is_down_stops_it(cluster):
    cluster.box.hold_kueue()
    try:
        assert "would hang in Terminating. Repair it first" in refusal(cluster, DRAIN)
    finally:
        cluster.box.release_kueue()
    cluster.box.wait_for_kueue()


def test_an_interrupted_uninstall_is_finished_with_the_crds(cluster, busy):
    variables = {**DRAIN, "gpufleet_kueue_delete_crds": True}
    for steps in (2, 6, 8, 5):
        uninstall(cluster, variables, steps)
    uninstall(cluster, variables)
    assert labelled(cluster) == set()
    assert cluster.names(CRD) == []
    assert cluster.names("Job") == ["next", "train"]
