"""What the sandbox cannot produce, or only slowly."""

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._insight.explain.answer import answer, answer_lines
from ansible_collections.gpufleet.kueue.plugins.module_utils._insight.explain.inquiry import job_explain
from ansible_collections.gpufleet.kueue.plugins.module_utils._insight.explain.lookups import MOST_REQUESTS, Lookups
from ansible_collections.gpufleet.kueue.plugins.module_utils._insight.explain.nodes import Nodes
from ansible_collections.gpufleet.kueue.plugins.module_utils._insight.report.records import Job
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.client import ApiError
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.objects import Ref
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.quantity import amount, parse

from tests.support.busy import CREATED, HOSTILE, flavor, gpu_node, live, pod, sheet, team, workload
from tools.driver.jobs import GPU, pod_spec

QUEUE = [flavor("a"), *team("t", {"a": 8})]


class Server:
    """Answers each lookup with one status, and each listing with the events."""

    def __init__(self, status=404, events=()):
        self.status, self.events, self.asked = status, list(events), []

    def exists(self, path):
        self.asked.append(path)
        if self.status not in (200, 404):
            raise ApiError("No", self.status, "")
        return self.status == 200

    def request(self, *_):
        return {"items": self.events}


def explained(objects, config=None, jobs=(), limit=20, server=None):
    return answer(live([*QUEUE, *objects], config), list(jobs), "", "", limit, Lookups(server or Server()))


def starting(name, **spec):
    """An admitted job, whose pod is on a node and says nothing."""
    waiting = pod(name, "t", "n", 1, {"phase": "Pending"})
    waiting["spec"]["containers"][0] |= spec.pop("container", {})
    waiting["spec"] |= spec
    return [workload(name, "t", 1, "a"), waiting]


def with_secret(name, secret):
    return starting(name, container={"envFrom": [{"secretRef": {"name": secret}}]})


def test_partial_admission_is_judged_by_its_smallest_size():
    assert explained([workload("w", "t", 4, pods=4)])["causes"] == {"never_fits": 1}
    assert explained([workload("w", "t", 4, pods=4, minCount=2)])["causes"] == {"undecided": 1}


def test_kueues_configuration_changes_what_is_charged():
    doubled = {"resources": {"transformations": [{"input": GPU, "strategy": "Replace", "outputs": {GPU: 2}}]}}
    assert f"needs 10 {GPU}" in explained([workload("w", "t", 5)], doubled)["jobs"][0]["details"][0]
    ignored = {"resources": {"excludeResourcePrefixes": ["nvidia.com/"]}}
    assert explained([workload("w", "t", 50)], ignored)["causes"] == {"undecided": 1}


def test_a_borrowing_limit_blames_only_the_queue_itself():
    objects = [*team("u", {"a": 2}, borrowingLimit=2), workload("x", "u", 3, "a"), workload("y", "t", 1, "a")]
    details = next(j["details"] for j in explained([*objects, workload("w", "u", 2)])["jobs"] if j["name"] == "w")
    assert details[0].endswith("can get 1 now. u uses 3 with a quota of 2, and may borrow 2.")
    assert details[1:] == ["Held by u: 3, 1 of them borrowed, in Job u/x (3)."]


@pytest.mark.parametrize(("cpu", "said"), [(16, "Kueue evicts borrowers"), (20, "it needs 20 cpu in a, and 16 of")])
def test_quota_is_taken_back_only_for_a_job_that_borrows_nothing(cpu, said):
    lender = team("u", {"a": 8}, spec={"preemption": {"reclaimWithinCohort": "Any"}})
    waiting = workload("w", "u", 8, template={"spec": pod_spec({GPU: 8, "cpu": cpu})})
    jobs = explained([*lender, workload("x", "t", 16, "a"), waiting])["jobs"]
    assert said in next(job["advice"] for job in jobs if job["name"] == "w")


@pytest.mark.parametrize(
    ("state", "gpus", "hopeless"),
    [
        (
            {"unschedulable": True, "taints": [{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}]},
            8,
            False,
        ),
        ({"ready": False}, 8, False),
        ({"allocatable": {GPU: 7}}, 8, False),
        ({"ready": False}, 9, True),
        ({"ready": False, "taints": [{"key": "theirs", "effect": "NoSchedule"}]}, 8, True),
    ],
)
def test_waiting_helps_if_a_node_that_is_out_of_service_would_do(state, gpus, hopeless):
    cluster = live([gpu_node("small", "a", 4), gpu_node("large", "a", **state), workload("w", "t", gpus)])
    nodes, [pod_set] = Nodes(cluster), cluster.workloads[0].pod_sets
    placing = nodes.placing(pod_set.placement, pod_set.per_pod)
    for lines in (placing, nodes.domains(pod_set, "a", {}, ["kubernetes.io/hostname"])):
        assert ("Waiting will not help." if hopeless else "back in service") in " ".join(lines)


@pytest.mark.parametrize("size", ["1e102", "1E+999999999", "9" * 5000, "9" * 50 + "Ki", "1e" + "9" * 5000], ids=len)
def test_a_request_beyond_int64_is_only_too_large(size):
    assert amount("memory", size) == 2**63
    spec = pod_spec({GPU: 1, "memory": size})
    objects = [gpu_node("n", "a"), {**pod("p", "t", "n", 1), "spec": {**spec, "nodeName": "n"}}]
    objects.append(workload("w", "t", 1, template={"spec": spec}))
    assert explained(objects)["causes"]["never_fits"] == 1
    assert sheet([*QUEUE, *objects])


