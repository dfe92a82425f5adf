"""The policies for an organisation's rules, as members meet them. Only the newer Kubernetes has mutating policies."""

import copy
import re

import pytest

from tests.support.admission import create, cron_job, denial, job_set, owned, path, pod, refusal, service
from tests.support.cluster import started
from tests.support.contention import POOLS, h100_nodes
from tests.support.crds import wait_established
from tests.support.memory_cluster import crd
from tools.driver.jobs import GPU, PRIORITY_LABEL, QUEUE_LABEL, TIME_LIMIT_LABEL, job, pod_spec
from tools.sandbox import wait_for

ODD_USER = "oidc:o'hara\\\"@example.com"
FRAMEWORKS = ["batch/job", "jobset.x-k8s.io/jobset", "kubeflow.org/pytorchjob", "ray.io/raycluster"]
VARIABLES = {
    "gpufleet_kueue_config": {"integrations": {"frameworks": [*FRAMEWORKS, "pod", "deployment", "statefulset"]}},
    "gpufleet_pools": POOLS,
    "gpufleet_departments": ["product", {"name": "web", "department": "product"}],
    "gpufleet_priority_classes": [
        {"name": "normal", "value": 100, "default": True},
        {"name": "urgent", "value": 1000, "teams": ["product"]},
    ],
    "gpufleet_teams": [
        {"name": "search", "department": "web"},
        {
            "name": "vision",
            "queues": [
                {"name": "small", "max_gpus": 4},
                {"name": "short", "max_runtime": "1h"},
                {"name": "usual", "max_runtime": "1h", "default_runtime": "10m"},
            ],
        },
        {"name": "lab", "per_user": True, "members": {"users": ["ada", ODD_USER]}},
    ],
}


@pytest.fixture(scope="module", params=["1.30.3", "1.34.3"])
def cluster(request, tmp_path_factory):
    mutates = request.param != "1.30.3"
    options = {"kubernetes": request.param, "operators": ["jobset"], "mutating_policies": mutates}
    with started(tmp_path_factory, h100_nodes(4), **options) as cluster:
        for name, value in (("polite", 500), ("modest", 50)):
            cluster.create("PriorityClass", name, value=value, preemptionPolicy="Never")
        for api_version, kind in (("kubeflow.org/v1", "PyTorchJob"), ("ray.io/v1", "RayCluster")):
            made = crd(api_version, kind, namespaced=True)
            schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
            made["spec"]["versions"][0]["schema"] = {"openAPIV3Schema": schema}
            cluster.api.create(cluster.path("CustomResourceDefinition"), made)
        wait_established(cluster)
        cluster.mutates, cluster.warnings = mutates, " ".join(cluster.converge(VARIABLES).warnings)
        rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]
        role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "all"}
        for namespace in ("search", "vision", "lab"):
            cluster.create("Role", "all", namespace, rules=rules)
            cluster.create("RoleBinding", "all", namespace, roleRef=role, subjects=[{"kind": "Group", "name": "all"}])
        yield cluster


@pytest.fixture
def member(cluster):
    yield cluster.api.as_user("ada", ["all"])
    cluster.clear_jobs()


def train(queue="vision", gpus=1, pods=1, namespace="vision", name="train", **labels):
    return job(name, namespace, queue, {GPU: gpus}, pods, labels=labels)


def labelled(obj, labels):
    obj["metadata"]["labels"] |= labels
    return obj


def custom(api_version, kind, queue, spec):
    metadata = {"name": "a", "namespace": "vision", "labels": {QUEUE_LABEL: queue}}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}


def pytorch(queue, workers, **run_policy):
    template = {"spec": pod_spec({GPU: 1})}
    roles = {"Master": {"template": template}, "Worker": {"replicas": workers, "template": template}}
    return custom("kubeflow.org/v1", "PyTorchJob", queue, {"pytorchReplicaSpecs": roles, "runPolicy": run_policy})


def ray(queue, workers):
    # The real CRD would fill in the last two.
    group = {"groupName": "g", "replicas": workers, "minReplicas": 0, "numOfHosts": 1}
    group |= {"template": {"spec": pod_spec({GPU: 1})}}
    spec = {"headGroupSpec": {"template": {"spec": pod_spec({GPU: 1})}}, "workerGroupSpecs": [group]}
    return custom("ray.io/v1", "RayCluster", queue, spec)


def every_kind(namespace="vision", queue="vision", labels=None, **spec):
    """Each with the labels where Kueue reads them."""
    inner = train(queue, namespace=namespace, **(labels or {}))
    inner["spec"]["template"]["spec"] |= spec
    others = [
        pod("a", namespace, queue),
        *(service(kind, "a", namespace, queue) for kind in ("Deployment", "StatefulSet")),
    ]
    for each in others:
        labelled(each, labels or {})["spec"].get("template", each)["spec"] |= spec
    replicas = service("ReplicaSet", "a", namespace)
    labelled(replicas["spec"]["template"], {QUEUE_LABEL: queue, **(labels or {})})["spec"] |= spec
    return [
        inner,
        cron_job(inner),
        labelled(job_set("a", namespace, queue, (1, inner)), labels or {}),
        *others,
        replicas,
    ]


