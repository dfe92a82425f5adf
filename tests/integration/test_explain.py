"""Each cause of waiting, produced under the real Kueue, and the report of the same cluster."""

import json
import time

import pytest
import yaml
from ansible_collections.gpufleet.kueue.plugins.module_utils._insight.explain.inquiry import job_explain
from ansible_collections.gpufleet.kueue.plugins.module_utils._insight.report.inquiry import fleet_report
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.client import Client
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.connection import connect
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure

from tests.support.busy import HOSTILE, quota_spec
from tests.support.cluster import started
from tools.driver.jobs import GPU, job
from tools.sandbox import fleet, wait_for
from tools.sandbox.api import ApiError

H100, A100 = {"gpufleet/pool": "h100"}, {"gpufleet/pool": "a100"}
VARIABLES = {
    "gpufleet_admission_mode": "disabled",
    # Only then can admitted pods lack a node. test_advice_full.py has the causes under the default placement.
    "gpufleet_placement": "quota",
    "gpufleet_pools": [
        {"name": "h100", "selector": "nvidia.com/gpu.family=hopper"},
        {"name": "a100", "selector": "nvidia.com/gpu.family=ampere"},
    ],
    "gpufleet_teams": [
        {"name": "vision", "quota": {"h100": 8, "a100": 8}},
        {"name": "speech", "quota": {"h100": 8}, "reclaim": "never"},
    ],
}


def ask(cluster, inquiry=job_explain, **params):
    with cluster.no_writes():
        return inquiry(params, lambda: Client(connect({"kubeconfig": str(cluster.box.kubeconfig)})), Problems())


def why(cluster, submitted, cause, saying=""):
    """Return the words for a job, once they give this cause."""
    seen = []

    def given():
        seen[:] = [ask(cluster, job="{namespace}/{name}".format(**submitted["metadata"]))]
        words = " ".join(" ".join(seen[0]["lines"]).split())
        return words if seen[0]["explanation"]["jobs"][0]["cause"] == cause and saying in words else None

    try:
        return wait_for(f"the cause {cause}", given, 45)
    finally:
        print(*(line for result in seen for line in result["lines"][1:]), sep="\n")


def pending(cluster, submitted, kueue_says):
    """Submit a job, and see that Kueue holds it back for the reason that the test means."""
    submitted = cluster.submit(submitted)
    wait_for(f"Kueue to say {kueue_says!r}", lambda: kueue_says in cluster.wait_pending(submitted), 45)
    return submitted


def running(cluster, submitted):
    cluster.wait_running(submitted := cluster.submit(submitted))
    return submitted


def suspended(submitted):
    return {**submitted, "spec": {**submitted["spec"], "suspend": True}}


def own_queue(cluster, name, gpus, **spec):
    """A queue that someone else made, in the namespace lab."""
    cluster.create("ClusterQueue", name, spec={"namespaceSelector": {}, **quota_spec(gpus), **spec})
    cluster.create("LocalQueue", name, "lab", spec={"clusterQueue": name})


def set_status(cluster, kind, name, status, namespace=""):
    cluster.api.patch(cluster.path(kind, name, namespace) + "/status", {"status": status})


def gpu_lines(report):
    return {row["pool"]: row for row in report["pools"] if row["resource"] == GPU}


@pytest.fixture(scope="module")
def before_kueue(tmp_path_factory):
    nodes = [fleet.h100("h100-1"), fleet.h100("h100-2", "zone-b"), fleet.a100("a100-1"), fleet.a100("a100-2", "zone-b")]
    with started(tmp_path_factory, nodes) as cluster:
        cluster.create("Namespace", "vision")
        early = cluster.submit(suspended(job("early", "vision", "vision", {GPU: 1})))
        yield cluster, why(cluster, early, "no_kueue"), ask(cluster, fleet_report)["report"]