def test_long_quantities_keep_their_value():
    sizes = {"0e999": 0, "1e-999999999": 1, "0" * 5000 + "7": 7, "1" + "0" * 200 + "e-200": 1, f"1.{'0' * 200}1": 2}
    sizes |= {str(2**63 - 1): 2**63 - 1, "-1e102": -(2**63), "1E": 10**18, ".5Ki": 512, "5.e+003": 5000, "1500m": 2}
    assert {size: amount("memory", size) for size in sizes} == sizes
    for text in ("", ".", "-", "Gi", "e3", "1e", "1e3Gi", "1K"):
        with pytest.raises(ValueError, match="not a Kubernetes quantity"):
            parse(text)


def test_an_eviction_under_way_and_the_back_off_after_it():
    evicted = {"type": "Evicted", "status": "True", "message": "Too slow", "lastTransitionTime": CREATED}
    later = {"conditions": [evicted], "requeueState": {"requeueAt": "2026-12-01T10:00:00Z"}}
    jobs = explained(
        [workload("a", "t", 1, "a", status={"conditions": [evicted]}), workload("b", "t", 1, status=later)]
    )["jobs"]
    assert [job["cause"] for job in jobs] == ["evicted", "evicted"]
    assert "until its pods stop" in jobs[0]["reason"]
    assert "finalizer" in jobs[0]["advice"]
    assert "until 2026-12-01T10:00:00Z" in jobs[1]["reason"]
    assert jobs[1]["eviction"] == 'It was evicted 30m ago: "Too slow".'


def test_a_kubelets_complaint_cannot_reach_the_terminal():
    waiting = {"name": "main", "state": {"waiting": {"reason": "ErrImagePull", "message": HOSTILE}}}
    stuck = pod("w", "t", "n", 1, {"phase": "Pending", "containerStatuses": [waiting]})
    data = explained([workload("w", "t", 1, "a"), stuck])
    assert data["causes"] == {"pods_not_starting": 1}
    assert "\\x1b[2J \\u202e" in data["jobs"][0]["reason"]
    assert all(line.isprintable() for line in answer_lines(data, "", ""))


def test_only_what_keeps_a_pod_from_starting_is_called_missing():
    volumes = [
        {"name": "unused", "secret": {"secretName": "unused"}},
        {"name": "optional", "secret": {"secretName": "optional", "optional": True}},
        {"name": "mixed", "projected": {"sources": [{"configMap": {"name": "settings"}}, {"downwardAPI": {}}]}},
        {"name": "claim", "persistentVolumeClaim": {"claimName": "data"}},
    ]
    container = {
        "volumeMounts": [{"name": "optional"}, {"name": "mixed"}],
        "env": [{"name": "A", "value": "a"}, {"name": "B", "valueFrom": {"secretKeyRef": {"name": "token"}}}],
    }
    objects = starting("w", volumes=volumes, container=container, imagePullSecrets=[{"name": "registry"}])
    [job] = explained(objects)["jobs"]
    named = "ConfigMap t/settings, PersistentVolumeClaim t/data, Secret t/token"
    assert job["reason"] == f"Its pods need {named}, which do not exist."
    assert explained(objects, server=Server(200))["causes"] == {}


def test_lookups_are_bounded_and_what_they_skip_is_not_called_missing():
    objects = [obj for n in range(MOST_REQUESTS + 5) for obj in with_secret(f"w{n}", f"s{n}")]
    data = explained(objects, server=(server := Server()))
    assert len(server.asked) == MOST_REQUESTS
    assert data["causes"] == {"missing_object": MOST_REQUESTS, "pods_not_starting": 5}
    explained(objects, server=(server := Server(403)))
    assert len(server.asked) == 1


@pytest.mark.parametrize(("about", "cause"), [("w-x", "missing_object"), ("earlier-x", "pods_not_starting")])
def test_an_event_stands_in_for_a_forbidden_lookup_only_if_it_is_about_the_pod(about, cause):
    event = {"message": 'secret "token" not found', "involvedObject": {"name": about}, "lastTimestamp": CREATED}
    assert explained(with_secret("w", "token"), server=Server(403, [event]))["causes"] == {cause: 1}


def test_a_kind_that_kueue_does_not_manage_is_explained_once_with_its_children():
    parent = Job(Ref("JobSet", "t", "set"), "jobset.x-k8s.io/jobset", (), "t", CREATED, True, False)
    child = Job(Ref("Job", "t", "set-0"), "batch/job", (parent.ref,), "", CREATED, True, False)
    data = explained([], {"integrations": {"frameworks": ["batch/job"]}}, [child, parent])
    assert [(job["kind"], job["cause"]) for job in data["jobs"]] == [("JobSet", "unmanaged_kind")]


def test_a_common_cause_does_not_hide_a_rare_one():
    objects = [workload("x", "t", 8, "a"), pod("x", "t", "n", 8), workload("small", "t", 1)]
    data = explained([*objects, *(workload(f"big{n}", "t", 9) for n in range(100))], limit=3)
    assert [job["cause"] for job in data["jobs"]] == ["never_fits", "never_fits", "quota"]
    assert answer_lines(data, "", "")[-1].startswith("... and 98 more.")


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"job": "a/b/c"}, "gpufleet_explain_job: 'a/b/c' is not valid"),
        ({"job": "a/b", "namespace": "c"}, "names the namespace 'a', but"),
        ({"limit": "0", "job": " "}, "Found 1 problem:\n- gpufleet_explain_limit: must be from 1"),
    ],
)
def test_bad_answers_are_refused_before_any_request(params, message):
    with pytest.raises(Failure, match=message):
        job_explain(params, pytest.fail, Problems())
