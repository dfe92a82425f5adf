"""Import from files, and the hand-written kinds that it needs."""

import json

import pytest
import yaml
from ansible_collections.gpufleet.kueue.plugins.module_utils._import.destination import (
    file_in,
    refuse_shadowed_host_vars,
    save,
)
from ansible_collections.gpufleet.kueue.plugins.module_utils._import.importing import import_inventory
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure

from tests.support.importing import HAND_BUILT, KAIWO, variables_in
from tests.support.planning import Planned
from tools.driver.jobs import GPU
from tools.sandbox import fleet


def imported(*sources):
    result = import_inventory(list(map(str, sources)), None, Problems())
    return {**result, **variables_in(result["content"]), "text": " ".join(" ".join(result["summary"]).split())}


@pytest.fixture
def of(tmp_path):
    def of(*documents):
        (tmp_path / "in.yaml").write_text(yaml.safe_dump_all(documents))
        return imported(tmp_path)

    return of


def kueue(kind, name, namespace=None, **fields):
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": "kueue.x-k8s.io/v1beta1", "kind": kind, "metadata": metadata, **fields}


def group(covered, **flavors):
    listed = [
        {
            "name": name,
            "resources": [
                {"name": r, **(q if isinstance(q, dict) else {"nominalQuota": q})} for r, q in quotas.items()
            ],
        }
        for name, quotas in flavors.items()
    ]
    return {"coveredResources": covered, "flavors": listed}


def queue(*groups, **spec):
    return kueue("ClusterQueue", "q", spec={"namespaceSelector": {}, "resourceGroups": list(groups), **spec})


def test_the_kaiwo_sample_is_mended_and_says_so():
    result = imported(KAIWO)
    assert result["content"].startswith("# gpufleet.kueue import, format 1\n")
    [research] = result["gpufleet_cluster_queues"]
    [merged] = research["spec"]["resourceGroups"]
    assert (research["namespaces"], research["spec"]["cohortName"]) == (["research-a", "research-b"], "lab")
    quotas = [(flavor["name"], [q["nominalQuota"] for q in flavor["resources"]]) for flavor in merged["flavors"]]
    assert quotas == [("big-memory", ["256", "2048Gi", 0]), ("mi300x", ["192", "1024Gi", "8"])]
    assert {item["name"]: item["value"] for item in result["gpufleet_priority_classes"]} == {
        "urgent": 1000,
        "background": 100,
    }
    assert all(said in result["text"] for said in ("merged 2 resource groups", "no namespaceSelector", "own taints"))


def test_manifests_of_both_versions_need_no_mending():
    result = imported(HAND_BUILT)
    serving, training = result["gpufleet_cluster_queues"]
    assert result["mended"] == []
    assert training["spec"]["flavorFungibility"] == {"whenCanPreempt": "MayStopSearch"}
    assert serving["namespaces"] == [{"name": "serve", "local_queue": "main", "spec": {"fairSharing": {"weight": "2"}}}]
    assert "The namespace serve must exist, with the labels that ClusterQueue serving selects (tier)" in result["text"]
    assert "labels and annotations of ClusterQueue training" in result["text"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows(tmp_path, encoding):
    (tmp_path / "KAIWO.YML").write_text(KAIWO.read_text(), encoding, newline="\r\n")
    assert imported(tmp_path)["content"] == imported(KAIWO)["content"]


def test_a_folder_may_hold_anything_else(tmp_path):
    (tmp_path / "deep").mkdir()
    listing = {
        "apiVersion": "kueue.x-k8s.io/v1beta2",
        "kind": "ResourceFlavorList",
        "items": [{"metadata": {"name": "a"}}],
    }
    (tmp_path / "deep/flavors.json").write_text(json.dumps(listing, indent="\t"))
    (tmp_path / "again.yaml").write_text(yaml.safe_dump(kueue("ResourceFlavor", "a", "stray")))
    (tmp_path / "kustomization.yaml").write_text("kind: Kustomization\nresources: [deep]")
    (tmp_path / "template.yaml").write_text("{{- if .Values.on }}\na: b: c")
    (tmp_path / "values.yaml").write_text("- 1\n---\n---\ntext")
    result = imported(tmp_path)
    assert result["gpufleet_resource_flavors"] == [{"name": "a"}]
    assert "kustomization.yaml was not applied" in result["text"]
    assert "template.yaml" in result["text"]
    (tmp_path / "template.yaml").write_text("{{- if .Values.on }}\napiVersion: kueue.x-k8s.io/v1beta1")
    with pytest.raises(Failure, match="render it first"):
        imported(tmp_path)


@pytest.mark.parametrize(
    "text", ["{{ 1 + 1 }}", "{% if %}", "no", "y", "1e3", "010", "1:30", "null", "a\n# b: c", "a\x85b"]
)
def test_text_stays_text(of, text):
    other = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "x\ngpufleet_prune: false"}}
    result = of(kueue("WorkloadPriorityClass", "p", value=1, description=text), other)
    assert result["gpufleet_priority_classes"][0]["description"] == text
    assert "gpufleet_prune" not in result
    assert ("!unsafe" in result["content"]) == ("{" in text)
    assert f"description: {text}\n" not in result["content"]


