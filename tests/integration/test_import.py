"""Import, and then adoption by site.yml, under the real Kueue."""

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._import.importing import import_inventory
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.client import Client
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.connection import connect
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.objects import condition

from tests.support.cluster import started
from tests.support.crds import wait_established
from tests.support.importing import HAND_BUILT, KAIWO, variables_in
from tests.support.upstream import upstream_file
from tools.driver.ansible import ROOT, run_playbook
from tools.driver.jobs import GPU, job
from tools.sandbox import fleet, wait_for

KINDS = ("ClusterQueue", "LocalQueue", "ResourceFlavor", "Cohort", "Topology", "WorkloadPriorityClass")
PRIORITY = "kueue.x-k8s.io/priority-class"
EXTERNAL = {"gpufleet_kueue_install": "external"}
KAIWO_CRDS = ("kaiwo.silogen.ai_kaiwoqueueconfigs.yaml", "config.kaiwo.silogen.ai_kaiwoconfigs.yaml")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    mi300x = fleet.mi300x("mi300x")
    mi300x["metadata"]["labels"]["kaiwo/nodepool"] = "mi300x-nodes"
    mi300x["spec"]["taints"] = [{"key": "amd.com/gpu", "effect": "NoSchedule"}]
    nodes = [fleet.a100("a100"), mi300x, fleet.node("big", {"kaiwo/nodepool": "big-memory-nodes"})]
    with started(tmp_path_factory, nodes) as cluster:
        cluster.box.install_kueue()
        del cluster.base["gpufleet_kueue_manifest"]
        yield cluster


def import_live(cluster):
    with cluster.no_writes():
        return import_inventory([], lambda: Client(connect({"kubeconfig": str(cluster.box.kubeconfig)})), Problems())


def contents(cluster):
    return {
        (kind, obj["metadata"]["name"]): [obj["metadata"]["uid"], *map(obj.get, ("spec", "value", "description"))]
        for kind in KINDS
        for obj in cluster.list(kind)
    }


def assert_kaiwo_sample_admits(cluster):
    assert condition(cluster.get("ClusterQueue", "research"), "Active")["status"] == "True"
    on_gpus = cluster.submit(job("gpus", "research-a", "research", {"amd.com/gpu": 8}))
    plain = cluster.submit(job("plain", "research-b", "research", labels={PRIORITY: "background"}))
    assert [cluster.wait_running(on_gpus), cluster.wait_running(plain)] == [["mi300x"], ["big"]]
    cluster.clear_jobs()


def test_a_hand_built_set_up_is_adopted_with_no_spec_changed_and_no_job_evicted(cluster, tmp_path):
    cluster.box.kubectl("create", "-f", HAND_BUILT)
    # Neither can be managed without changing it, or waiting for ever.
    cluster.create("ClusterQueue", "closed", spec={})
    cluster.create("LocalQueue", "closed", "train", spec={"clusterQueue": "closed"})
    cluster.create("ClusterQueue", "broken", spec={"admissionChecksStrategy": {"admissionChecks": [{"name": "gone"}]}})
    jobs = [cluster.submit(job("train", "train", "training", {GPU: 2}, 2)), cluster.submit(job("api", "serve", "main"))]
    for running in jobs:
        cluster.wait_running(running)
    wait_for("Kueue's verdict", lambda: condition(cluster.get("ClusterQueue", "broken"), "Active"))

    def work():
        return [
            ([p["metadata"]["uid"] for p in cluster.pods(j)], cluster.workload(j)["status"]["admission"]) for j in jobs
        ]

    before, working = contents(cluster), work()
    assert before
    assert [len(pods) for pods, _ in working] == [2, 1]
    inventory = tmp_path / "hosts.yml"
    inventory.write_text(cluster.inventory().read_text())
    run = cluster.run("gpufleet.kueue.import", "-i", inventory, "-e", f"gpufleet_import_dest={tmp_path}/host_vars/")
    assert (run.changed, run.writes) == (1, [])
    for said in ("ClusterQueue broken: it is not Active", "LocalQueue train/closed", "a discovered pool: cpu."):
        assert said in run.text
    assert "would stop" not in run.text
    variables = variables_in((tmp_path / "host_vars/sandbox.yml").read_text())
    assert "adopt" in cluster.refusal(variables)
    assert variables["gpufleet_fair_sharing"] is False

    starts = cluster.box.kueue_starts()
    cluster.run("site.yml", "-i", inventory, "-e", "gpufleet_allow=adopt")
    after = contents(cluster)
    assert {key: after[key] for key in before} == before
    assert (work(), cluster.box.kueue_starts()) == (working, starts)
    assert [condition(cluster.workload(running), "Evicted") for running in jobs] == [{}, {}]
    assert cluster.get("Cohort", "lab")["metadata"]["labels"]["app.kubernetes.io/managed-by"] == "gpufleet"
    assert cluster.get("ClusterQueue", "training")["metadata"]["labels"]["owner"] == "platform"
    cluster.assert_converged(variables)
    assert (
        variables_in(import_live(cluster)["content"])["gpufleet_cluster_queues"] == variables["gpufleet_cluster_queues"]
    )
    cluster.clear_jobs()