@pytest.fixture(scope="module")
def converged(before_kueue):
    cluster = before_kueue[0]
    cluster.converge(VARIABLES)
    cluster.create("Namespace", "lab", labels={"kueue-managed": "true"})
    return cluster


@pytest.fixture
def cluster(converged):
    yield converged
    converged.clear_jobs()
    for name in converged.names("LocalQueue", "lab"):
        converged.delete("LocalQueue", name, "lab")
        converged.delete("ClusterQueue", name)


def test_a_cluster_without_kueue(before_kueue, cluster):
    _, words, report = before_kueue
    assert "Run site.yml to install Kueue" in words
    assert cluster.wait_running(cluster.get("Job", "early", "vision"))
    assert (report["kueue"], report["teams"]) == ("absent", [])
    assert sorted((row["installed"], row["spare"]) for row in gpu_lines(report).values()) == [(8, 8), (16, 16)]


def test_jobs_that_waiting_will_not_help(cluster):
    huge = pending(cluster, job("huge", "vision", "vision", {GPU: 8}, pods=3), "maximum capacity")
    words = why(cluster, huge, "never_fits")
    assert f"h100: it needs 24 {GPU}, and the queue can get at most 16 (8 of its own, 8 borrowed)" in words

    typo = pending(cluster, job("typo", "vision", "vision", {"nvidia.com/gpus": 1}), "unavailable in ClusterQueue")
    assert f"Did you mean {GPU}?" in why(cluster, typo, "resource_not_covered")

    picky = pending(cluster, job("picky", "vision", "vision", selector={"gpufleet/pool": "b200"}), "node affinity")
    assert "h100: the job selects gpufleet/pool=b200, and the flavor has h100" in why(cluster, picky, "no_flavor")

    taints = [{"key": "spot", "value": "yes", "effect": "NoSchedule"}]
    cluster.create("ResourceFlavor", "spot", spec={"nodeTaints": taints})
    own_queue(cluster, "cheap", {"spot": 4})
    shy = pending(cluster, job("shy", "lab", "cheap"), "untolerated taint")
    assert "spot: it has the taint spot=yes:NoSchedule" in why(cluster, shy, "no_flavor")

    causes = {"resource_not_covered": 1, "no_flavor": 1, "never_fits": 1}
    assert ask(cluster, namespace="vision")["explanation"]["causes"] == causes
    with pytest.raises(Failure, match=r"no job, Workload or pod 'hugo' in vision\. Did you mean 'huge'"):
        ask(cluster, job="vision/hugo")
    with pytest.raises(Failure, match=r"no namespace 'vison'\. Did you mean 'vision'"):
        ask(cluster, namespace="vison")


def test_quota_its_holders_and_eviction(cluster):
    train = running(cluster, job("train", "vision", "vision", {GPU: 6}, pods=2, selector=H100))
    assert "admitted to h100, and has 2 pods" in why(cluster, train, "running")
    asr = pending(cluster, job("asr", "speech", "speech", {GPU: 8}, selector=H100), "4 more needed")
    words = why(cluster, asr, "quota")
    assert f"it needs 8 {GPU}, and can get 4 now" in words
    assert "Held by vision: 12, 4 of them borrowed, in Job vision/train (12)" in words
    assert "never takes it back" in words

    h100 = gpu_lines(ask(cluster, fleet_report)["report"])["h100"]
    assert [h100[name] for name in ("promised", "in_use", "borrowed", "free", "waiting")] == [16, 12, 4, 4, 8]

    cluster.patch("Workload", cluster.workload(train)["metadata"]["name"], {"spec": {"active": False}}, "vision")
    assert "set active: true" in why(cluster, train, "deactivated")
    cluster.wait_running(asr)
    borrower = running(cluster, job("borrower", "speech", "speech", {GPU: 4}, pods=2, selector=A100))
    running(cluster, job("owner", "vision", "vision", {GPU: 4}, selector=A100))
    assert "ago for Job vision/owner, which took lent quota back" in why(cluster, borrower, "quota", "It was evicted")