@pytest.mark.parametrize(
    ("given", "wanted", "said"),
    [
        (queue(group(["cpu", GPU], a={GPU: 1, "cpu": 2})), group(["cpu", GPU], a={"cpu": 2, GPU: 1}), "listed the"),
        (
            queue(group(["cpu"], a={"cpu": 2}), group([GPU], a={GPU: 1})),
            group(["cpu", GPU], a={"cpu": 2, GPU: 1}),
            "merged",
        ),
        (
            queue(group(["cpu"], a={"cpu": {"nominalQuota": 2, "borrowingLimit": 1}})),
            group(["cpu"], a={"cpu": 2}),
            "dropped",
        ),
        (
            queue(group(["cpu"], a={"cpu": {"nominalQuota": 2, "lendingLimit": 3}}), cohort="c"),
            group(["cpu"], a={"cpu": {"nominalQuota": 2, "lendingLimit": 2}}),
            "lowered",
        ),
    ],
)
def test_what_has_one_meaning_is_mended(of, given, wanted, said):
    result = of(given)
    assert result["gpufleet_cluster_queues"][0]["spec"]["resourceGroups"] == [wanted]
    assert [said in change for change in result["mended"]] == [True]


@pytest.mark.parametrize(
    ("documents", "said"),
    [
        ([queue(group(["cpu"], a={"cpu": 1}), group(["cpu"], a={"cpu": 2}))], "Kueue allows it once"),
        ([queue(group(["cpu", "memory"], a={"cpu": 1}))], "exactly the covered resources"),
        ([queue(group(["memory"], a={"memory": "16GB"}))], "Write 16Gi"),
        ([queue(), queue(cohort="c")], "differs from"),
        ([queue({"flavors": 3})], "coveredResources: is required"),
        ([kueue("ResourceFlavor", "a", spec={"nodeLabels": {"gpu": True}})], "Put it in quotes"),
        ([kueue("ResourceFlavor", "a", nodeLabels={})], "Check its indentation"),
        ([kueue("ClusterQueue", "a", spec=[1])], "must be a mapping"),
        ([kueue("ClusterQueue", None)], "metadata.name: is required"),
        ([kueue("ClusterQeue", "a")], "Did you mean 'ClusterQueue'"),
        ([{"kind": "KaiwoQueueConfig", "spec": {"clusterQueue": []}}], "Did you mean 'clusterQueues'"),
        ([{"kind": "Pod"}], "holds nothing of Kueue or Kaiwo"),
    ],
)
def test_the_rest_is_refused_with_its_cause(of, documents, said):
    with pytest.raises(Failure, match=said):
        of(*documents)


@pytest.mark.parametrize(("memory", "carried"), [("16Gi", {"head_memory": "16Gi"}), ("0", {})])
def test_kaiwos_defaults_become_workload_defaults(of, memory, carried):
    spec = {
        "ray": {"defaultRayImage": "example.com/ray:1", "headPodMemory": memory},
        "scheduling": {"kubeSchedulerName": "kaiwo-scheduler"},
        "storage": {"defaultHfMountPath": "/hf_cache"},
    }
    result = of({"kind": "KaiwoConfig", "spec": spec})
    ray = {"image": "example.com/ray:1", **carried}
    assert result["gpufleet_workload_defaults"] == {"scheduler_name": "kaiwo-scheduler", "ray": ray}
    assert [line.partition(":")[0] for line in result["not_carried"]] == [
        "KaiwoConfig storage.defaultHfMountPath (/hf_cache)"
    ]


