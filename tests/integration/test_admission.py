"""The admission policies as a team member meets them, on the oldest and the newest Kubernetes."""

import json
from copy import deepcopy

import pytest

from tests.support.admission import (
    create,
    cron_job,
    denial,
    job_set,
    owned,
    owner_reference,
    path,
    pod,
    refusal,
    resource_group,
    service,
)
from tests.support.cluster import started
from tools.driver.jobs import GPU, QUEUE_LABEL, job
from tools.sandbox import fleet, wait_for
from tools.sandbox.api import ApiError
from tools.sandbox.settings import CONTROLLERS, TYPE_CHECKER

H100, A100 = "nvidia-h100-80gb-hbm3", "nvidia-a100-sxm4-80gb"
ON_H100, ON_A100 = {"gpufleet/pool": H100}, {"gpufleet/pool": A100}
SERVICES = ["Deployment", "StatefulSet", "ReplicaSet", "ReplicationController", "DaemonSet"]
GATE = {"name": "kueue.x-k8s.io/admission"}
NAMESPACES = ["vision", "speech", "old", "plain"]
VARIABLES = {
    "gpufleet_teams": [
        {"name": "vision", "quota": {H100: 8}, "borrow": {H100: 8}},
        {"name": "speech", "default_queue": True},
        {"name": "old", "quota": {A100: 1}},
    ],
    "gpufleet_resource_flavors": [{"name": "any", "spec": {}}],
    "gpufleet_cluster_queues": [
        {
            "name": "plain",
            "namespaces": ["plain"],
            "spec": {"resourceGroups": [resource_group(any={"cpu": 148, "memory": "1Ti"})]},
        }
    ],
    "gpufleet_admission_exempt_users": ['r"oot\\'],
}


def with_team(name, **options):
    teams = [{**team, **options} if team["name"] == name else team for team in VARIABLES["gpufleet_teams"]]
    return {**VARIABLES, "gpufleet_teams": teams}


@pytest.fixture(scope="module", params=["1.30.3", "1.34.3"])
def cluster(request, tmp_path_factory):
    nodes = [*fleet.mixed(), fleet.h100("h100-3")]
    options = {"kubernetes": request.param, "operators": ["jobset"], "controllers": (*CONTROLLERS, TYPE_CHECKER)}
    with started(tmp_path_factory, nodes, **options) as cluster:
        cluster.converge(VARIABLES)
        jobsets = {"apiGroups": ["jobset.x-k8s.io"], "resources": ["jobsets"], "verbs": ["*"]}
        cluster.create("ClusterRole", "jobsets", rules=[jobsets])
        subjects = [{"kind": "Group", "name": "members"}]
        for namespace in [*NAMESPACES, "default"]:
            for role in ("edit", "jobsets"):
                reference = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role}
                cluster.create("RoleBinding", role, namespace, roleRef=reference, subjects=subjects)
        yield cluster


@pytest.fixture
def member(cluster):
    yield cluster.api.as_user("ada", ["members"])
    for namespace in NAMESPACES:
        for obj in (job_set("x", namespace, None), *(service(kind, "x", namespace) for kind in SERVICES[:3])):
            cluster.api.delete(path(obj, named=False))
        cluster.api.delete(cluster.path("CronJob", "", namespace))
    cluster.clear_jobs()
    cluster.converge(VARIABLES, ["queues", "admission"])


def train(gpus=1, pods=1, name="train", queue="vision", namespace="vision", **options):
    return job(name, namespace, queue, {GPU: gpus}, pods, **options)


def pods_in(cluster, namespace, running=True):
    pods = [item for item in cluster.list("Pod", namespace) if "deletionTimestamp" not in item["metadata"]]
    listed = [{"apiVersion": "v1", "kind": "Pod", **item} for item in pods]
    return [item for item in listed if not running or item["status"]["phase"] == "Running"]


def wait_for_pods(cluster, namespace, number):
    wait_for(f"{number} running pods", lambda: len(pods_in(cluster, namespace)) == number)
    return pods_in(cluster, namespace)


def wait_for_refused_pod(cluster, namespace, name):
    def refused():
        events = cluster.api.list(f"/api/v1/namespaces/{namespace}/events", fieldSelector="reason=FailedCreate")
        return [e for e in events if e["involvedObject"]["name"].startswith(name) and "gpufleet-pods" in e["message"]]

    wait_for(f"a refused pod of {name}", refused)


