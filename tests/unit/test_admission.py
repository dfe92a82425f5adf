"""What the admission stage plans. What the policies do with it is tested against a real API server."""

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._cluster.cluster import Cluster, Installation
from ansible_collections.gpufleet.kueue.plugins.module_utils._cluster.running_work import RunningWork
from ansible_collections.gpufleet.kueue.plugins.module_utils._engine.comparer import Comparer
from ansible_collections.gpufleet.kueue.plugins.module_utils._engine.comparison import Comparison
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.node import Node
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.objects import Objects, new_object, with_stage_labels
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.quota_tree import QuotaTree
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.admission import annotations
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.admission.in_force import WaitUntilInForce
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.admission.plan import fresh_limits
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.admission.steps import admission_steps

from tests.support.admission import resource_group
from tests.support.planning import API, plan_of
from tools.driver.jobs import GPU
from tools.sandbox import fleet

MODE, NAME_LABEL = "gpufleet/admission", "kubernetes.io/metadata.name"
STAGES = ["node_pools", "queues", "admission"]
SPEC = {"resourceGroups": [resource_group(any={"cpu": 100, GPU: 16})]}


def planned(variables, nodes=(), live=(), config=None, stages=STAGES):
    problems = Problems()
    kueue = Installation(new_object("Deployment", "kueue"), None, config or {})
    cluster = Cluster(nodes=list(map(Node.from_object, nodes)), objects=Objects(live), api=API, installation=kueue)
    plan = plan_of(variables, cluster, stages, problems)
    assert problems.errors == []
    return plan


def written(spec=SPEC, **more):
    queue = {"name": "lab", "namespaces": ["lab"], "spec": spec}
    return {"gpufleet_resource_flavors": [{"name": "any", "spec": {}}], "gpufleet_cluster_queues": [queue], **more}


def record(nodes, variables=None, **options):
    (marks,) = planned(variables or written(), nodes, **options).desired["admission"].patches
    return marks.annotations["limits.gpufleet/lab"]


def shapes(nodes, **options):
    return record(nodes, **options).split(" ")[2]


def namespace(name, labels=None, notes=None):
    return {**new_object("Namespace", name), "metadata": {"name": name, "labels": labels, "annotations": notes}}


def modes(plan):
    desired = plan.desired["admission"]
    return {marks.ref.name: marks.labels[MODE] for marks in (*desired.patches, *desired.unmanage)}


def member(kind, name, quota, parent=None):
    spec = {"resourceGroups": [resource_group(f={GPU: quota})], "cohortName": parent, "parentName": parent}
    return new_object(kind, name, spec=spec)


@pytest.mark.parametrize(
    ("own", "other", "cohorts", "most"),
    [
        (8, 8, [], 16),
        ((8, 3, None), 8, [], 11),
        ((8, 0, None), 8, [], 8),
        ((8, None, 2), (8, None, 1), [], 9),
        (8, 8, [("c", 4)], 20),
        (8, 8, [("c", (0, 5, None), "root"), ("root", 100)], 21),
        (8, 8, [("c", 0, "root"), ("d", (7, None, 2), "root")], 18),
        (8, 8, [("c", 0, "d"), ("d", 0, "c")], None),
    ],
)
def test_the_maximum_counts_the_whole_cohort(own, other, cohorts, most):
    queues = [member("ClusterQueue", "own", own, "c"), member("ClusterQueue", "other", other, "c")]
    maxima = QuotaTree.from_objects(Objects([*queues, *(member("Cohort", *cohort) for cohort in cohorts)])).maxima(
        "own"
    )
    assert maxima == (most and {("f", GPU): most})


def test_the_stored_format_stays_as_released():
    limits = new_object("LimitRange", "d", "lab", spec={"limits": [{"type": "Container", "default": {"cpu": "0.5"}}]})
    assert record([fleet.a100("a")], live=[limits]) == f"v1|cpu,{GPU}||500m,|any 100,16 64,4 - -"


def test_shapes_are_few_and_cover_every_node():
    assert shapes([fleet.a100("a"), fleet.h100("h"), fleet.node("c", cpu=256)]) == "192,8/256,0"
    odd = [fleet.node(f"n{gpus}", resources={GPU: gpus}, cpu=100 - gpus) for gpus in range(1, 9)]
    assert shapes(odd) == "92,8/93,7/94,6/99,5"
    assert shapes([fleet.node("sick", resources={GPU: 8}, allocatable={GPU: 7}, ready=False)]) == "64,8"


def test_node_sizes_can_be_left_unchecked():
    unchecked = written(gpufleet_admission_check_node_size=False)
    assert record([fleet.a100("a")], unchecked) == f"v1|cpu,{GPU}||,|any 100,16 - - -"


def test_shapes_are_unknown_where_other_nodes_may_come():
    driverless = fleet.node("away", labels=fleet.nvidia_labels("NVIDIA-H100-80GB-HBM3", 8))
    provisioned = fleet.node("k", labels={"karpenter.sh/nodepool": "gpu"})
    assert shapes([]) == shapes([fleet.a100("a"), driverless]) == shapes([fleet.a100("a"), provisioned]) == "-"
    assert shapes([fleet.node("cpu")]) == "64,"
    checked = written({**SPEC, "admissionChecksStrategy": {"admissionChecks": [{"name": "provision"}]}})
    assert shapes([fleet.a100("a")], variables=checked, live=[new_object("AdmissionCheck", "provision")]) == "-"


