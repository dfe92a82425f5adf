"""Follows the advice of the policies and of `explain`, with the rights of whoever it is for, until the job runs."""

import json
import re
import time

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._insight.explain.inquiry import job_explain
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.client import Client
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.connection import connect

from tests.support.accounts import account, may
from tests.support.admission import create, cron_job, denial, job_set, owned, path, pod, refusal, service
from tests.support.busy import quota_spec
from tests.support.cluster import started
from tests.support.insight import follow, shell, why
from tools.driver.jobs import GPU, QUEUE_LABEL, job
from tools.sandbox import SandboxError, fleet, wait_for

H100, A100 = {"gpufleet/pool": "h100"}, {"gpufleet/pool": "a100"}
# A member has what the team's `members` gives. An editor also has the role `edit`, which services and pods need.
MEMBER, EDITOR, ADMINISTRATOR = ("ada", "members"), ("eve", "editors"), None
SERVICES = ["Deployment", "StatefulSet", "ReplicaSet", "ReplicationController", "DaemonSet"]
TEAMS = {
    "vision": {"quota": {"h100": 8, "a100": 4}},
    # No policy stops its jobs, so they get as far as `explain`.
    "lab": {"quota": {"h100": 8, "a100": 4}, "admission_mode": "disabled", "reclaim": "never"},
}


def variables(more=None, **teams):
    members = {"members": {"groups": ["members", "editors"]}}
    return {
        "gpufleet_pools": [
            {"name": "h100", "selector": "nvidia.com/gpu.family=hopper"},
            {"name": "a100", "selector": "nvidia.com/gpu.family=ampere"},
        ],
        "gpufleet_priority_classes": [{"name": "high", "value": 100}],
        # Some causes arise only without these two. test_advice_full.py has the advice under the defaults.
        "gpufleet_placement": "quota",
        "gpufleet_fair_sharing": False,
        "gpufleet_teams": [{"name": name, **members, **team, **teams.get(name, {})} for name, team in TEAMS.items()],
        **(more or {}),
    }


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    nodes = [fleet.h100("h100-1"), fleet.h100("h100-2"), fleet.a100("a100-1"), fleet.a100("a100-2", "zone-b")]
    with started(tmp_path_factory, nodes, operators=["jobset"]) as cluster:
        cluster.converge(variables())
        role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "edit"}
        for namespace in TEAMS:
            cluster.create(
                "RoleBinding", "edit", namespace, roleRef=role, subjects=[{"kind": "Group", "name": "editors"}]
            )
        yield cluster


@pytest.fixture
def cluster(shared):
    yield shared
    clear(shared)


def clear(cluster):
    for namespace in TEAMS:
        owners = [job_set("x", namespace, None), cron_job(job("x", namespace, None))]
        for obj in (*owners, *(service(kind, "x", namespace) for kind in SERVICES)):
            cluster.api.delete(path(obj, named=False))
    cluster.clear_jobs()


@pytest.fixture
def member(cluster):
    return cluster.api.as_user(MEMBER[0], [MEMBER[1]])


@pytest.fixture
def editor(cluster):
    return cluster.api.as_user(EDITOR[0], [EDITOR[1]])


@pytest.fixture
def edit_inventory(cluster):
    def edit(allow="", **teams):
        return cluster.converge({**variables(**teams), "gpufleet_allow": allow}, ["queues", "admission"])

    yield edit
    clear(cluster)
    edit()


def train(name="train", namespace="lab", queue="lab", gpus=1, pods=1, pool=H100, **resources):
    return job(name, namespace, queue, {GPU: gpus, **resources}, pods, pool)


def suspended(made):
    return {**made, "spec": {**made["spec"], "suspend": True}}


def submit_again(cluster, api, old, new):
    workload = cluster.workload(old)
    shell(cluster, MEMBER, "kubectl -n {namespace} delete job {name}".format(**old["metadata"]))
    if workload:
        # The garbage collector ignores Workloads for the first 30 s of their CRD.
        cluster.delete("Workload", workload["metadata"]["name"], workload["metadata"]["namespace"])
        # Kueue would give a new job of the same name the old Workload's node selector.
        wait_for("the old Workload to go", lambda: not cluster.workload(old))
    cluster.wait_running(again := create(api, new))
    return again