def test_the_kaiwo_sample_in_a_file_ends_as_queues_that_admit(cluster, tmp_path):
    arguments = ["-e", f"gpufleet_import_src={KAIWO.relative_to(ROOT)} gpufleet_import_dest={tmp_path}/kaiwo.yml"]
    run = run_playbook("gpufleet.kueue.import", *arguments, env={"ANSIBLE_CALLBACK_RESULT_FORMAT": "json"})
    assert '"Mended:",\n' in run.output
    variables = {**variables_in((tmp_path / "kaiwo.yml").read_text()), **EXTERNAL}
    cluster.converge(variables)
    assert_kaiwo_sample_admits(cluster)
    cluster.assert_converged(variables)


def test_cohorts_and_topologies_are_made_in_order_and_pruned(cluster):
    variables = {**variables_in(import_inventory([str(HAND_BUILT)], None, Problems())["content"]), **EXTERNAL}
    namespace = {
        "apiVersion": "v1",
        "kind": "Namespace",
        "metadata": {"name": "serve", "labels": {"tier": "production"}},
    }
    cluster.api.apply(cluster.path("Namespace", "serve"), namespace)
    bare = {**EXTERNAL, "gpufleet_cluster_queues": [{"name": "last", "spec": {}}]}
    # Makes the pool's flavor cpu, which the imported one then empties.
    cluster.converge(bare, ["queues"])
    changes = cluster.converge(variables, ["queues"]).changes
    order = ["create Topology zones", "create ResourceFlavor a100", "create Cohort lab", "create LocalQueue serve/main"]
    assert [change for change in changes if change in order] == order
    assert cluster.get("LocalQueue", "main", "serve")["spec"]["fairSharing"] == {"weight": "2"}
    cluster.assert_converged(variables, ["queues"])
    cluster.converge(bare, ["queues"])
    assert cluster.names("Cohort") == cluster.names("Topology") == []


def test_the_kaiwo_sample_on_its_own_crds_ends_as_queues_that_admit(cluster):
    for name in KAIWO_CRDS:
        url = f"https://raw.githubusercontent.com/silogen/kaiwo/main/config/crd/bases/{name}"
        path = upstream_file(f"kaiwo/{name}", url)
        cluster.box.kubectl("create", "-f", path)
        wait_established(cluster)
    # The CRD has no place for a flat name, and drops it.
    cluster.box.kubectl("create", "--validate=false", "-f", KAIWO)
    config = {"apiVersion": "config.kaiwo.silogen.ai/v1alpha1", "kind": "KaiwoConfig", "metadata": {"name": "kaiwo"}}
    cluster.api.create("/apis/config.kaiwo.silogen.ai/v1alpha1/kaiwoconfigs", {**config, "spec": {}})

    result = import_live(cluster)
    lost = "\n".join(result["not_carried"])
    assert "workloadPriorityClasses[0]" in lost
    assert '"head_memory":"16Gi"' in lost
    assert "gpufleet_workload_defaults needs MutatingAdmissionPolicies" in lost
    variables = variables_in(result["content"])
    assert (variables["gpufleet_kueue_install"], variables["gpufleet_idle_threshold"]) == ("external", 1)
    cluster.converge(variables)
    assert_kaiwo_sample_admits(cluster)


def test_a_hosts_other_variables_are_never_hidden(tmp_path):
    folder = tmp_path / "host_vars"
    (folder / "localhost").mkdir(parents=True)
    run_playbook("gpufleet.kueue.import", "-e", f"gpufleet_import_src={KAIWO} gpufleet_import_dest={folder}")
    assert [str(file.relative_to(folder)) for file in folder.rglob("*.yml")] == ["localhost/gpufleet_import.yml"]


def test_a_second_import_says_that_an_adopted_queue_will_be_deleted(cluster):
    cluster.create("ClusterQueue", "second", spec={"namespaceSelector": {}})
    wait_for("the queue", lambda: condition(cluster.get("ClusterQueue", "second"), "Active").get("status") == "True")
    cluster.converge({**variables_in(import_live(cluster)["content"]), "gpufleet_allow": ["adopt"]})
    checks = {"admissionChecksStrategy": {"admissionChecks": [{"name": "retired"}]}}
    cluster.patch("ClusterQueue", "second", {"spec": checks})
    wait_for("the queue", lambda: condition(cluster.get("ClusterQueue", "second"), "Active").get("status") == "False")

    result = import_live(cluster)
    [said] = (text for text in result["not_carried"] if text.startswith("ClusterQueue second"))
    assert "site.yml will delete it" in said
    assert "delete ClusterQueue second" in cluster.converge(variables_in(result["content"]), check=True).changes

    cluster.patch("ClusterQueue", "second", {"metadata": {"labels": {"app.kubernetes.io/managed-by": None}}})
    assert "delete ClusterQueue second" not in cluster.converge(variables_in(result["content"]), check=True).changes
    cluster.delete("ClusterQueue", "second")
