"""An earlier release sets a cluster up, a job runs, and the checkout takes over with the same inventory."""

import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from tests.support import released
from tests.support.admission import refusal, resource_group
from tests.support.cluster import started
from tests.support.crds import install_karpenter_crds
from tools.driver.ansible import ROOT, Run
from tools.driver.jobs import GPU, job
from tools.sandbox import fleet, wait_for

QUEUEING = ("ClusterQueue", "Cohort", "LocalQueue", "ResourceFlavor", "Topology", "WorkloadPriorityClass")
TENANCY = ("LimitRange", "ResourceQuota", "RoleBinding", "ServiceAccount")
RECORD = ("ConfigMap", "gpufleet-pools", "gpufleet-system")
PRODUCT = "nvidia.com/gpu.product"
H100 = {PRODUCT: "NVIDIA-H100-80GB-HBM3"}


@dataclass
class State:
    run: Run
    objects: dict
    marks: dict
    work: dict
    record: dict
    limits: dict


def example(tree, name):
    return yaml.safe_load((tree / f"inventories/{name}/group_vars/gpu_clusters.yml").read_text())


def inventory(tree):
    variables = example(tree, "teams")
    variables["gpufleet_pools"][1] |= {
        "taints": [{"key": "example.com/ours", "effect": "NoSchedule"}],
        "labels": {"example.com/tier": "gold"},
        "topology": [fleet.ZONE, "kubernetes.io/hostname"],
    }
    variables["gpufleet_teams"][0] |= {
        "members": {"groups": ["vision"], "users": ["ada"], "service_accounts": ["robot"]},
        "limits": {"objects": {"jobs": 50}, "default_requests": {"cpu": "500m"}},
    }
    spec = {"cohortName": "lab", "resourceGroups": [resource_group(spare={"cpu": 4, "memory": "8Gi"})]}
    return variables | {
        "gpufleet_resource_flavors": [{"name": "spare", "spec": {"nodeLabels": {"example.com/spare": "true"}}}],
        "gpufleet_cohorts": [{"name": "lab", "spec": {"fairSharing": {"weight": 2}}}],
        "gpufleet_cluster_queues": [{"name": "lab", "spec": spec, "namespaces": ["lab"]}],
    }


def run_from(tree, cluster, playbook, variables=None, *arguments):
    """Run a playbook, and make sure that all our code in it came from this tree."""
    run = cluster.playbook(playbook, variables, "-vvv", *arguments, env=released.environment_of(tree))
    loaded = re.findall(r"^Using module file (.*)/plugins/modules/(?:plan\w*|apply)\.py$", run.output, re.MULTILINE)
    assert {(Path(folder) / "plugins").resolve().parent for folder in loaded} == {tree.resolve()}
    return run


def conditions(workload):
    return {item["type"]: item["status"] for item in workload["status"]["conditions"]}


def without_new_defaults(spec):
    """Leave out what placement, fair sharing and the quota of pod slots add to the objects of an earlier release."""
    for group in spec.get("resourceGroups", []):
        group["coveredResources"] = [name for name in group["coveredResources"] if name != "pods"]
        for flavor in group["flavors"]:
            flavor["resources"] = [each for each in flavor["resources"] if each["name"] != "pods"]
    added = {
        "fairSharing": spec.get("fairSharing") == {"weight": "1"},
        "topologyName": spec.get("topologyName") == "gpufleet-nodes",
        "resourceGroups": "gpufleet.ballast" in str(spec.get("resourceGroups")),
    }
    return {key: value for key, value in spec.items() if not added.get(key)}


def state(cluster, run, running):
    def essence(obj):
        obj = {**obj, "spec": without_new_defaults(obj.get("spec", {}))}
        content = {key: value for key, value in obj.items() if key not in ("metadata", "status")}
        return {**content, "uid": obj["metadata"]["uid"], "labels": obj["metadata"]["labels"]}

    workload = cluster.workload(running)
    annotations = cluster.get("Namespace", "vision-dev")["metadata"]["annotations"]
    return State(
        run,
        objects={
            (kind, obj["metadata"].get("namespace"), obj["metadata"]["name"]): essence(obj)
            for kind in QUEUEING + TENANCY
            for obj in cluster.list(kind, labelSelector="app.kubernetes.io/managed-by=gpufleet")
        },
        marks={
            (kind, obj["metadata"]["name"]): (obj["metadata"]["labels"], obj["spec"].get("taints"))
            for kind in ("Node", "Namespace")
            for obj in cluster.list(kind)
        },
        work={
            "pods": {pod["metadata"]["uid"]: pod["status"]["phase"] for pod in cluster.pods(running)},
            "workload": workload["metadata"]["uid"],
            "admission": workload["status"].get("admission"),
            "conditions": conditions(workload),
            "job generation": cluster.get("Job", "train", "vision-dev")["metadata"]["generation"],
            "starts of Kueue": cluster.box.kueue_starts(),
        },
        record=cluster.get(*RECORD)["data"],
        limits={key: value for key, value in annotations.items() if "gpufleet" in key},
    )


@pytest.fixture(scope="module", params=[released.LAST, released.OLDEST], ids=["last", "oldest"])
def release(request, tmp_path_factory):
    return released.export(tmp_path_factory.mktemp("released"), request.param)


@pytest.fixture(scope="module")
def cluster(release, tmp_path_factory):
    with started(tmp_path_factory, fleet.mixed()) as cluster:
        cluster.base |= inventory(release)
        yield cluster