def live_pods(cluster, namespace, **query):
    return [each for each in cluster.list("Pod", namespace, **query) if "deletionTimestamp" not in each["metadata"]]


def wait_for_pods(cluster, namespace, app, number=1, queued=True):
    """Wait until a service has just so many pods, all running, and all or none of them in a queue."""

    def there():
        pods = live_pods(cluster, namespace, labelSelector=f"app={app}")
        states = [(p["status"]["phase"], "kueue.x-k8s.io/managed" in p["metadata"]["labels"]) for p in pods]
        return states == [("Running", queued)] * number

    wait_for(f"{number} pods of {app}", there, 30)


def wait_until_running(cluster, obj):
    wait_for("the pod to run", lambda: cluster.api.get(path(obj))["status"]["phase"] == "Running", 30)


def small_service(kind, namespace, queue=None):
    made = service(kind, kind.lower(), namespace, queue)
    template = made["spec"]["template"]
    template["spec"]["nodeSelector"] = A100 if kind == "DaemonSet" else H100
    template["spec"]["tolerations"] = [{"key": GPU, "operator": "Exists"}]
    return made


def labelled_as_told(words, obj, queue=None):
    """Put the label where a message says, by default with the first queue that it lists."""
    where, label = re.search(r"Give (\S+) the label ([\w./-]+\w)", words).groups()
    queue = queue or re.search(r"Queues in \S+: ([\w-]+)", words)[1]
    part = obj
    for key in ["metadata"] if where == "it" else where.split("."):
        part = part.setdefault(key, {})
    part["labels"] = {**part.get("labels", {}), label: queue}
    return obj


# The policies


def test_new_work_runs_with_the_label_where_the_refusal_says(cluster, member, editor):
    def accepted(api, obj):
        return create(api, labelled_as_told(refusal(api, obj), obj))

    unqueued = {"namespace": "vision", "queue": None}
    assert cluster.wait_running(accepted(member, train(**unqueued)))
    accepted(member, cron_job(train("nightly", **unqueued)))
    shell(cluster, MEMBER, "kubectl -n vision create job tonight --from=cronjob/nightly")
    assert cluster.wait_running(cluster.get("Job", "tonight", "vision"))
    accepted(member, job_set("set", "vision", None, (1, train(**unqueued))))
    assert cluster.wait_running(wait_for("its Job", lambda: cluster.get("Job", "set-train-0", "vision")))
    wait_until_running(cluster, accepted(editor, pod("shell", "vision")))
    for kind in SERVICES:
        accepted(editor, small_service(kind, "vision"))
    for kind in SERVICES:
        wait_for_pods(cluster, "vision", kind.lower(), 2 if kind == "DaemonSet" else 1)


@pytest.fixture
def older(cluster, editor, edit_inventory):
    """Start work outside any queue, and then turn the policies on. Return the run's warnings."""

    def start(*objects):
        for obj in objects:
            obj["metadata"] = create(editor, obj)["metadata"]
        for obj in objects:
            if obj["kind"] in ("Deployment", "StatefulSet"):
                wait_for("a ready pod", lambda obj=obj: editor.get(path(obj))["status"].get("readyReplicas"))
        return edit_inventory("drain", lab={"admission_mode": "deny"}).warnings

    return start


def test_an_older_service_moves_to_a_queue_as_its_refusal_says(cluster, editor, older):
    services = [small_service(kind, "lab") for kind in SERVICES[:2]]
    older(*services)
    for obj in services:
        patch = {"spec": {"replicas": 2}}
        editor.patch(path(obj), labelled_as_told(denial(editor.patch, path(obj), patch), patch))
    for obj in services:
        wait_for_pods(cluster, "lab", obj["metadata"]["name"], 2)
    wait_for(
        "the queue to count them", lambda: cluster.get("LocalQueue", "lab", "lab")["status"]["admittedWorkloads"] == 4
    )


def test_older_work_moves_to_a_queue_as_the_runs_warning_says(cluster, editor, older):
    serving, nightly = small_service("Deployment", "lab"), cron_job(train("nightly", queue=None))
    warnings = older(serving, nightly)
    for obj in (serving, nightly):
        [warning] = [text for text in warnings if f"{obj['kind']} lab/" in text]
        editor.patch(path(obj), labelled_as_told(warning, {}, "lab"))
    wait_for_pods(cluster, "lab", "deployment")
    shell(cluster, MEMBER, "kubectl -n lab create job tonight --from=cronjob/nightly")
    assert cluster.wait_running(cluster.get("Job", "tonight", "lab"))