def test_what_cannot_be_carried_over_is_listed(of):
    monitoring = {"lowUtilizationThreshold": 2.5, "targetNamespaces": ["a"], "terminateUnderutilized": True}
    result = of(
        queue(admissionChecks=["check"]),
        kueue("AdmissionCheck", "check", spec={"controllerName": "example.com/x"}),
        kueue("LocalQueue", "q", "kube-system", spec={"clusterQueue": "q"}),
        kueue("LocalQueue", "lost", "a", spec={"clusterQueue": "other"}),
        {"kind": "KaiwoConfig", "spec": {"resourceMonitoring": monitoring}},
    )
    assert (result["gpufleet_idle_threshold"], result["gpufleet_idle_namespaces"]) == (2.5, ["a"])
    assert sorted(line.partition(":")[0] for line in result["not_carried"]) == [
        "AdmissionCheck check",
        "KaiwoConfig resourceMonitoring.terminateUnderutilized (True)",
        "LocalQueue a/lost",
        "LocalQueue kube-system/q",
    ]
    assert "must exist before site.yml runs: AdmissionCheck check" in result["text"]


@pytest.mark.parametrize("fields", [{}, {"spec": {}}])
def test_a_local_queue_may_name_no_cluster_queue(of, fields):
    [said] = of(queue(), kueue("LocalQueue", "empty", "a", **fields))["not_carried"]
    assert said.startswith("LocalQueue a/empty: it names no ClusterQueue.")


@pytest.mark.parametrize("name", ["east.lab", "east.lab.yaml", "east.lab.json"])
def test_another_spelling_of_the_hosts_file_is_refused(tmp_path, name):
    (tmp_path / "east.lab.yml").touch()
    assert file_in(tmp_path, "east.lab") == tmp_path / "east.lab.yml"
    (tmp_path / name).touch()
    with pytest.raises(Failure, match=f"{name} exists, and Ansible would load only one"):
        file_in(tmp_path, "east.lab")


def test_a_hosts_folder_gets_the_file(tmp_path):
    (tmp_path / "west").mkdir()
    assert file_in(tmp_path, "west") == tmp_path / "west/gpufleet_import.yml"
    assert refuse_shadowed_host_vars(tmp_path / "other.yml", "west") == tmp_path / "other.yml"
    with pytest.raises(Failure, match="west exists"):
        refuse_shadowed_host_vars(tmp_path / "west.yml", "west")


def test_a_different_file_is_replaced_only_with_consent(tmp_path):
    path = tmp_path / "new/vars.yml"
    assert (save(path, "a: 1\n", False, True), path.exists()) == ("", False)
    assert save(path, "a: 1\n", False, False) == ""
    assert save(path, "# Other remarks\na: 1\n", False, False) is None
    with pytest.raises(Failure, match="exists and differs"):
        save(path, "a: 2\n", False, False)
    assert (save(path, "a: 2\n", True, False), path.read_text()) == ("a: 1\n", "a: 2\n")


@pytest.mark.parametrize(
    ("variables", "said"),
    [
        ({"cohorts": [{"name": "a", "spec": {"parent": "b"}}, {"name": "b", "spec": {"parentName": "a"}}]}, "ancestor"),
        ({"cohorts": ["gpufleet"], "teams": ["a"]}, "the teams' cohort"),
        ({"cohorts": ["a", "a"]}, "duplicate"),
        (
            {"topologies": ["cpu"], "pools": [{"name": "cpu", "topology": "kubernetes.io/hostname"}]},
            "topology of a pool",
        ),
        (
            {
                "cluster_queues": [
                    {"name": "q", "spec": {}, "namespaces": [{"name": "a", "spec": {"clusterQueue": "r"}}]}
                ]
            },
            "Leave it out",
        ),
    ],
)
def test_hand_written_objects_that_would_clash(variables, said):
    assert said in Planned({f"gpufleet_{name}": value for name, value in variables.items()}, fleet.cpu_only()).errors