def test_policies_pass_the_type_check_and_converge(cluster):
    def checked():
        policies = cluster.list("ValidatingAdmissionPolicy")
        return all("typeChecking" in policy.get("status", {}) for policy in policies) and policies

    warnings = {p["metadata"]["name"]: p["status"]["typeChecking"] for p in wait_for("the type check", checked)}
    assert "gpufleet-podset-limits" in warnings
    assert {name: found for name, found in warnings.items() if found} == {}
    cluster.assert_converged(VARIABLES)


# What can never run


def test_the_limit_counts_borrowing_and_ignores_how_busy_the_cluster_is(cluster, member):
    cluster.wait_running(create(member, train(8, 2, queue="speech", namespace="speech", selector=ON_H100)))
    assert refusal(member, train(1, 16)) is None
    assert f"17 {GPU} where the queue can get at most 16." in refusal(member, train(1, 17))


def test_refusals_say_what_was_asked_and_what_there_is(member):
    def plain(resources, pods=1):
        return refusal(member, job("a", "plain", "plain", resources, pods))

    assert "60000 cpu where the queue can get at most 148." in plain({"cpu": 20_000}, 3)
    assert plain({"cpu": "18500m"}, 8) is None
    assert "148001m cpu" in plain({"cpu": "148001m"})
    assert "1536Gi memory where the queue can get at most 1024Gi" in plain({"memory": "512Gi"}, 3)
    assert f"asks for 1 {GPU}, and the queue gives only cpu, memory." in plain({GPU: 1})
    assert plain({GPU: 0}) is None
    assert f"one pod asks for 8 {GPU} where a node has 4." in refusal(member, train(8, selector=ON_A100))
    assert "rule out every flavor" in refusal(member, train(selector={"gpufleet/pool": "h200"}))
    assert refusal(member, train(selector={"example.com/unknown": "yes"})) is None
    missing = refusal(member, train(queue="vision", namespace="speech"))
    assert missing == 'There is no queue "vision" in the namespace speech. Its queues: default, speech.'


def test_limits_cover_cron_jobs_and_pods(member):
    assert refusal(member, cron_job(train(1, 16))) is None
    assert "at most 16" in refusal(member, cron_job(train(1, 17)))
    assert "no queue" in refusal(member, cron_job(train(queue="visoin")))
    assert '"default"' in refusal(member, cron_job(train(1, 99, queue=None, namespace="speech")))
    assert refusal(member, pod("a", "vision", "vision", 8)) is None
    assert "where a node has 8" in refusal(member, pod("a", "vision", "vision", 9))
    assert "no queue" in refusal(member, pod("a", "vision", "visoin"))


def test_each_job_of_a_job_set_picks_its_own_flavor(member):
    def parts(*given):
        return refusal(member, job_set("set", "vision", "vision", *given))

    assert parts((2, train(8, name="a")), (2, train(4, name="b"))) is None
    assert 'because of "a"' in parts((3, train(2, 3, name="a")))
    together = parts((2, train(8, name="a")), (1, train(5, name="b")))
    assert f"together ask for 21 {GPU} where the queue can get at most 16" in together
    assert f"25 {GPU}" in parts(*((1, train(1, pods, name=f"j{pods}")) for pods in (3, 7, 8, 5, 2)))
    integer = train(name="a")
    integer["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"][GPU] = 9
    assert "where a node has 8" in parts((1, integer))
    assert parts((0, train(99, name="a")), (1, train(name="b"))) is None
    assert "must name a queue" in refusal(member, job_set("set", "vision", None, (1, train())))


def test_a_changed_quota_moves_the_limit_and_spares_what_is_there(cluster, member):
    waiting = create(member, train(1, 16, selector={"example.com/unknown": "yes"}))
    changes = cluster.converge(with_team("vision", borrow={H100: 2}), ["queues"]).changes
    assert [change for change in changes if "Namespace" in change] == ["update Namespace vision"]
    assert "at most 10" in refusal(member, train(1, 11, name="next"))
    assert denial(member.patch, path(waiting), {"metadata": {"labels": {"note": "kept"}}}) is None
    small = create(member, train(name="small"))
    # Its one completion still makes it one pod.
    assert denial(member.patch, path(small), {"spec": {"parallelism": 99}}) is None
    unbounded = train(name="unbounded")
    del unbounded["spec"]["completions"]
    assert "at most 10" in denial(member.patch, path(create(member, unbounded)), {"spec": {"parallelism": 11}})


