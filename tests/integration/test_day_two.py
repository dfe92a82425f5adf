"""Changing a busy cluster that other people also edit."""

import copy

import pytest

from tests.support.cluster import started
from tools.driver.jobs import GPU, job
from tools.sandbox import fleet, wait_for

H100 = {"nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3"}
LEVELS = [fleet.ZONE, "kubernetes.io/hostname"]
FOREIGN_TAINT = {"key": "theirs", "effect": "PreferNoSchedule"}
BASE = {
    "gpufleet_pools": [{"name": "h100", "selector": H100, "taint": True, "labels": {"tier": "gold"}}],
    "gpufleet_teams": [
        {"name": "vision", "quota": {"h100": 8}, "members": {"groups": ["vision"], "service_accounts": ["ci"]}},
        {"name": "speech", "namespaces": ["speech", "existing"], "limits": {"objects": {"jobs": 50}}},
    ],
    "gpufleet_priority_classes": [{"name": "high", "value": 10}],
}
VISION, SPEECH = BASE["gpufleet_teams"]


def inventory(**changes):
    return {**copy.deepcopy(BASE), **{f"gpufleet_{name}": value for name, value in changes.items()}}


def groups(flavor, **quotas):
    resources = [{"name": name, "nominalQuota": quota} for name, quota in quotas.items()]
    return [{"coveredResources": list(quotas), "flavors": [{"name": flavor, "resources": resources}]}]


def foreign_things(cluster):
    node, namespace = cluster.get("Node", "h100-1"), cluster.get("Namespace", "existing")
    objects = [cluster.get(kind, "theirs") for kind in ("ResourceFlavor", "ClusterQueue", "WorkloadPriorityClass")]
    objects.append(cluster.get("LocalQueue", "theirs", "theirs"))
    return {
        "objects": [{key: obj["metadata"].get(key) for key in ("uid", "generation", "labels")} for obj in objects],
        "labels": [node["metadata"]["labels"]["theirs"], namespace["metadata"]["labels"]["theirs"]],
        "taints": [taint for taint in node["spec"]["taints"] if taint["key"] not in ("gpufleet/pool", "new")],
        "in scope": cluster.get("Namespace", "theirs")["metadata"]["labels"]["kueue-managed"],
    }


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    nodes = fleet.mixed()
    nodes[0]["metadata"]["labels"]["theirs"] = "yes"
    nodes[0]["spec"]["taints"].append(FOREIGN_TAINT)
    with started(tmp_path_factory, nodes) as cluster:
        cluster.converge(stages=["install"])
        for name in ("existing", "theirs"):
            cluster.create("Namespace", name, labels={"theirs": "yes"})
        cluster.create("ResourceFlavor", "theirs")
        spec = {"namespaceSelector": {}, "resourceGroups": groups("theirs", cpu=4, memory="8Gi")}
        cluster.create("ClusterQueue", "theirs", spec=spec)
        cluster.create("LocalQueue", "theirs", "theirs", spec={"clusterQueue": "theirs"})
        cluster.create("WorkloadPriorityClass", "theirs", value=1)
        cluster.converge(BASE)
        yield cluster, foreign_things(cluster)


@pytest.fixture
def cluster(shared):
    """Every scenario ends with other people's things intact, nothing Terminating, and a way back."""
    cluster, foreign = shared
    yield cluster
    assert foreign_things(cluster) == foreign
    for kind in ("ClusterQueue", "ResourceFlavor", "Topology"):
        assert [obj for obj in cluster.list(kind) if "deletionTimestamp" in obj["metadata"]] == []
    cluster.clear_jobs()
    cluster.converge(inventory(allow=["replace", "shrink"]))
    cluster.assert_converged(BASE)


def running(cluster, team="vision", queue=None, resources=None, selector=H100):
    submitted = cluster.submit(job("train", team, queue or team, resources or {GPU: 8}, selector=selector))
    cluster.wait_running(submitted)
    return submitted


def pod_ids(cluster, submitted):
    return [pod["metadata"]["uid"] for pod in cluster.pods(submitted)]


def set_gpus(cluster, node, count):
    amounts = {GPU: str(count)}
    cluster.api.patch(f"/api/v1/nodes/{node}/status", {"status": {"capacity": amounts, "allocatable": amounts}})