def verdicts(api, objects):
    return {obj["kind"]: refusal(api, obj) for obj in objects}


def accepted(api, objects):
    return [kind for kind, reason in verdicts(api, objects).items() if reason is None]


def test_a_class_is_only_for_its_teams_by_either_way_in(member):
    for given in ({"labels": {PRIORITY_LABEL: "urgent"}}, {"priorityClassName": "polite"}):
        assert set(verdicts(member, every_kind("search", "search", **given)).values()) == {None}
        for kind, reason in verdicts(member, every_kind(**given)).items():
            assert "kept for other teams" in (reason or ""), kind
            assert reason.endswith("may name: normal.")
    for given in (
        {"labels": {PRIORITY_LABEL: "normal"}},
        {"priorityClassName": "modest"},
        {"labels": {PRIORITY_LABEL: "normal"}, "priorityClassName": "polite"},
    ):
        assert set(verdicts(member, every_kind(**given)).values()) == {None}
    assert "kept for other" in refusal(member, pytorch("vision", 1, schedulingPolicy={"priorityClass": "polite"}))


def test_a_class_cannot_be_taken_later_or_behind_a_made_up_owner(cluster, member):
    running = create(member, train(**{PRIORITY_LABEL: "normal"}))
    cluster.wait_running(running)
    assert "kept for other" in denial(member.patch, path(running), {"metadata": {"labels": {PRIORITY_LABEL: "urgent"}}})
    owner = {"apiVersion": "example.com/v1", "kind": "Thing", "metadata": {"name": "a", "uid": "1"}}
    assert "kept for other" in refusal(
        member, owned(labelled(pod("a", "vision", "vision"), {PRIORITY_LABEL: "urgent"}), owner)
    )


def test_defaults_go_where_kueue_reads_them_and_a_jobs_own_value_wins(cluster, member):
    def stored(obj):
        made = member.create(path(obj, named=False), obj, dry_run=True)
        return (
            made["spec"]["template"]["metadata"]["labels"]
            if obj["kind"] == "ReplicaSet"
            else made["metadata"].get("labels", {})
        )

    if not cluster.mutates:
        assert "default_runtime: the cluster has no MutatingAdmissionPolicy" in cluster.warnings
        assert PRIORITY_LABEL not in stored(train())
        assert accepted(member, every_kind(queue="usual")) == []
        return
    wait_for("the default", lambda: PRIORITY_LABEL in stored(train()))
    given = {obj["kind"]: stored(obj).get(PRIORITY_LABEL) for obj in every_kind()}
    assert given == {**dict.fromkeys(given, "normal"), "CronJob": None}
    assert [stored(obj).get(PRIORITY_LABEL) for obj in every_kind(priorityClassName="modest")] == [None] * 7
    assert stored(train("search", namespace="search", **{PRIORITY_LABEL: "urgent"}))[PRIORITY_LABEL] == "urgent"
    assert accepted(member, every_kind(queue="usual")) == ["Job", "CronJob", "JobSet", "Pod", "StatefulSet"]
    limits = [
        stored(each).get(TIME_LIMIT_LABEL)
        for each in (train("usual"), train("usual", **{TIME_LIMIT_LABEL: "7"}), train())
    ]
    assert limits == ["600", "7", None]


def test_a_time_limit_is_refused_until_it_is_as_the_message_says(cluster, member):
    for labels in ({}, {TIME_LIMIT_LABEL: "3601"}):
        assert accepted(member, every_kind(queue="short", labels=labels)) == []
    label = dict([re.search(r'the label (\S+): "(\d+)"', refusal(member, train("short"))).groups()])
    found = verdicts(member, every_kind(queue="short", labels=label))
    assert [kind for kind, reason in found.items() if reason] == ["Deployment", "ReplicaSet"]
    assert found["Deployment"].endswith("use a queue without one: small, vision.")
    assert refusal(member, service("Deployment", "a", "vision", "short", gpus=0)) is None

    cluster.wait_running(create(member, train(name="full", gpus=8, pods=4)))
    waiting, unlimited = create(member, train("short", 8, 4, **label)), create(member, train(name="other", gpus=8))
    for obj, labels in (
        (waiting, {TIME_LIMIT_LABEL: "9999"}),
        (waiting, {TIME_LIMIT_LABEL: None}),
        (unlimited, {QUEUE_LABEL: "short"}),
    ):
        assert "at most 3600 seconds" in denial(member.patch, path(obj), {"metadata": {"labels": labels}})