def test_someone_elses_queue_exists_without_limits(cluster, member):
    cluster.create("LocalQueue", "theirs", "vision", spec={"clusterQueue": "vision"})
    cluster.converge(VARIABLES, ["admission"])
    assert refusal(member, train(1, 99, queue="theirs")) is None
    cluster.delete("LocalQueue", "theirs", "vision")


# Side doors


def test_a_bare_pod_needs_a_queue_for_accelerators_only(cluster, member):
    assert "must name a queue" in refusal(member, pod("a", "vision"))
    assert refusal(member, pod("a", "vision", gpus=0)) is None
    hidden = pod("a", "vision", gpus=0)
    hidden["spec"]["initContainers"] = [{"name": "i", "image": "x", "resources": {"limits": {"amd.com/gpu": "1"}}}]
    assert "must name a queue" in refusal(member, hidden)
    posing = pod("a", "vision")
    posing["metadata"]["annotations"] = {"kueue.x-k8s.io/pod-suspending-parent": "statefulset"}
    assert "must name a queue" in refusal(member, posing)
    if cluster.box.settings.kubernetes != "1.30.3":
        claiming = pod("a", "vision", gpus=0)
        claiming["spec"]["resourceClaims"] = [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]
        assert "must name a queue" in refusal(member, claiming)


@pytest.mark.parametrize("kind", SERVICES)
def test_a_service_needs_a_queue_for_accelerators_only(cluster, kind):
    member = cluster.api.as_user("ada", ["members"])
    assert f"This {kind} asks for accelerators" in refusal(member, service(kind, "a", "vision"))
    assert refusal(member, service(kind, "a", "vision", gpus=0)) is None
    assert refusal(member, service(kind, "a", "speech")) is None


def test_queued_work_and_plain_services_run(cluster, member):
    create(member, service("Deployment", "web", "vision", gpus=0))
    create(member, service("Deployment", "serve", "vision", "vision"))
    create(member, service("StatefulSet", "shard", "vision", "vision"))
    create(member, pod("shell", "vision", "vision"))
    create(member, job_set("set", "vision", "vision", (2, train())))
    create(member, train(queue=None, namespace="speech"))
    create(member, pod("shell", "speech"))
    create(member, service("ReplicaSet", "serve", "speech"))
    wait_for_pods(cluster, "vision", 6)
    wait_for_pods(cluster, "speech", 3)
    assert [workload["spec"]["queueName"] for workload in cluster.list("Workload", "speech")] == ["default"] * 3

    child = {"apiVersion": "batch/v1", "kind": "Job", **cluster.get("Job", "set-train-0", "vision")}
    assert "owner reference" in denial(member.patch, path(child), {"metadata": {"ownerReferences": None}})
    grown = {"spec": {"parallelism": 4, "completions": 4}}
    assert "more pods" in denial(member.patch, path(child), grown)
    for parent in (child, job_set("set", "vision", None), service("StatefulSet", "shard", "vision")):
        assert "outside the queue" in denial(member.delete, path(parent), propagationPolicy="Orphan")


def test_a_cron_job_needs_a_queue_and_can_be_run_by_hand(cluster, member):
    assert "spec.jobTemplate.metadata" in refusal(member, cron_job(train(queue=None)))
    assert refusal(member, cron_job(train(queue=None, namespace="speech"))) is None
    nightly = create(member, cron_job(train()))
    unlabelled = {"spec": {"jobTemplate": {"metadata": {"labels": None}}}}
    assert "must name a queue" in denial(member.patch, path(nightly), unlabelled)
    cluster.box.kubectl(
        "create", "job", "now", "--from=cronjob/train", "-n", "vision", "--as=ada", "--as-group=members"
    )
    assert cluster.wait_running(cluster.get("Job", "now", "vision"))


def test_a_made_up_owner_opens_nothing(cluster, member):
    running = create(member, train())
    parent = create(member, job_set("set", "vision", "vision", (1, train())))
    web = create(member, service("Deployment", "web", "vision", "vision", gpus=0))
    assert "must name a queue" in refusal(member, owned(pod("a", "vision"), running))
    assert "must name a queue" in refusal(member, owned(pod("a", "vision", "vision"), running))
    for owner in (running, parent, web):
        for queue in (None, "vision"):
            assert "only that owner's controller" in refusal(member, owned(train(name="a", queue=queue), owner))
    adopted = {"metadata": {"ownerReferences": [owner_reference(parent)]}}
    assert "owner reference" in denial(member.patch, path(running), adopted)
    create(member, owned(service("ReplicaSet", "forged", "vision"), create(member, cron_job(train()))))
    wait_for_refused_pod(cluster, "vision", "forged")