def test_behind_others(cluster):
    own_queue(cluster, "strict", {"a100": 4}, queueingStrategy="StrictFIFO")
    pending(cluster, job("first", "lab", "strict", {GPU: 4}, pods=2), "maximum capacity")
    # Kueue orders by creation time, which has whole seconds, and may break a tie either way.
    queued = int(time.time())
    wait_for("the next second", lambda: int(time.time()) > queued)
    second = cluster.submit(job("second", "lab", "strict", {GPU: 1}))
    assert "Job lab/first is first, and it can never fit" in why(cluster, second, "behind_others")
    assert cluster.flavor(second) is None


def test_queues_that_take_nothing(cluster):
    lost = pending(cluster, job("lost", "vision", "vison"), "doesn't exist")
    assert "no LocalQueue 'vison'. Did you mean 'vision'?" in why(cluster, lost, "queue_missing")

    cluster.create("LocalQueue", "dangling", "lab", spec={"clusterQueue": "gone"})
    own_queue(cluster, "held", {"a100": 1}, stopPolicy="Hold")
    own_queue(cluster, "broken", {"absent": 1})
    own_queue(cluster, "closed", {"a100": 1}, namespaceSelector={"matchLabels": {"club": "yes"}})
    for queue, kueue_says, cause, words in (
        ("dangling", "doesn't exist", "queue_missing", "the ClusterQueue 'gone', which does not exist"),
        ("held", "inactive", "queue_held", "ClusterQueue held has the stopPolicy Hold"),
        ("broken", "inactive", "queue_inactive", "missing ResourceFlavor(s): absent"),
        ("closed", "selector", "namespace_excluded", "match club=yes. lab does not"),
    ):
        assert words in why(cluster, pending(cluster, job(queue, "lab", queue), kueue_says), cause)


def test_a_limit_range_and_a_resource_quota(cluster):
    own_queue(cluster, "small", {"a100": 1})
    cluster.create("ResourceQuota", "none", "lab", spec={"hard": {"pods": 0}})
    wait_for("the quota to count", lambda: cluster.get("ResourceQuota", "none", "lab")["status"].get("hard"))
    assert "admitted to a100, but has no pods" in why(
        cluster, cluster.submit(job("a", "lab", "small")), "pods_not_starting"
    )
    cluster.create("LimitRange", "tight", "lab", spec={"limits": [{"type": "Container", "max": {"cpu": 2}}]})
    greedy = pending(cluster, job("greedy", "lab", "small", {"cpu": 4}), "LimitRange")
    assert "LimitRange" in why(cluster, greedy, "invalid_request")
    cluster.delete("LimitRange", "tight", "lab")
    cluster.delete("ResourceQuota", "none", "lab")


def test_admitted_pods_without_a_node(cluster):
    wide = cluster.submit(job("wide", "vision", "vision", {GPU: 8}, selector=A100))
    words = why(cluster, wide, "pods_unplaced", "Insufficient nvidia.com/gpu")
    assert f"asks for 8 {GPU}, and the largest of the 2 nodes that it may use has 4" in words
    cluster.clear_jobs()

    running(cluster, job("squatter", "default", None, {GPU: 3}, pods=2, selector=A100))
    late = cluster.submit(job("late", "vision", "vision", {GPU: 2}, selector=A100))
    words = why(cluster, late, "pods_unplaced")
    assert "none has more than 1 free (2 in all)" in words
    assert f"Pods outside any queue hold 6 {GPU} there: default/squatter-" in words
    a100 = gpu_lines(ask(cluster, fleet_report)["report"])["a100"]
    assert (a100["in_use"], a100["unqueued"], a100["free"]) == (2, 6, 0)
    assert f"pods outside any queue hold 6 {GPU}, in default (6)" in str(ask(cluster, fleet_report)["report"]["notes"])