def test_a_changed_quota_writes_only_what_differs_and_disturbs_no_job(cluster):
    submitted = running(cluster)
    pods, mark = pod_ids(cluster, submitted), cluster.box.audit.mark()
    cluster.converge(inventory(teams=[{**VISION, "quota": {"h100": 4}}, SPEECH]))
    written = sorted((event.resource, event.name) for event in cluster.box.audit.writes_since(mark))
    # speech now owns most in h100, which leads its flavors and so its namespaces' limits.
    assert written == [
        *(("clusterqueues", name) for name in ("speech", "vision")),
        ("configmaps", "gpufleet-pools"),
        *(("namespaces", name) for name in ("existing", "speech")),
    ]
    assert (cluster.quota("vision", "h100", GPU), pod_ids(cluster, submitted)) == ("4", pods)


def test_a_new_cordon_and_other_peoples_fields_change_nothing(cluster):
    cluster.patch("Node", "h100-2", {"spec": {"unschedulable": True}})
    cluster.patch("ClusterQueue", "vision", {"metadata": {"labels": {"x": "y"}}, "spec": {"stopPolicy": "Hold"}})
    cluster.assert_converged(BASE)
    assert "ClusterQueue vision has a stopPolicy, so it admits nothing." in cluster.converge(BASE).warnings
    cluster.patch("ClusterQueue", "vision", {"spec": {"stopPolicy": None}})
    cluster.patch("Node", "h100-2", {"spec": {"unschedulable": False}})


def test_another_spelling_of_a_quantity_is_no_drift_but_hand_edits_are_repaired(cluster):
    original = cluster.get("ClusterQueue", "vision")["spec"]
    edited = copy.deepcopy(original["resourceGroups"])
    cpu, *_ = edited[0]["flavors"][1]["resources"]
    cpu["nominalQuota"] = "192000m"
    cluster.patch("ClusterQueue", "vision", {"spec": {"resourceGroups": edited}})
    cluster.assert_converged(BASE)

    cpu["borrowingLimit"] = 0
    cluster.patch("ClusterQueue", "vision", {"spec": {"resourceGroups": edited}})
    cluster.patch("ClusterQueue", "speech", {"spec": {"namespaceSelector": None}})
    cluster.patch("RoleBinding", "gpufleet-members", {"subjects": [{"kind": "User", "name": "eve"}]}, "vision")
    cluster.patch("Namespace", "vision", {"metadata": {"labels": {"kueue-managed": None}}})
    cluster.delete("LocalQueue", "speech", "existing")
    assert sorted(cluster.converge(BASE).changes) == [
        "create LocalQueue existing/speech",
        "update ClusterQueue speech",
        "update ClusterQueue vision",
        "update Namespace vision",
        "update RoleBinding vision/gpufleet-members",
    ]
    assert cluster.get("ClusterQueue", "vision")["spec"] == original


def test_a_field_that_the_inventory_drops_is_removed(cluster):
    described = [{"name": "high", "value": 10, "description": "{{ 1 + 1 }} ' \" é😀"}]
    cluster.converge(inventory(teams=[{**VISION, "borrow": False}, SPEECH], priority_classes=described))
    assert cluster.quota("vision", "h100", GPU, "borrowingLimit") == "0"
    assert cluster.get("WorkloadPriorityClass", "high")["description"] == described[0]["description"]
    cluster.converge(BASE)
    assert cluster.quota("vision", "h100", GPU, "borrowingLimit") is None
    assert "description" not in cluster.get("WorkloadPriorityClass", "high")


def test_the_cohort_gives_up_its_last_spare_quota(cluster):
    cluster.converge(inventory(teams=[VISION, {**SPEECH, "share": 0}]))
    assert cluster.quota("gpufleet", "h100", GPU, kind="Cohort") == "8"
    cluster.converge(BASE)
    assert cluster.quota("gpufleet", "h100", GPU, kind="Cohort") is None
    cluster.assert_converged(BASE)