def test_a_waiting_job_cannot_leave_its_queue(cluster, member):
    cluster.wait_running(create(member, train(8, 2, name="first")))
    waiting = create(member, train(8, selector=ON_H100))
    cluster.wait_pending(waiting)
    assert "must name a queue" in refusal(member, train(name="a", queue=None))
    assert "cannot be removed" in denial(member.patch, path(waiting), {"metadata": {"labels": {QUEUE_LABEL: None}}})
    assert "no queue" in denial(member.patch, path(waiting), {"metadata": {"labels": {QUEUE_LABEL: "other"}}})
    assert "Only Kueue resumes" in denial(member.patch, path(waiting), {"spec": {"suspend": False}})

    gated = pod("shell", "vision", "vision", 8)
    gated["spec"]["nodeSelector"] = ON_H100
    gated = create(member, gated)
    assert GATE in gated["spec"]["schedulingGates"]
    assert "scheduling gates" in denial(member.patch, path(gated), {"spec": {"schedulingGates": None}})
    for label in (QUEUE_LABEL, "kueue.x-k8s.io/managed"):
        assert "cannot be changed" in denial(member.patch, path(gated), {"metadata": {"labels": {label: None}}})
    adopted = {"metadata": {"ownerReferences": [owner_reference(waiting)]}}
    assert "owner of a pod" in denial(member.patch, path(gated), adopted)
    assert denial(member.patch, path(gated), {"metadata": {"finalizers": None, "labels": {"note": "x"}}}) is None

    parent = create(member, job_set("set", "vision", "vision", (1, train(8, selector=ON_H100))))
    assert parent["spec"]["suspend"]
    wait_for(
        "its Job", lambda: any(item["metadata"]["name"] == "set-train-0" for item in cluster.list("Job", "vision"))
    )
    child = {"apiVersion": "batch/v1", "kind": "Job", **cluster.get("Job", "set-train-0", "vision")}
    for obj in (parent, child):
        assert "outside the queue" in denial(member.delete, path(obj), propagationPolicy="Orphan")
    assert denial(member.delete, path(parent), propagationPolicy="Background") is None
    assert denial(member.delete, path(waiting), propagationPolicy="Orphan") is None


def test_a_running_pod_cannot_leave_its_job(cluster, member):
    running = create(member, train())
    (held,) = wait_for_pods(cluster, "vision", 1)
    relabelled = {"metadata": {"labels": {"batch.kubernetes.io/controller-uid": None}}}
    assert "by their labels" in denial(member.patch, path(held), relabelled)
    assert "owner of a pod" in denial(member.patch, path(held), {"metadata": {"ownerReferences": None}})
    assert denial(member.patch, path(held), {"metadata": {"labels": {"note": "x"}}}) is None
    # Without a policy, the API orphans a Job's pods.
    for options in ({"propagationPolicy": "Orphan"}, {"orphanDependents": True}, None):
        assert "outside the queue" in denial(member.request, "DELETE", path(running), options)
    assert "outside the queue" in denial(member.delete, path(running, named=False), propagationPolicy="Orphan")

    shunning = train(name="a")
    absent = {"matchLabels": {"app": "a"}, "matchExpressions": [{"key": "free", "operator": "DoesNotExist"}]}
    shunning["spec"].update(manualSelector=True, selector=absent)
    shunning["spec"]["template"]["metadata"] = {"labels": {"app": "a"}}
    assert "DoesNotExist" in refusal(member, shunning)
    assert denial(member.delete, path(running)) is None
    wait_for_pods(cluster, "vision", 0)


def test_a_member_cannot_edit_the_limits(cluster, member):
    for kind, name in (("Namespace", "vision"), ("ValidatingAdmissionPolicyBinding", "gpufleet-pods-deny")):
        with pytest.raises(ApiError, match="cannot patch"):
            member.patch(cluster.path(kind, name), {"metadata": {"annotations": {"limits.gpufleet/vision": None}}})