def test_topology(cluster):
    cluster.create("Topology", "zones", spec={"levels": [{"nodeLabel": fleet.ZONE}]})
    cluster.create("ResourceFlavor", "zoned", spec={"nodeLabels": A100, "topologyName": "zones"})
    own_queue(cluster, "placed", {"zoned": 8})

    def within(level, name):
        wanting = job(name, "lab", "placed", {GPU: 4}, pods=2)
        wanting["spec"]["template"]["metadata"] = {"annotations": {"kueue.x-k8s.io/podset-required-topology": level}}
        return wanting

    words = why(cluster, pending(cluster, within(fleet.ZONE, "tight"), "only 1 out of 2"), "topology")
    assert f"needs 2 pods within one {fleet.ZONE}; the best one has room for 1 now, and for 1 when empty" in words
    racked = pending(cluster, within("example.com/rack", "racked"), "requested level")
    assert "asks for the topology level example.com/rack" in why(cluster, racked, "no_flavor")


def test_jobs_without_a_workload(cluster):
    bare = cluster.submit(suspended(job("bare", "vision", None)))
    assert "to a queue of the namespace: vision" in why(cluster, bare, "no_queue_label")
    astray = cluster.submit(suspended(job("astray", "default", "vision")))
    assert "Kueue manages only namespaces that match kueue-managed=true" in why(cluster, astray, "unmanaged_namespace")
    loose = cluster.submit(job("loose", "default", None, {GPU: 1}, selector=H100))
    assert f"Tainted {GPU}=present:NoSchedule, which it does not" in why(cluster, loose, "pods_unplaced")
    assert cluster.list("Workload") == []


def test_an_admission_check_whose_message_stays_text(cluster):
    checks = "/apis/kueue.x-k8s.io/v1beta2/admissionchecks"
    cluster.create("AdmissionCheck", "budget", spec={"controllerName": "example.com/budget"})
    now = cluster.api.get(f"{checks}/budget")["metadata"]["creationTimestamp"]
    stamp = {"lastTransitionTime": now, "message": HOSTILE}
    active = {"type": "Active", "status": "True", "reason": "Active", **stamp}
    set_status(cluster, "AdmissionCheck", "budget", {"conditions": [active]})
    own_queue(cluster, "checked", {"a100": 1}, admissionChecksStrategy={"admissionChecks": [{"name": "budget"}]})
    checked = cluster.submit(job("checked", "lab", "checked", {GPU: 1}))
    assert "budget is Pending, and its controller is example.com/budget" in why(cluster, checked, "admission_check")

    name = cluster.workload(checked)["metadata"]["name"]
    set_status(cluster, "Workload", name, {"admissionChecks": [{"name": "budget", "state": "Pending", **stamp}]}, "lab")
    survey = {**VARIABLES, "gpufleet_explain_job": " lab/checked ", "gpufleet_explain_limit": ""}
    env = {"ANSIBLE_CALLBACK_RESULT_FORMAT": "json", "ANSIBLE_SHOW_CUSTOM_STATS": 1}
    run = cluster.playbook("gpufleet.kueue.explain", survey, env=env)
    assert (run.changed, run.writes) == (0, [])
    assert '\n        "Job lab/checked (' in run.output
    shown, stats = run.output.split("CUSTOM STATS")
    for text in (shown, stats):
        assert "{{ 6 * 7 }}" in text
        assert not {"\x1b", "\u202e"} & set(text)
    assert json.loads(stats.split("RUN:")[1])["kueue_explain"]["sandbox"]["causes"] == {"admission_check": 1}

    retry = {"name": "budget", "state": "Retry", "requeueAfterSeconds": 3600, **stamp}
    set_status(cluster, "Workload", name, {"admissionChecks": [retry]}, "lab")
    assert "budget is Retry" in why(cluster, checked, "admission_check", "Kueue tries again at")

    cluster.clear_jobs()
    passed = cluster.submit(job("passed", "lab", "checked", {GPU: 1}))
    why(cluster, passed, "admission_check")
    ready = {"admissionChecks": [{"name": "budget", "state": "Ready", **stamp}]}
    set_status(cluster, "Workload", cluster.workload(passed)["metadata"]["name"], ready, "lab")
    assert cluster.wait_running(passed)