def test_everything_unlisted_is_pruned_in_dependency_order(cluster):
    mark = cluster.box.audit.mark()
    smaller = {"gpufleet_teams": ["vision"], "gpufleet_exclude_nodes": H100, "gpufleet_admission_mode": "disabled"}
    cluster.converge(smaller)
    writes = [(event.verb, event.resource) for event in cluster.box.audit.writes_since(mark)]
    order = [("delete", name) for name in ("localqueues", "clusterqueues", "resourceflavors")] + [("patch", "nodes")]
    assert sorted(order, key=writes.index) == order
    assert cluster.names("ClusterQueue") == ["theirs", "vision"]
    assert "h100" not in cluster.names("ResourceFlavor")
    assert cluster.names("WorkloadPriorityClass") == ["theirs"]
    assert cluster.names("ValidatingAdmissionPolicy") == cluster.names("ValidatingAdmissionPolicyBinding") == []
    assert cluster.names("RoleBinding", "vision") == cluster.names("ResourceQuota", "speech") == []
    assert cluster.names("ServiceAccount", "vision") == ["default"]
    existing, node = cluster.get("Namespace", "existing")["metadata"], cluster.get("Node", "h100-1")
    assert existing["labels"] == {"kubernetes.io/metadata.name": "existing", "theirs": "yes"}
    assert "annotations" not in existing
    assert cluster.get("Namespace", "speech")["status"]["phase"] == "Active"
    assert not {"gpufleet/pool", "tier"} & node["metadata"]["labels"].keys()
    assert [taint["key"] for taint in node["spec"]["taints"]] == [GPU, "theirs"]
    cluster.assert_converged(smaller)


def test_without_pruning_a_dropped_team_keeps_its_queue_and_its_quota(cluster):
    cluster.converge(inventory(teams=[SPEECH], priority_classes=[], prune=False))
    assert [cluster.quota(team, "h100", GPU) for team in ("vision", "speech")] == ["8", "8"]
    assert "high" in cluster.names("WorkloadPriorityClass")
    running(cluster)


def test_a_busy_queue_stops_the_run_and_draining_deletes_no_job(cluster):
    admitted = running(cluster)
    cluster.wait_pending(cluster.submit(job("next", "vision", "vision", {GPU: 8}, pods=2, selector=H100)))
    message = cluster.refusal(inventory(teams=[SPEECH]))
    assert "Job vision/train (admitted)" in message
    assert "Job vision/next (pending)" in message
    assert "`drain`" in message

    outcome = cluster.converge(inventory(teams=[SPEECH], allow="drain"))
    assert sum(change.startswith("evict") for change in outcome.changes) == 1
    assert cluster.get("ClusterQueue", "vision") is None
    assert [item["spec"]["suspend"] for item in cluster.list("Job", "vision")] == [True, True]
    assert cluster.pods(admitted) == []
    cluster.converge(BASE)
    wait_for("the team's jobs to go on once it is back", lambda: cluster.list("Pod", "vision"))


def test_a_namespace_with_work_is_not_dropped_from_its_team(cluster):
    running(cluster, "existing", "speech")
    assert "LocalQueue existing/speech: would be removed, but holds 1 job" in cluster.refusal(
        inventory(teams=[VISION, "speech"])
    )


def test_renaming_a_pool_under_a_job_needs_drain_and_the_job_then_moves(cluster):
    submitted = running(cluster)
    renamed = inventory(
        pools=[{"name": "hopper", "selector": H100}], teams=[{**VISION, "quota": {"hopper": 8}}, SPEECH]
    )
    assert "ResourceFlavor h100: would be removed, but holds 1 job: Job vision/train" in cluster.refusal(renamed)
    cluster.converge({**renamed, "gpufleet_allow": "drain"})
    wait_for("the job to be admitted again", lambda: cluster.flavor(submitted) == "hopper")
    cluster.wait_running(submitted)
    assert cluster.pods(submitted)[0]["spec"]["nodeSelector"]["gpufleet/pool"] == "hopper"


def test_a_pool_is_not_emptied_under_a_job_by_a_typo_or_a_role_alone(cluster):
    running(cluster)
    typo = inventory(pools=[{"name": "h100", "selector": "no=such"}], teams=["vision", SPEECH])
    assert "ResourceFlavor h100: would be removed, but holds 1 job" in cluster.refusal(typo)
    assert "would lose all its nodes under 1 admitted job" in cluster.refusal(typo, ["node_pools"])