@pytest.fixture(scope="module")
def states(release, cluster):
    """After the release's run, after the checkout's first, and after its second."""
    first = run_from(release, cluster, release / "site.yml")
    running = cluster.submit(job("train", "vision-dev", "vision", {GPU: 4}, pods=2, selector=H100))
    cluster.wait_running(running)
    wait_for("Kueue to see the pods ready", lambda: conditions(cluster.workload(running)).get("PodsReady") != "False")
    before = state(cluster, first, running)
    return before, *(state(cluster, run_from(ROOT, cluster, "site.yml"), running) for _ in range(2))


def test_queues_flavors_quotas_and_members_are_the_same_objects(states):
    before, after, _ = states
    assert {kind for kind, _, _ in before.objects} == {*QUEUEING, *TENANCY}
    assert {key: after.objects.get(key) for key in before.objects} == before.objects
    new = {name for kind, _, name in after.objects.keys() - before.objects.keys() if kind in QUEUEING}
    assert new <= {"gpufleet.ballast", "gpufleet-nodes"}


def test_nodes_and_namespaces_keep_their_labels_and_taints(states):
    before, after, _ = states
    labels, taints = before.marks["Node", "a100-1"]
    assert (labels["example.com/tier"], [taint["key"] for taint in taints]) == ("gold", ["example.com/ours"])
    assert after.marks == before.marks


def test_the_job_is_untouched(states):
    before, after, again = states
    assert list(before.work["pods"].values()) == ["Running", "Running"]
    assert before.work["conditions"]["Admitted"] == "True"
    assert "Evicted" not in before.work["conditions"]
    # The first run restarts Kueue once, for the start timeout.
    recounted = {**before.work["conditions"], "gpufleet/Recounted": "True"}
    assert after.work == again.work == {**before.work, "conditions": recounted, "starts of Kueue": 2}


def test_the_takeover_warns_of_nothing_new_and_a_second_run_changes_nothing(states):
    before, after, again = states
    assert before.run.changed
    assert len(after.run.warnings) <= len(before.run.warnings), [text[:300] for text in after.run.warnings]
    assert (again.run.changed, again.run.writes) == (0, [])


def test_the_shrink_guard_reads_the_record_that_the_release_wrote(cluster, states):
    before, after, _ = states
    kind, name, namespace = RECORD
    product = before.marks["Node", "a100-2"][0][PRODUCT]
    cluster.patch(kind, name, {"data": dict.fromkeys(after.record) | before.record}, namespace)
    # The GPUs stay in the cluster, so the guard fires only if it also knows the inventory for the same.
    cluster.patch("Node", "a100-2", {"metadata": {"labels": {PRODUCT: "NVIDIA-A100-SXM4-40GB"}}})
    try:
        message = cluster.refusal()
    finally:
        cluster.patch("Node", "a100-2", {"metadata": {"labels": {PRODUCT: product}}})
    assert re.search(rf"Pool a100: .*{GPU} from 8 to 4.*`shrink`", message)


@pytest.mark.parametrize("writer", ["release", "checkout"])
def test_an_oversized_job_is_refused_whoever_wrote_the_limits(cluster, states, writer):
    before, after, _ = states
    limits = before.limits if writer == "release" else after.limits
    annotations = dict.fromkeys(before.limits | after.limits) | limits
    cluster.patch("Namespace", "vision-dev", {"metadata": {"annotations": annotations}})

    def verdict(pods):
        return refusal(cluster.api, job("big", "vision-dev", "vision", {GPU: 1}, pods, selector=H100))

    assert verdict(16) is None
    assert "at most 16" in verdict(17)


def keys_of(value, place):
    if isinstance(value, list):
        return {key for item in value for key in keys_of(item, f"{place}[]")}
    if not isinstance(value, dict):
        return set()
    public = {f"{place}.{key}": item for key, item in value.items() if key[0] != "_" and key != "invocation"}
    return set(public).union(*(keys_of(item, key) for key, item in public.items()))


def test_plan_and_apply_still_return_every_key(release, cluster, states, tmp_path):
    # A preview of more than there is, so that no list in the results is empty.
    install_karpenter_crds(cluster)
    more = example(release, "karpenter")
    more["gpufleet_pools"] += cluster.base["gpufleet_pools"]
    more["gpufleet_teams"] = [*cluster.base["gpufleet_teams"], "new"]
    # An autoscaled pool changes the topology of the other flavors.
    more["gpufleet_allow"] = ["drain", "replace"]

    def returned(tree):
        results = tmp_path / "results.json"
        content = "{{ {'plan': planned, 'apply': applied, 'alone': alone} | to_json }}"
        tasks = [
            {"gpufleet.kueue.apply": {"stage": "queues"}, "register": "alone"},
            {"gpufleet.kueue.plan": {}, "register": "planned"},
            {"gpufleet.kueue.apply": {"stage": "install"}},
            {"gpufleet.kueue.apply": {"stage": "node_pools"}},
            {"gpufleet.kueue.apply": {"stage": "queues"}, "register": "applied"},
            {"ansible.builtin.copy": {"content": content, "dest": str(results)}, "check_mode": False, "diff": False},
        ]
        play = {"hosts": "gpu_clusters", "gather_facts": False, "tasks": tasks}
        play["vars"] = {"ansible_python_interpreter": sys.executable}
        run_from(tree, cluster, cluster.write("play.yml", yaml.safe_dump([play])), more, "--check", "--diff")
        return keys_of(json.loads(results.read_text()), "")

    old, new = returned(release), returned(ROOT)
    assert {".plan.teams[].quota", ".plan.overlays[].price", ".plan.review.changes", ".apply.changes"} <= old
    # These keys say what the plan would change, and the release would undo what the checkout has added.
    assert sorted(key for key in old - new if not re.search(r"overview\.(counts|stages)\.", key)) == []