def test_the_report_playbook_for_two_clusters(cluster, tmp_path):
    running(cluster, job("train", "vision", "vision", {GPU: 6}, pods=2, selector=H100))
    shared = {"ansible_connection": "local", **cluster.base, **VARIABLES, "gpufleet_report_dir": str(tmp_path / "new")}
    hosts = {"gpu_clusters": {"vars": shared, "hosts": {"east": {}, "eu/west": {"gpufleet_report_rows": "1"}}}}
    inventory = cluster.write("two.yml", yaml.safe_dump(hosts))
    run = cluster.run("gpufleet.kueue.report", "-i", inventory, env={"ANSIBLE_SHOW_CUSTOM_STATS": 1})
    print(run.output.partition("CUSTOM STATS")[0])
    assert run.writes == []
    assert f"vision h100 {GPU} 8 12 4 0 0" in run.text
    assert "\n        POOL  RESOURCE " in run.output
    assert run.text.count("... and 2 more") == 1
    stats = run.output.split("CUSTOM STATS")[1]
    assert all(word in stats for word in ("kueue_report", "east", "eu/west"))
    names = {f"{stem}.{suffix}" for stem in ("east", "eu%2Fwest") for suffix in ("html", "json", "txt")}
    assert {path.name for path in (tmp_path / "new").iterdir()} == names
    assert gpu_lines(json.loads((tmp_path / "new/east.json").read_text()))["h100"]["borrowed"] == 4


def test_a_misspelt_variable_is_refused(converged):
    run = converged.playbook("gpufleet.kueue.explain", {"gpufleet_explain_jobs": "train"}, ok=False)
    assert "Did you mean 'gpufleet_explain_job'?" in run.text
    assert run.requests == []


def test_a_job_starts_once_kueue_is_told_to_manage_its_kind(cluster):
    def managing(*frameworks):
        cluster.converge({**VARIABLES, "gpufleet_kueue_config": {"integrations": {"frameworks": [*frameworks]}}})

    managing("pod")
    ignored = cluster.submit(suspended(job("ignored", "vision", "vision", {GPU: 8})))
    assert "add it to integrations.frameworks" in why(cluster, ignored, "unmanaged_kind", "batch/job")
    managing("pod", "batch/job")
    assert cluster.wait_running(ignored)


def test_kueue_down(converged):
    """Last, as it leaves Kueue down."""
    cluster = converged
    running(cluster, job("train", "vision", "vision", {GPU: 8}, pods=2, selector=H100))
    queued = pending(cluster, job("queued", "vision", "vision", {GPU: 8}, selector=H100), "more needed")
    cluster.box.hold_kueue()
    assert "controller's pods and logs" in why(cluster, queued, "kueue_down")
    # As if the controller had stopped just after its webhook let a job in.
    for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"):
        for name in cluster.names(kind):
            cluster.delete(kind, name)
    unseen = suspended(job("unseen", "vision", "vision"))
    wait_for("the webhooks to be gone", lambda: accepts(cluster, unseen))
    assert "Kueue is down" in why(cluster, unseen, "kueue_down")
    report = ask(cluster, fleet_report)["report"]
    assert (report["kueue"], gpu_lines(report)["h100"]["in_use"], gpu_lines(report)["h100"]["waiting"]) == (
        "down",
        16,
        8,
    )


def accepts(cluster, submitted):
    try:
        return cluster.submit(submitted)
    except ApiError as error:
        if error.status != 500:
            raise
        return None