def test_the_event_of_a_refused_pod_points_at_its_template(cluster, editor, older):
    older(serving := small_service("Deployment", "lab"))
    shell(cluster, EDITOR, "kubectl -n lab scale deployment/deployment --replicas=2")

    def refused():
        events = editor.list("/api/v1/namespaces/lab/events", fieldSelector="reason=FailedCreate")
        return next((event["message"] for event in events if "gpufleet-pods" in event["message"]), None)

    assert "Give the pod template that it comes from the label" in wait_for("a refused pod", refused)
    editor.patch(path(serving), {"spec": {"template": {"metadata": {"labels": {QUEUE_LABEL: "lab"}}}}})
    wait_for_pods(cluster, "lab", "deployment", 2)


def test_an_older_job_grows_as_a_new_one(cluster, member, older):
    old = train(queue=None, pods=2, pool=A100)
    old["spec"]["parallelism"] = 1
    older(old)
    assert "submit a new one to a queue" in denial(member.patch, path(old), {"spec": {"parallelism": 2}})
    submit_again(cluster, member, old, train(pods=2, pool=A100))


def test_the_queue_and_the_size_that_a_refusal_names_are_accepted(cluster, member):
    queue = re.search(r"Its queues: ([\w-]+)", refusal(member, train(namespace="vision", queue="visoin")))[1]
    each = int(re.search(r"where a node has (\d+)", refusal(member, train("a", "vision", queue, gpus=9)))[1])
    most = int(re.search(r"can get at most (\d+)", refusal(member, train("a", "vision", queue, each, pods=9)))[1])
    assert cluster.wait_running(create(member, train("a", "vision", queue, each, most // each))) == ["h100-1", "h100-2"]


def test_a_job_runs_with_an_owner_that_is_not_its_controller(cluster, member):
    # Kueue's webhook refuses a child whose parent it has not seen.
    cluster.wait_running(parent := create(member, train("parent", "vision", "vision")))
    child = owned(train("child", "vision", "vision"), parent)
    assert "Remove the owner reference, or set its `controller` to false" in refusal(member, child)
    child["metadata"]["ownerReferences"][0]["controller"] = False
    cluster.wait_running(child := create(member, child))
    assert cluster.flavor(child) == "h100"


def test_a_job_that_is_left_suspended_starts_when_another_is_deleted_with_its_pods(cluster, member):
    jobs = [create(member, train("first", "vision", "vision", 8, 2))]
    deletions = [
        lambda obj: member.delete(path(obj), propagationPolicy="Background"),
        lambda obj: member.delete(path(obj), propagationPolicy="Foreground"),
        lambda obj: shell(cluster, MEMBER, f"kubectl -n vision delete job {obj['metadata']['name']}"),
    ]
    cluster.wait_running(jobs[0])
    for number, delete in enumerate(deletions):
        jobs.append(create(member, train(f"next-{number}", "vision", "vision", 8, 2)))
        assert "Leave `suspend` as it is" in denial(member.patch, path(jobs[-1]), {"spec": {"suspend": False}})
        assert "Background or Foreground" in denial(member.delete, path(jobs[-2]), propagationPolicy="Orphan")
        delete(jobs[-2])
        assert cluster.wait_running(jobs[-1])


# Explain


def test_a_member_moves_a_job_to_a_queue_with_the_printed_command(cluster, member):
    for made, cause in (
        (train("lost", queue="lba"), "queue_missing"),
        (suspended(train(queue=None)), "no_queue_label"),
    ):
        follow(cluster, MEMBER, why(cluster, waiting := create(member, made), cause))
        assert cluster.wait_running(waiting)
    lost = create(member, job_set("set", "lab", "lba", (1, train())))
    follow(cluster, MEMBER, why(cluster, lost, "queue_missing"))
    assert cluster.wait_running(wait_for("its Job", lambda: cluster.get("Job", "set-train-0", "lab")))


def test_an_administrator_moves_an_evicted_job_with_the_printed_command(cluster, member):
    cluster.create("LocalQueue", "old", "lab", spec={"clusterQueue": "lab"})
    cluster.wait_running(evicted := create(member, train(queue="old")))
    cluster.patch("LocalQueue", "old", {"spec": {"stopPolicy": "HoldAndDrain"}}, "lab")
    wait_for("its quota to be free", lambda: "admission" not in cluster.workload(evicted)["status"])
    cluster.delete("LocalQueue", "old", "lab")
    follow(cluster, ADMINISTRATOR, why(cluster, evicted, "queue_missing", "only an administrator"))
    assert cluster.wait_running(evicted)


def test_pods_and_services_move_to_a_queue_with_the_printed_command(cluster, editor):
    group = [pod(f"part-{number}", "lab", "lba") for number in range(2)]
    for part in group:
        part["metadata"]["labels"]["kueue.x-k8s.io/pod-group-name"] = "parts"
        part["metadata"]["annotations"] = {"kueue.x-k8s.io/pod-group-total-count": "2"}
    for pods in ([pod("shell", "lab", "lba")], group):
        pods = [create(editor, each) for each in pods]
        follow(cluster, EDITOR, why(cluster, pods[0], "queue_missing"))
        for each in pods:
            wait_until_running(cluster, each)
    for kind in SERVICES[:2]:
        create(editor, small_service(kind, "lab", "lba"))
        [waiting] = wait_for("a pod", lambda kind=kind: live_pods(cluster, "lab", labelSelector=f"app={kind.lower()}"))
        follow(cluster, EDITOR, why(cluster, waiting, "queue_missing"))
        wait_for_pods(cluster, "lab", kind.lower())


def test_an_administrator_releases_a_queue_with_the_printed_command(cluster, member):
    for kind, namespace in (("ClusterQueue", ""), ("LocalQueue", "lab")):
        cluster.patch(kind, "lab", {"spec": {"stopPolicy": "Hold"}}, namespace)
        wait_for(
            "the hold", lambda: cluster.get("LocalQueue", "lab", "lab")["status"]["conditions"][0]["status"] == "False"
        )
        waiting = create(member, train(kind.lower()))
        follow(cluster, ADMINISTRATOR, why(cluster, waiting, "queue_held", "An administrator releases it"))
        assert cluster.wait_running(waiting)


def test_only_an_administrator_can_queue_a_deactivated_job_again(cluster, member):
    cluster.wait_running(stopped := create(member, train()))
    cluster.patch("Workload", cluster.workload(stopped)["metadata"]["name"], {"spec": {"active": False}}, "lab")
    wait_for("its pod to go", lambda: not cluster.pods(stopped))
    found = why(cluster, stopped, "deactivated")
    with pytest.raises(SandboxError, match="cannot patch"):
        follow(cluster, MEMBER, found)
    assert "administrator" in found["advice"]
    follow(cluster, ADMINISTRATOR, found)
    assert cluster.wait_running(stopped)


@pytest.mark.parametrize(
    ("cause", "advice", "wrong", "right"),
    [
        ("never_fits", "again with fewer or smaller pods", {"gpus": 8, "pods": 3}, {"gpus": 8, "pods": 2}),
        ("no_flavor", "again with a selector", {"pool": {"gpufleet/pool": "b200"}}, {}),
        ("resource_not_covered", "again without that request", {"example.com/dongle": 1}, {}),
        ("pods_unplaced", "again with smaller pods", {"gpus": 8, "pool": A100}, {"gpus": 4, "pods": 2, "pool": A100}),
        ("pods_unplaced", "for a pool whose nodes suit them", {"gpus": 8, "pool": A100}, {"gpus": 8}),
        ("pods_unplaced", f"submit it again, setting the label {QUEUE_LABEL}", {"queue": None}, {}),
    ],
)
def test_a_job_runs_when_it_is_submitted_again_as_advised(cluster, member, cause, advice, wrong, right):
    why(cluster, old := create(member, train(**wrong)), cause, advice)
    submit_again(cluster, member, old, train(**right))


def test_a_limit_range_and_a_resource_quota(cluster, member):
    cluster.create("ResourceQuota", "none", "lab", spec={"hard": {"pods": 0}})
    wait_for("the quota to count", lambda: cluster.get("ResourceQuota", "none", "lab")["status"].get("hard"))
    found = why(cluster, create(member, train("podless")), "pods_not_starting", "The job's events say which")
    wait_for("the events to name the quota", lambda: "exceeded quota: none" in follow(cluster, MEMBER, found), 30)
    cluster.delete("ResourceQuota", "none", "lab")

    cluster.create("LimitRange", "tight", "lab", spec={"limits": [{"type": "Container", "max": {"cpu": 2}}]})
    why(cluster, greedy := create(member, train(cpu=4)), "invalid_request", "within its limits")
    submit_again(cluster, member, greedy, train(cpu=2))
    cluster.delete("LimitRange", "tight", "lab")


def test_an_administrator_gives_a_waiting_job_what_it_lacks(cluster, member, edit_inventory):
    edit_inventory(lab={"borrow": {"h100": 0}})
    why(cluster, large := create(member, train("large", gpus=5, pods=2)), "never_fits", "higher quota or borrowing")
    edit_inventory()
    assert cluster.wait_running(large)

    why(
        cluster,
        odd := create(member, train("odd", **{"example.com/key": 1})),
        "resource_not_covered",
        "nodes advertise",
    )
    advertised = {"example.com/key": "1"}
    for node in ("h100-1", "h100-2"):
        cluster.api.patch(
            f"/api/v1/nodes/{node}/status", {"status": {"capacity": advertised, "allocatable": advertised}}
        )
    edit_inventory()
    assert cluster.wait_running(odd)

    cluster.box.kubectl("cordon", "a100-2")
    why(cluster, wide := create(member, train("wide", gpus=4, pods=2, pool=A100)), "pods_unplaced", "uncordon")
    cluster.box.kubectl("uncordon", "a100-2")
    assert cluster.wait_running(wide)


def test_an_administrator_repairs_a_queue_step_by_step(cluster, member):
    cluster.create("LocalQueue", "own", "lab", spec={"clusterQueue": "own"})
    why(cluster, waiting := create(member, train(queue="own", pool=A100)), "queue_missing", "create that ClusterQueue")
    cluster.create("ClusterQueue", "own", spec=quota_spec({"own": 1}))
    why(cluster, waiting, "queue_inactive", "create or repair what it names")
    cluster.create("ResourceFlavor", "own", spec={"nodeLabels": A100})
    why(cluster, waiting, "namespace_excluded", "{} admits every namespace")
    cluster.patch("ClusterQueue", "own", {"spec": {"namespaceSelector": {}}})
    assert cluster.wait_running(waiting)
    member.delete(path(waiting), propagationPolicy="Background")
    cluster.delete("LocalQueue", "own", "lab")
    cluster.delete("ClusterQueue", "own")
    cluster.delete("ResourceFlavor", "own")


def test_a_job_runs_when_it_is_submitted_again_after_its_namespace_joins_a_team(cluster, member, edit_inventory):
    cluster.create("Namespace", "annex")
    waiting = cluster.submit(suspended(train(namespace="annex")))
    why(cluster, waiting, "unmanaged_namespace", "add this one to a team and run site.yml, and then submit it again")
    edit_inventory(lab={"namespaces": ["lab", "annex"]})
    submit_again(cluster, member, waiting, suspended(train(namespace="annex")))


def with_priority(made, pod_class=None):
    if pod_class:
        made["spec"]["template"]["spec"]["priorityClassName"] = pod_class
    else:
        made["metadata"]["labels"]["kueue.x-k8s.io/priority-class"] = "high"
    return made


@pytest.fixture(scope="module")
def pod_class(shared):
    """Kueue ignores a priority label that is added to a job with such a class."""
    made = {"metadata": {"name": "ordinary"}, "value": 0, "preemptionPolicy": "Never"}
    return shared.api.create("/apis/scheduling.k8s.io/v1/priorityclasses", made)["metadata"]["name"]


def test_a_job_gets_past_the_one_that_blocks_a_strict_queue(cluster, member, edit_inventory, pod_class):
    edit_inventory(lab={"strict_order": True})
    cluster.wait_pending(blocker := create(member, train("blocker", gpus=8, pods=3)))
    # Kueue orders by creation time, which has whole seconds.
    time.sleep(1)
    urgent, patient = (create(member, with_priority(train(name), pod_class)) for name in ("urgent", "patient"))
    why(cluster, urgent, "behind_others", "again with the label kueue.x-k8s.io/priority-class: high")
    submit_again(cluster, member, urgent, with_priority(with_priority(train("urgent"), pod_class)))
    why(cluster, patient, "behind_others", "See to Job lab/blocker")
    member.delete(path(blocker), propagationPolicy="Background")
    assert cluster.wait_running(patient)


def test_lent_quota_comes_back_as_advised(cluster, member, edit_inventory, pod_class):
    cluster.wait_running(borrower := create(member, train("borrower", "vision", "vision", 8, 2)))
    why(cluster, owner := create(member, train(gpus=8)), "quota", "set `reclaim`")
    edit_inventory("drain", lab={"reclaim": "any"})
    assert cluster.wait_running(owner)

    edit_inventory(lab={"reclaim": "lower_priority"})
    member.delete(path(owner), propagationPolicy="Background")
    cluster.wait_running(borrower)
    owner = create(member, with_priority(train(gpus=8), pod_class))
    why(cluster, owner, "quota", "again with the label kueue.x-k8s.io/priority-class: high")
    owner = submit_again(cluster, member, owner, with_priority(with_priority(train(gpus=8), pod_class)))

    member.delete(path(owner), propagationPolicy="Background")
    cluster.wait_running(borrower)
    greedy = create(member, with_priority(train(gpus=4, pods=2, cpu=150)))
    why(cluster, greedy, "quota", "Ask for less cpu")
    submit_again(cluster, member, greedy, with_priority(train(gpus=4, pods=2, cpu=50)))


def test_a_deleted_job_frees_its_nodes_when_its_finalizer_is_removed(cluster, member):
    kept = train("kept", gpus=8, pods=2)
    kept["metadata"]["finalizers"] = ["example.com/keep"]
    cluster.wait_running(kept := create(member, kept))
    member.delete(path(kept), propagationPolicy="Background")
    owner = create(member, train("owner", "vision", "vision", 8))
    why(cluster, kept, "terminating", "the finalizer example.com/keep keeps it")
    member.patch(path(kept), {"metadata": {"finalizers": None}})
    assert cluster.wait_running(owner)


def test_a_preferred_topology_runs_where_a_required_one_does_not(cluster, member):
    cluster.create("Topology", "zones", spec={"levels": [{"nodeLabel": fleet.ZONE}]})
    cluster.create("ResourceFlavor", "zoned", spec={"nodeLabels": A100, "topologyName": "zones"})
    cluster.create("ClusterQueue", "zoned", spec={"namespaceSelector": {}, **quota_spec({"zoned": 8})})
    cluster.create("LocalQueue", "zoned", "lab", spec={"clusterQueue": "zoned"})

    def wanting(annotation):
        made = train(queue="zoned", gpus=4, pods=2, pool=A100)
        made["spec"]["template"]["metadata"] = {"annotations": {annotation: fleet.ZONE}}
        return made

    tight = create(member, wanting("kueue.x-k8s.io/podset-required-topology"))
    advice = why(cluster, tight, "topology")["advice"]
    submit_again(cluster, member, tight, wanting(re.search(r"kueue\.x-k8s\.io/\S+", advice)[0]))


# What cannot be seen at submission. These come last, as the placement `nodes` is one-way.

START_SECONDS = 10


def on_nodes():
    # The first pause after a timeout would be a minute.
    retry = {"waitForPodsReady": {"requeuingStrategy": {"backoffBaseSeconds": 1, "backoffMaxSeconds": 1}}}
    settings = {"placement": "nodes", "start_timeout": f"{START_SECONDS}s", "kueue_config": retry}
    return variables({f"gpufleet_{name}": value for name, value in settings.items()}, vision={"strict_order": True})


def needing(name, gpus=4, **spec):
    made = train(name, "vision", "vision", gpus)
    made["spec"]["template"]["spec"] |= spec
    if "volumes" in spec:
        made["spec"]["template"]["spec"]["containers"][0]["volumeMounts"] = [{"name": "v", "mountPath": "/v"}]
    return made


def test_explain_does_not_receive_the_data_of_a_secret(cluster, editor):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "kept"}, "data": {"key": "aHVudGVyMg=="}}
    # This also copies the data into an annotation.
    cluster.box.kubectl("-n", "vision", "apply", "-f-", input=json.dumps(secret))
    both = [{"secret": {"name": name}} for name in ("kept", "lost")]
    waiting = create(editor, needing("both", volumes=[{"name": "v", "projected": {"sources": both}}]))
    why(cluster, waiting, "missing_object", "Its pods need Secret vision/lost, which")
    answers = {}

    class Recording(Client):
        def request(self, method, path, *arguments, **options):
            answers[path] = super().request(method, path, *arguments, **options)
            return answers[path]

    job_explain({}, lambda: Recording(connect({"kubeconfig": str(cluster.box.kubeconfig)})), Problems())
    assert cluster.path("Secret", "kept", "vision") in answers
    assert secret["data"]["key"] not in json.dumps(answers)


def test_a_job_that_lacks_an_object_is_explained_gives_its_quota_back_and_starts_once_it_is_made(
    cluster, member, editor
):
    cluster.converge(on_nodes())
    awx = account(cluster.box, "plan")
    assert not may(cluster.box, awx.user, "get", "secrets", namespace="vision")

    variable = needing("variable")
    variable["spec"]["template"]["spec"]["containers"][0]["envFrom"] = [{"secretRef": {"name": "token"}}]
    lacking = {
        "ServiceAccount vision/robot": needing("account", serviceAccountName="robot"),
        "Secret vision/token": variable,
        "Secret vision/keys": needing("mount", volumes=[{"name": "v", "secret": {"secretName": "keys"}}]),
        "PersistentVolumeClaim vision/data": needing(
            "claim", volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]
        ),
    }
    began = time.monotonic()
    jobs = {name: create(member, made) for name, made in lacking.items()}
    for name, each in jobs.items():
        why(cluster, each, "missing_object", f"Its pods need {name}, which does not exist")
        if name == "Secret vision/keys":
            # Only an event tells of a volume's Secret, and this account reads neither.
            found = why(cluster, each, "pods_not_starting", f"this account may not read them: {name}", awx.kubeconfig)
            assert 'secret "keys" not found' in follow(cluster, MEMBER, found)
        else:
            why(cluster, each, "missing_object", f"Its pods need {name}", awx.kubeconfig)

    # They hold all 16 GPUs. This one evicts nobody, and the strict order keeps each freed GPU for it.
    whole = create(member, with_priority(train("whole", "vision", "vision", 8, 2)))
    assert cluster.wait_running(whole)
    assert START_SECONDS - 1 < time.monotonic() - began < START_SECONDS + 30
    found = {name: why(cluster, each, "missing_object", f"need {name}") for name, each in jobs.items()}
    assert all("Exceeded the PodsReady timeout" in each["eviction"] for each in found.values())

    follow(cluster, ADMINISTRATOR, found["ServiceAccount vision/robot"])
    for name in ("token", "keys"):
        shell(cluster, EDITOR, f"kubectl -n vision create secret generic {name}")
    # The sandbox has no controller that binds a claim.
    size = {"storage": "1Gi"}
    volume = {"accessModes": ["ReadWriteMany"], "capacity": size, "hostPath": {"path": "/data"}}
    cluster.api.create("/api/v1/persistentvolumes", {"metadata": {"name": "data"}, "spec": volume})
    claim = {
        "metadata": {"name": "data", "annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
        "spec": {"accessModes": ["ReadWriteMany"], "resources": {"requests": size}, "volumeName": "data"},
    }
    editor.create("/api/v1/namespaces/vision/persistentvolumeclaims", claim)
    member.delete(path(whole), propagationPolicy="Background")
    for each in jobs.values():
        assert cluster.wait_running(each)


def test_a_job_for_an_autoscaled_pool_is_admitted_in_the_queue_that_is_named(cluster, member):
    given, node = on_nodes(), {GPU: 8, "cpu": 64, "memory": "512Gi"}
    given["gpufleet_pools"].append(
        {"name": "burst", "autoscale": {"provider": "external", "max_nodes": 1, "node": node}}
    )
    for team in given["gpufleet_teams"]:
        team["quota"] = {**team["quota"], "burst": 4}
    cluster.converge(given)
    pool = {"gpufleet/pool": "burst"}
    advice = why(cluster, create(member, train(pool=pool)), "no_flavor")["advice"]
    again = create(member, train("again", queue=re.search(r"submit it to the queue (\S+)\.", advice)[1], pool=pool))
    why(cluster, again, "node_launching", "admitted to burst")