def test_a_new_taint_comes_after_its_toleration_and_names_the_admitted_jobs(cluster):
    pools = [{**BASE["gpufleet_pools"][0], "taints": "new"}]
    assert "ResourceFlavor h100: spec.tolerations is immutable" in cluster.refusal(inventory(pools=pools))
    cluster.converge(inventory(placement="quota", allow="replace"))
    running(cluster)
    mark = cluster.box.audit.mark()
    outcome = cluster.converge(inventory(pools=pools, placement="quota"))
    written = [event.resource for event in cluster.box.audit.writes_since(mark)]
    assert written.index("resourceflavors") < written.index("nodes")
    assert any("gains a taint under 1 admitted job (Job vision/train)" in text for text in outcome.warnings)


def test_a_dropped_member_loses_its_rights_but_keeps_its_account_while_a_job_runs_as_it(cluster):
    as_ci = job("train", "vision", "vision")
    as_ci["spec"]["template"]["spec"]["serviceAccountName"] = "ci"
    cluster.wait_running(cluster.submit(as_ci))
    without = inventory(teams=[{**VISION, "members": {}}, SPEECH])
    cluster.converge(without)
    assert (cluster.names("RoleBinding", "vision"), cluster.names("ServiceAccount", "vision")) == (
        [],
        ["ci", "default"],
    )
    cluster.clear_jobs()
    assert cluster.converge(without).changes == ["delete ServiceAccount vision/ci"]


def test_a_local_queue_without_a_spec_stops_nothing(cluster):
    cluster.create("LocalQueue", "empty", "vision")
    assert "delete ClusterQueue speech" in cluster.converge(inventory(teams=[VISION]), check=True).changes
    cluster.delete("LocalQueue", "empty", "vision")


def test_teams_are_refused_where_kueue_would_charge_a_resource_that_they_lack(shared):
    rule = {"input": GPU, "strategy": "Retain", "outputs": {"example.com/credits": 1}}
    refusal = shared[0].refusal(inventory(kueue_config={"resources": {"transformations": [rule]}}))
    assert "charges example.com/credits for nvidia.com/gpu" in refusal


def test_a_flavor_with_an_admission_check_on_it_can_be_replaced(cluster):
    check = cluster.create("AdmissionCheck", "check", spec={"controllerName": "example.com/check"})
    now = check["metadata"]["creationTimestamp"]
    active = {"type": "Active", "status": "True", "reason": "Active", "message": "", "lastTransitionTime": now}
    cluster.api.patch(cluster.path("AdmissionCheck", "check") + "/status", {"status": {"conditions": [active]}})
    strategy = {"admissionChecks": [{"name": "check", "onFlavors": ["cpu"]}]}
    spec = {"resourceGroups": groups("cpu", cpu=1), "admissionChecksStrategy": strategy}
    checked = inventory(cluster_queues=[{"name": "own", "namespaces": "own", "spec": spec}])
    cluster.converge(checked)
    cluster.delete("ResourceFlavor", "cpu")
    cluster.converge(checked)
    assert cluster.get("ClusterQueue", "own")["spec"]["admissionChecksStrategy"] == strategy


def test_a_restarting_device_plugin_does_not_shrink_the_pool(cluster):
    set_gpus(cluster, "h100-2", 0)
    # Only the policies' limits change, as the node's size is unknown meanwhile.
    assert {change.split()[1] for change in cluster.converge(BASE).changes} == {"Namespace"}
    set_gpus(cluster, "h100-1", 0)
    assert "Pool h100: would lose over a quarter of what it had (nvidia.com/gpu from 16 to 0)" in cluster.refusal(BASE)
    set_gpus(cluster, "h100-1", 8)
    set_gpus(cluster, "h100-2", 8)


def test_an_inventory_without_its_teams_is_refused(cluster):
    assert "an earlier run made the queues speech, vision" in cluster.refusal({})


