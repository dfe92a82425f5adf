"""Workload defaults and Kueue's integrations, as far as they need no server."""

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._cluster.cluster import Cluster
from ansible_collections.gpufleet.kueue.plugins.module_utils._cluster.installation import config_of
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure
from ansible_collections.gpufleet.kueue.plugins.module_utils._policy.mutating import how_to_enable
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.registry import read_settings

from tests.support.contention import POOLS
from tests.support.memory_cluster import MemoryCluster, crd, made
from tools.driver.jobs import QUEUE_LABEL

ZONE = "topology.kubernetes.io/zone"
DEFAULTS = "gpufleet_workload_defaults"


@pytest.fixture
def cluster(tmp_path):
    return MemoryCluster(tmp_path)


@pytest.fixture
def mutating(cluster):
    kinds = ("MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding")
    cluster.api.add(crd("admissionregistration.k8s.io/v1alpha1", kind) for kind in kinds)
    return cluster


def record(cluster, variables):
    plan, _, warnings = cluster.plan({"gpufleet_pools": POOLS, "gpufleet_teams": ["a"], **variables})
    [patch] = plan.desired["admission"].patches
    return patch.annotations["gpufleet/workload-defaults"].split("\n"), "\n".join(warnings)


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"per_gpu": 8}, "per_gpu: must be auto, or amounts"),
        ({"per_gpu": {"memory": 64}}, "per_gpu.memory: 64 means 64 bytes"),
        ({"per_gpu": {"cpus": 8}}, "Did you mean 'cpu'?"),
        ({"shared_memory": "16Mi"}, "less than the 64Mi"),
        ({"env": {"OFFLINE": 1}}, "env.OFFLINE: YAML read this as the number"),
        ({"env": {"A B": "c"}}, "is not a variable's name"),
        ({"env": {"NVIDIA_VISIBLE_DEVICES": "all"}}, "other jobs' GPUs"),
        ({"env": {f"V{n}": "a" for n in range(101)}}, "the limit is 100"),
        ({"volumes": [{"claim": "a", "path": "data"}]}, "volumes[0].path: 'data' is not a path"),
        ({"volumes": [{"claim": "a", "path": "/a/../b"}]}, "is not a path"),
        ({"volumes": [{"claim": "a", "path": "/a"}, {"claim": "b", "path": "//a/"}]}, "[1].path: '/a' is taken"),
        ({"volumes": [{"claim": "a", "path": "/a"}, {"claim": "a", "path": "/b"}]}, "[1].claim: 'a' is taken"),
        ({"ray": {"image": "a b"}}, "is not the name of an image"),
    ],
)
def test_bad_defaults_are_named(given, said):
    read_settings({DEFAULTS: given}, problems := Problems())
    [error] = problems.errors
    assert said in str(error)


def test_without_mutating_policies_the_plan_refuses_each_variable(cluster):
    team = {"name": "a", "workload_defaults": {"env": {"A": "b"}}, "multi_node": {"prefer": ZONE}}
    variables = {DEFAULTS: {"shared_memory": "1Gi"}, "gpufleet_label_new_nodes": True, "gpufleet_teams": [team]}
    with pytest.raises(Failure) as failure:
        cluster.plan(variables)
    for path in (DEFAULTS, "gpufleet_label_new_nodes", "[0].workload_defaults", "[0].multi_node"):
        assert f"{path}: needs MutatingAdmissionPolicies" in str(failure.value)


@pytest.mark.parametrize(
    ("minor", "said"), [(31, "Upgrade Kubernetes"), (33, "/v1alpha1=true"), (35, "/v1beta1=true"), (36, "Do not turn")]
)
def test_the_advice_suits_the_release(minor, said):
    assert said in how_to_enable(Cluster((1, minor)))


def test_policies_have_the_version_that_is_served(mutating):
    plan, _, _ = mutating.plan({DEFAULTS: {"shared_memory": "1Gi"}, "gpufleet_label_new_nodes": True})
    objects = [obj for stage in ("node_pools", "admission") for obj in plan.desired[stage].objects]
    versions = {obj["apiVersion"] for obj in objects if obj["kind"].startswith("Mutating")}
    assert versions == {"admissionregistration.k8s.io/v1alpha1"}