def test_older_work_can_finish_but_not_grow(cluster, member):
    cluster.converge(with_team("old", admission_mode="disabled"), ["admission"])
    unqueued = train(1, 2, queue=None, namespace="old")
    unqueued["spec"]["parallelism"] = 1
    unqueued["metadata"]["finalizers"] = ["example.com/keep"]
    unqueued, serving = create(member, unqueued), create(member, service("Deployment", "serve", "old"))
    nightly = create(member, cron_job(train(name="nightly", queue=None, namespace="old")))
    wait_for_pods(cluster, "old", 2)

    refusal = cluster.refusal(VARIABLES, ["admission"])
    assert "next pods of Deployment old/serve" in refusal
    assert "next pods of CronJob old/nightly" in refusal
    cluster.converge({**VARIABLES, "gpufleet_allow": "drain"}, ["admission"])
    assert "more pods" in denial(member.patch, path(unqueued), {"spec": {"parallelism": 2}})
    assert "must name a queue" in denial(member.patch, path(serving), {"spec": {"replicas": 2}})
    member.patch(f"{path(serving)}/scale", {"spec": {"replicas": 2}})
    wait_for_refused_pod(cluster, "old", "serve")
    for obj, spec in ((serving, {"replicas": 0}), (nightly, {"suspend": True}), (unqueued, {"backoffLimit": 9})):
        assert denial(member.patch, path(obj), {"metadata": {"labels": {"note": "x"}}, "spec": spec}) is None

    for _ in range(2):
        (active,) = wait_for("a pod", lambda: [p for p in cluster.pods(unqueued) if p["status"]["phase"] == "Running"])
        cluster.box.complete_pod("old", active["metadata"]["name"])
    wait_for("the Job to finish", lambda: member.get(path(unqueued))["status"].get("succeeded") == 2)
    member.delete(path(unqueued))
    member.patch(path(unqueued), {"metadata": {"finalizers": None}})
    assert member.get(path(unqueued)) is None


# Modes


def test_modes_apply_per_team(cluster, member):
    cluster.converge(with_team("vision", admission_mode="warn"), ["admission"])
    assert refusal(member, train(1, 17)) is None
    assert any("at most 16" in warning for warning in member.warnings)
    assert refusal(member, pod("a", "old")) is not None

    cluster.converge(with_team("vision", admission_mode="audit"), ["admission"])
    assert refusal(member, pod("a", "vision")) is None
    assert member.warnings == []
    counted = 'enforcement_action="audit"', 'policy_binding="gpufleet-pods-audit"'
    metrics = cluster.api.request("GET", "/metrics")["message"].splitlines()
    assert any(all(part in line for part in counted) for line in metrics)

    def stored():
        metadata = json.dumps({**cluster.get("Namespace", "vision")["metadata"], "managedFields": None})
        return [key for key in ("gpufleet/admission", "gpufleet/queues", "limits.gpufleet") if key in metadata]

    assert len(stored()) == 3
    disabled = {**VARIABLES, "gpufleet_admission_mode": "disabled"}
    cluster.converge(disabled, ["admission"])
    assert refusal(member, train(1, 17)) is None
    for kind in ("ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"):
        # Kubernetes 1.30 leaves `items` out of an empty list of these.
        assert not cluster.api.get(cluster.path(kind)).get("items")
    assert stored() == []
    cluster.assert_converged(disabled, ["admission"])


def test_an_exempt_user_passes(cluster):
    assert refusal(cluster.api.as_user('r"oot\\', ["members"]), pod("a", "vision")) is None
    assert refusal(cluster.api, pod("a", "vision")) is not None


def test_a_repaired_policy_is_in_force_when_the_run_ends(cluster, member):
    spec = deepcopy(cluster.get("ValidatingAdmissionPolicy", "gpufleet-pods")["spec"])
    spec["validations"] = [{"expression": "true"}]
    cluster.patch("ValidatingAdmissionPolicy", "gpufleet-pods", {"spec": spec})
    wait_for("the edit to load", lambda: refusal(member, pod("a", "vision")) is None)
    assert "update ValidatingAdmissionPolicy gpufleet-pods" in cluster.converge(VARIABLES, ["admission"]).changes
    assert refusal(member, pod("a", "vision")) is not None
    cluster.assert_converged(VARIABLES, ["admission"])


def test_unmanaged_namespaces_do_not_need_kueue(cluster):
    member = cluster.api.as_user("ada", ["members"])
    cluster.box.hold_kueue()
    try:
        assert cluster.wait_running(create(member, train(queue=None, namespace="default")))
        with pytest.raises(ApiError, match="failed calling webhook"):
            create(member, train())
    finally:
        cluster.box.release_kueue()
        cluster.box.wait_for_kueue()