def test_an_immutable_field_needs_replace_and_leaves_nothing_terminating(cluster):
    def with_levels(levels, **more):
        return inventory(pools=[{**BASE["gpufleet_pools"][0], "topology": levels}], **more)

    cluster.converge(with_levels(LEVELS, allow="replace"))
    assert "Topology h100: spec.levels is immutable" in cluster.refusal(with_levels(LEVELS[1:]))
    submitted, bystander = running(cluster), running(cluster, "speech", resources={"cpu": 1}, selector=None)
    pods = pod_ids(cluster, bystander)
    assert "Job vision/train" in cluster.refusal(with_levels(LEVELS[1:], allow="replace"))
    cluster.converge(with_levels(LEVELS[1:], allow="replace, drain"))
    assert cluster.get("Topology", "h100")["spec"]["levels"] == [{"nodeLabel": LEVELS[1]}]
    cluster.wait_running(submitted)
    assert pod_ids(cluster, bystander) == pods
    cluster.assert_converged(with_levels(LEVELS[1:]))


def test_a_local_queue_is_moved_to_another_team_only_with_replace(cluster):
    first = [{**VISION, "default_queue": True}, SPEECH]
    second = [{**VISION, "namespaces": "new"}, {**SPEECH, "namespaces": "speech, vision", "default_queue": True}]
    cluster.converge(inventory(teams=first))
    assert "LocalQueue vision/default: spec.clusterQueue is immutable" in cluster.refusal(inventory(teams=second))
    cluster.converge(inventory(teams=second, allow="replace"))
    assert cluster.get("LocalQueue", "default", "vision")["spec"]["clusterQueue"] == "speech"


def test_a_flavor_that_someone_deleted_is_made_again(cluster):
    cluster.delete("ResourceFlavor", "cpu")
    assert "replace ResourceFlavor cpu" in cluster.converge(BASE).changes


def test_someone_elses_object_is_taken_over_only_with_adopt(cluster):
    made = cluster.create("ClusterQueue", "text", spec={"resourceGroups": groups("theirs", cpu=1)})
    teams = [VISION, SPEECH, "text"]
    assert "ClusterQueue text: exists already" in cluster.refusal(inventory(teams=teams))
    cluster.converge(inventory(teams=teams, allow="adopt"))
    assert cluster.get("ClusterQueue", "text")["metadata"]["uid"] == made["metadata"]["uid"]
    cluster.assert_converged(inventory(teams=teams))


def test_a_flavor_that_someone_elses_queue_uses_is_kept(cluster):
    cluster.create("ClusterQueue", "guest", spec={"resourceGroups": groups("amd-mi300x", cpu=0)})
    outcome = cluster.converge(inventory(exclude_nodes="amd.com/gpu.family"))
    assert "ResourceFlavor amd-mi300x is no longer needed, but stays: ClusterQueue guest uses it." in outcome.warnings
    cluster.delete("ClusterQueue", "guest")
    wait_for("the guest queue to go", lambda: not cluster.get("ClusterQueue", "guest"))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (
            {"queuingStrategy": "x"},
            "spec.queuingStrategy: this Kueue release has no such field. Did you mean 'queueing",
        ),
        ({"queueingStrategy": "FIFO"}, "spec.queueingStrategy: 'FIFO' is not one of"),
        ({"resourceGroups": groups("cpu", memory="16GB")}, "resources[0].nominalQuota: '16GB' is not a Kubernetes"),
        ({"resourceGroups": groups("cpu", memory="512m")}, "resources[0].nominalQuota: '512m' means 0.512 bytes"),
        ({"resourceGroups": groups("cpus", cpu=1)}, "names the ResourceFlavor 'cpus', which does not exist. Did you"),
        ({"resourceGroups": groups("cpu", cpu=1) + groups("h100", cpu=1)}, "the resource 'cpu' is already in"),
        ({"admissionChecks": ["prov"]}, "names the AdmissionCheck 'prov', which does not exist"),
        ({"namespaceSelector": {"matchLabels": {"a": "b"}}}, "namespaceSelector does not select 'own'"),
    ],
)
def test_a_hand_written_queue_that_could_not_work_is_refused(shared, spec, message):
    refusal = shared[0].refusal(inventory(cluster_queues=[{"name": "own", "namespaces": "own", "spec": spec}]))
    assert message in refusal
    assert "gpufleet_cluster_queues[0]" in refusal


def test_an_inventory_saved_on_windows_gives_the_same_cluster(cluster):
    text = cluster.inventory(BASE).read_text()
    path = cluster.write("windows.yml", "")
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    run = cluster.run("site.yml", "-i", path, "-e", "gpufleet_wait=false gpufleet_wait_timeout=60 gpufleet_allow=")
    assert (run.changed, run.writes) == (0, [])