def test_max_gpus_counts_all_pods_of_a_job(cluster, member):
    def sized(gpus):
        with_sidecar = train("small", gpus - 1)
        spec = with_sidecar["spec"]["template"]["spec"]
        spec["initContainers"] = [{**pod_spec({GPU: 1})["containers"][0], "name": "side", "restartPolicy": "Always"}]
        elastic = train("small", 1, gpus)
        elastic["metadata"]["annotations"] = {"kueue.x-k8s.io/job-min-parallelism": "1"}
        replicas = service("StatefulSet", "a", "vision", "small")
        replicas["spec"]["replicas"] = gpus
        return [
            *(with_sidecar, elastic, cron_job(train("small", 1, gpus)), pod("a", "vision", "small", gpus), replicas),
            job_set("a", "vision", "small", (gpus - 1, train(name="workers")), (1, train(name="leader"))),
            *(pytorch("small", gpus - 1), ray("small", gpus - 1), service("Deployment", "a", "vision", "small", gpus)),
        ]

    assert [refusal(member, obj) for obj in sized(4)] == [None] * 9
    for obj in sized(5):
        assert f"at most 4 of its GPUs, and this {obj['kind']} asks for 5" in (refusal(member, obj) or "")
    growing = train("small", 1, 8)
    growing["spec"]["parallelism"] = 4
    cluster.wait_running(create(member, growing))
    assert "asks for 5" in denial(member.patch, path(growing), {"spec": {"parallelism": 5}})


def test_older_work_above_max_gpus_can_still_be_edited(cluster, member):
    cluster.converge({**VARIABLES, "gpufleet_admission_mode": "warn"}, ["admission"])
    older = wait_for("the mode", lambda: not refusal(member, made := train("small", 1, 8)) and create(member, made))
    cluster.converge(VARIABLES, ["admission"])
    wait_for("the mode", lambda: refusal(member, train("small", 1, 8, name="new")))
    assert denial(member.patch, path(older), {"spec": {"activeDeadlineSeconds": 600}}) is None


def test_what_an_operator_makes_is_judged(cluster):
    notebook = {"apiVersion": "kubeflow.org/v1", "kind": "Notebook", "metadata": {"name": "a", "uid": "1"}}
    for made in (service("StatefulSet", "a", "vision", "small", 5), pod("a", "vision", "small", 5)):
        assert "at most 4 of its GPUs" in refusal(cluster.api, owned(made, notebook))


def test_nobody_submits_under_anothers_name(cluster, member):
    odd, guest = (cluster.api.as_user(name, ["all"]) for name in (ODD_USER, "guest"))
    own = re.search(r"queue-name to (\S+)\.$", refusal(odd, train("lab", namespace="lab")))[1]
    assert own == "user.oidc-o-hara-example-com"
    everything = list(verdicts(odd, every_kind("lab", own)))
    assert [accepted(api, every_kind("lab", own)) for api in (odd, member, guest)] == [everything, [], []]
    assert [accepted(api, every_kind("lab", "lab")) for api in (member, guest)] == [[], everything]
    assert refusal(guest, train("user.ada", namespace="lab")).endswith(
        "only for ada. Set the label kueue.x-k8s.io/queue-name to lab."
    )

    nightly = create(member, cron_job(train("user.ada", namespace="lab")))
    changed = copy.deepcopy(nightly["spec"]["jobTemplate"])
    changed["spec"]["template"]["spec"]["containers"][0]["image"] = "example.invalid/mine"
    assert "only for ada" in denial(odd.patch, path(nightly), {"spec": {"jobTemplate": changed}})
    cluster.wait_running(create(member, train("user.ada", namespace="lab")))
    create(member, job_set("set", "lab", "user.ada", (1, train())))
    assert cluster.wait_running(wait_for("its Job", lambda: cluster.get("Job", "set-train-0", "lab")))
    member.delete(path(job_set("set", "lab", None)))


@pytest.mark.parametrize(
    ("replicas", "rolling", "warned"),
    [
        (3, None, True),
        (4, None, False),
        (9, {"maxUnavailable": 0}, True),
        (1, {"maxSurge": 0, "maxUnavailable": 1}, False),
    ],
)
def test_a_deployment_that_would_stall_gets_a_warning(member, replicas, rolling, warned):
    made = service("Deployment", "a", "vision", "vision")
    made["spec"] |= {"replicas": replicas, "strategy": {"rollingUpdate": rolling}}
    assert refusal(member, made) is None
    assert ("stalls while its queue is full" in " ".join(member.warnings)) == warned


def test_a_run_without_the_rules_removes_them_all(cluster, member):
    """It comes last in this file, as it leaves the rules removed."""
    plain = {"gpufleet_pools": POOLS, "gpufleet_teams": ["search", "vision", "lab"]}
    cluster.assert_converged(VARIABLES)
    removed = [change for change in cluster.converge(plain).changes if change.startswith("delete Mutating")]
    cluster.assert_converged(plain)
    assert bool(removed) == cluster.mutates
    assert not [key for key in cluster.get("Namespace", "lab")["metadata"]["annotations"] if "users" in key]