def test_a_gpus_part_is_that_of_the_node_or_of_the_quota_if_that_is_less(mutating):
    lines, warnings = record(mutating, {DEFAULTS: {"per_gpu": {"cpu": 20}}})
    [h100] = (line.split(" ") for line in lines if line.startswith("flavor h100 "))
    # 95% of 192 cores for 8 GPUs.
    assert (h100[4], "cpu 20" in lines) == ("22800m", True)
    assert "nvidia-a100-sxm4-80gb" in warnings.partition("one GPU's part of")[2]

    team = {"name": "a", "quota": {"h100": {"nvidia.com/gpu": 8, "cpu": 80}}, "borrow": False}
    lines, _ = record(mutating, {DEFAULTS: {"per_gpu": "auto"}, "gpufleet_teams": [team]})
    assert [line.split(" ")[4] for line in lines if line.startswith("flavor h100 ")] == ["9500m"]


def test_a_limit_range_that_could_refuse_a_request_turns_it_off(mutating):
    limits = [{"type": "Container", "default": {"memory": "1Gi"}}]
    mutating.api.add([made("v1", "LimitRange", "theirs", "a", spec={"limits": limits})])
    lines, warnings = record(mutating, {DEFAULTS: {"per_gpu": "auto", "ray": {"head_memory": "1Gi"}}})
    assert [line for line in lines if not line.startswith("flavor")] == ["cpu auto", "container-memory 1Gi"]
    assert "in a: a LimitRange or a ResourceQuota bounds memory" in warnings
    mutating.api.add([made("v1", "ResourceQuota", "theirs", "a", spec={"hard": {"requests.cpu": "10"}})])
    assert "cpu auto" not in record(mutating, {DEFAULTS: {"per_gpu": "auto"}})[0]


def test_kais_scheduler_cannot_be_the_default(mutating):
    pools = [{**POOLS[0], "scheduler": "kai"}]
    with pytest.raises(Failure, match="scheduler_name: kai-scheduler takes only work for its own queues"):
        record(mutating, {DEFAULTS: {"scheduler_name": "kai-scheduler"}, "gpufleet_pools": pools})


def test_multi_node_needs_a_pool_with_that_level(mutating):
    with pytest.raises(Failure, match=f"multi_node: no pool of the team has {ZONE} in its `topology`"):
        record(mutating, {"gpufleet_teams": [{"name": "a", "multi_node": {"require": ZONE}}]})


def test_defaults_for_a_team_without_policies_get_a_warning(mutating):
    teams = ["a", {"name": "b", "admission_mode": "disabled"}]
    _, warnings = record(mutating, {DEFAULTS: {"shared_memory": "1Gi"}, "gpufleet_teams": teams})
    assert "The admission mode of b is disabled, so jobs there get no workload defaults" in warnings


def frameworks(cluster, variables):
    plan, _, warnings = cluster.plan(variables)
    [config_map] = (obj for obj in plan.desired["install"].objects if obj["kind"] == "ConfigMap")
    return config_of(config_map)["integrations"]["frameworks"][3:], " ".join(warnings)


def test_integrations_follow_the_crds_unless_the_inventory_lists_them(cluster):
    served = {"PyTorchJob": "kubeflow.org/v1", "MPIJob": "kubeflow.org/v1", "RayCluster": "ray.io/v1"}
    served["SparkApplication"] = "sparkoperator.k8s.io/v1beta2"
    cluster.api.add(crd(api_version, kind, True) for kind, api_version in served.items())
    assert frameworks(cluster, {})[0] == ["kubeflow.org/pytorchjob", "ray.io/raycluster"]
    own = {"integrations": {"frameworks": ["batch/job", "pod", "deployment"]}}
    assert frameworks(cluster, {"gpufleet_kueue_config": own})[0] == []

    cluster.api.add([made("ray.io/v1", "RayCluster", "old", "a", {QUEUE_LABEL: "a"}, spec={})])
    added, warnings = frameworks(cluster, {})
    assert (added, "would stop RayCluster a/old" in warnings) == (["kubeflow.org/pytorchjob"], True)
    assert "ray.io/raycluster" in frameworks(cluster, {"gpufleet_allow": "drain"})[0]

    cluster.converge({})
    warnings = cluster.plan({"gpufleet_kueue_install": "external"})[2]
    assert any("The cluster has ray.io/raycluster, but Kueue does not queue" in text for text in warnings)