@pytest.mark.parametrize(
    ("resources", "start"),
    [
        ({"excludeResourcePrefixes": ["nvidia.com/", "rdma/"]}, f"v1|cpu,{GPU}|nvidia.com/,rdma/|,|any 100, "),
        ({"transformations": [{"input": "a.b/c"}, {"input": GPU}]}, f"v1|cpu,{GPU},a.b/c||,,|any 100,, "),
        ({"quotaCheckStrategy": "IgnoreUndeclared"}, f"v1|cpu,{GPU}|*|,|any 100,16 "),
    ],
)
def test_what_kueue_does_not_count_has_no_limit(resources, start):
    assert record([], config={"resources": resources}).startswith(start)


def test_policies_follow_the_integrations_and_not_the_teams():
    def policies(teams, **integrations):
        plan = planned({"gpufleet_teams": teams}, fleet.mixed(), config={"integrations": integrations})
        return {obj["metadata"]["name"]: obj for obj in plan.desired["admission"].objects}

    assert policies(["a"]) == policies(["b", "c", "d"])
    assert "gpufleet-pod-limits" not in policies(["a"])
    custom = policies(["a"], frameworks=["pod", "ray.io/rayjob"], externalFrameworks=["Run.v1.example.com"])
    rules = custom["gpufleet-jobs"]["spec"]["matchConstraints"]["resourceRules"]
    assert [(*rule["apiGroups"], *rule["resources"]) for rule in rules] == [
        ("example.com", "runs"),
        ("ray.io", "rayjobs"),
    ]
    assert "gpufleet-pod-limits" in custom


def test_only_namespaces_with_our_queues_get_policies():
    teams = ["a", {"name": "b", "admission_mode": "warn"}, {"name": "c", "admission_mode": "disabled"}]
    live = [namespace("theirs"), new_object("LocalQueue", "q", "theirs", spec={}), namespace("gone", {MODE: "deny"})]
    assert modes(planned({"gpufleet_teams": teams}, live=live)) == {"a": "deny", "b": "warn", "gone": "closed"}


def test_without_pruning_an_unlisted_namespace_keeps_its_mode():
    left = with_stage_labels(new_object("LocalQueue", "old", "old", spec={"clusterQueue": "old"}), "queues")
    binding = with_stage_labels(new_object("ValidatingAdmissionPolicyBinding", "gpufleet-jobs-audit"), "admission")
    live = [namespace("old", {MODE: "warn"}), left, binding]
    plan = planned({"gpufleet_teams": ["a"], "gpufleet_prune": False}, live=live)
    assert modes(plan) == {"a": "deny", "old": "warn"}
    assert plan.desired["admission"].pruned == []
    assert planned({"gpufleet_teams": ["a"]}, live=live).desired["admission"].pruned == [binding]


def test_without_pruning_an_unlisted_team_keeps_its_rules():
    rules = {"gpufleet/host-access": "refused", "gpufleet/max-gpus": "old=4", "users.gpufleet/user.ada": "ada"}
    left = with_stage_labels(new_object("LocalQueue", "old", "old", spec={"clusterQueue": "old"}), "queues")
    live = [namespace("old", {MODE: "deny", "gpufleet/team": "old"}, rules), left]
    plan = planned({"gpufleet_teams": ["a"], "gpufleet_prune": False}, live=live, stages=["queues"])
    (marks,) = (each for each in fresh_limits(plan.context, plan.after) if each.ref.name == "old")
    assert marks.annotations.items() >= rules.items()


def test_queues_alone_refresh_only_labelled_namespaces():
    stale = namespace("a", {MODE: "deny"}, {"limits.gpufleet/gone": "v1", "other": "kept"})
    plan = planned({"gpufleet_teams": ["a", "b"]}, live=[stale], stages=["queues"])
    (marks,) = fresh_limits(plan.context, plan.after)
    assert (marks.ref.name, marks.labels) == ("a", {})
    assert marks.annotations == {
        "limits.gpufleet/gone": None,
        "limits.gpufleet/a": "v1|||",
        "gpufleet/queues": "a",
        "gpufleet/host-access": "refused",
        "gpufleet/priority-classes": "",
        "gpufleet/pinning-queues": None,
        "gpufleet/topology-levels": "a=",
        "gpufleet/workload-defaults": None,
    }


def test_limits_that_would_overflow_the_namespace_are_left_out(monkeypatch):
    monkeypatch.setattr(annotations, "MOST_BYTES", 10)
    plan = planned(written())
    kept = plan.desired["admission"].patches[0].annotations
    assert (kept["gpufleet/queues"], "limits.gpufleet/lab" in kept) == ("lab", False)
    assert any("no room for the limits of lab" in warning for warning in plan.context.problems.warnings)


@pytest.mark.parametrize("wait", [True, False])
def test_a_namespace_is_selected_last(wait):
    plan = planned(
        written(gpufleet_admission_mode="warn", gpufleet_wait=wait), live=[namespace("lab", {NAME_LABEL: "lab"})]
    )
    cluster = plan.context.cluster
    comparison = Comparison(plan, Comparer(cluster.objects, cluster.kinds, API), None, RunningWork(None))
    ordered = admission_steps(comparison, None, plan.desired["admission"]).ordered
    steps = [
        "in_force" if isinstance(step, WaitUntilInForce) else step.writes[-1].path.split("/")[-1] for step in ordered
    ]
    waits = ["in_force"] if wait else []
    assert steps == ["gpufleet-warm-up", "gpufleet-warm-up", "gpufleet-probe", *waits, "lab"]
