"""The examples for members under the real operators, with workload defaults. Only the Notebook has no controller."""

import json
import random
from collections import Counter

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.quantity import amounts

from tests.support.admission import create, denial, owned, path, pod, refusal, service
from tests.support.cluster import started
from tests.support.contention import POOLS, admitted_gpus, finish, h100_nodes, submit
from tests.support.job_kinds import (
    example,
    install_schemaless_crds,
    queued,
    stored,
    templates,
    unqueued,
    with_all_rights,
)
from tools.driver.cluster import held_gpus
from tools.driver.jobs import GPU, QUEUE_LABEL
from tools.sandbox import fleet, wait_for
from tools.sandbox.operator_programs import OPERATORS

JOBS = ["job", "jobset", "pytorch", "tf", "mpi", "rayjob", "raycluster", "rayservice"]
SERVICES = ["lws", "notebook"]
NODES = len(JOBS) + len(SERVICES)
MEMBERS = {"users": ["ada"]}
VARIABLES = {
    "gpufleet_placement": "nodes",
    "gpufleet_pools": [{**POOLS[0], "topology": ["topology.kubernetes.io/zone", "kubernetes.io/hostname"]}],
    "gpufleet_kueue_config": {"clientConnection": {"qps": 1000, "burst": 1000}},
    "gpufleet_teams": [
        {"name": "vision", "share": 0, "members": MEMBERS, "multi_node": {"require": "topology.kubernetes.io/zone"}},
        {"name": "speech"},
        {"name": "small", "quota": {"h100": 12}, "borrow": False, "workload_defaults": False},
        {"name": "easy", "share": 0, "default_queue": True},
    ],
    "gpufleet_workload_defaults": {
        "per_gpu": "auto",
        "shared_memory": "8Gi",
        "env": {"NCCL_DEBUG": "WARN"},
        "ray": {"image": "example.com/usual-ray", "head_memory": "16Gi"},
    },
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    nodes = [*h100_nodes(NODES), fleet.node("cpu-1", memory="15Gi")]
    with started(tmp_path_factory, nodes, operators=list(OPERATORS), mutating_policies=True) as cluster:
        install_schemaless_crds(cluster, "Notebook")
        # Its own manifest lacks this right, without which it cannot resume a launcher.
        cluster.box.kubectl("create", "clusterrole", "resume", "--verb=update", "--resource=jobs.batch/status")
        account = "--serviceaccount=mpi-operator:mpi-operator"
        cluster.box.kubectl("create", "clusterrolebinding", "resume", "--clusterrole=resume", account)
        cluster.converge(VARIABLES)
        with_all_rights(cluster, "vision", "small", "easy")
        yield cluster


@pytest.fixture
def member(cluster):
    """With the rights that the inventory gives."""
    return cluster.api.as_user("ada")


@pytest.fixture
def powerful(cluster):
    return cluster.api.as_user("bob", ["all"])


def holds(cluster, expected):
    try:
        wait_for(f"the teams to hold {expected}", lambda: held_gpus(cluster) == expected, 120)
    finally:
        print(held_gpus(cluster), [each.get("status", {}).get("conditions") for each in cluster.list("Workload")])
        for each in cluster.list("Pod", fieldSelector="status.phase=Pending"):
            print("Pending:", each["metadata"]["name"], each["spec"].get("schedulingGates"), each["status"])


@pytest.fixture
def cleared(cluster):
    yield
    for name in (*JOBS[1:], *SERVICES):
        for namespace in ("vision", "small"):
            cluster.api.delete(path(example(name, namespace=namespace), named=False))
    cluster.delete("StatefulSet", "notebook", "vision")
    cluster.clear_jobs()
    holds(cluster, {})


def notebooks_service(cluster, notebook):
    """As Kubeflow's controller makes it: the Notebook's labels are on the pod template only."""
    made = owned(service("StatefulSet", "notebook", "vision"), notebook)
    labels = {**made["spec"]["template"]["metadata"]["labels"], **notebook["metadata"]["labels"]}
    made["spec"]["template"] = {"metadata": {"labels": labels}, "spec": notebook["spec"]["template"]["spec"]}
    return create(cluster.api, made)


def test_every_kind_is_counted_and_is_stopped_whole(cluster, cleared, member, powerful):
    made = [*(create(member, example(name)) for name in JOBS), *(create(powerful, example(name)) for name in SERVICES)]
    notebooks_service(cluster, made[-1])
    holds(cluster, {"vision": 8 * NODES})
    assert admitted_gpus(cluster) == 8 * NODES
    for each in cluster.list("Pod", "vision"):
        [container] = each["spec"]["containers"]
        if GPU in container["resources"].get("limits", {}):
            assert {"name": "NCCL_DEBUG", "value": "WARN"} in container["env"], each["metadata"]["name"]
            assert "memory" in container["resources"]["requests"], each["metadata"]["name"]

    # This KubeRay does not stop the cluster of a suspended RayService.
    member.delete(path(example("rayservice")))
    owners = submit(cluster, "speech", "owner", 4, pods=2 * NODES - 3)
    cluster.wait_running(owners)
    everything = submit(cluster, "small", "rest", 4, pods=3)
    holds(cluster, {"speech": 8 * NODES - 12, "small": 12})

    def others():
        pods = cluster.list("Pod", "vision", fieldSelector="status.phase=Running")
        return [each["metadata"]["name"] for each in pods]

    wait_for("the launchers and heads to stop too", lambda: not others())
    finish(cluster, owners)
    finish(cluster, everything)
    holds(cluster, {"vision": 8 * NODES - 8})


@pytest.mark.parametrize("name", [*JOBS, *SERVICES])
def test_without_a_queue_it_is_refused_with_advice_that_works(powerful, name):
    message = refusal(powerful, unqueued(example(name)))
    assert f"Give it the label {QUEUE_LABEL}. Queues in vision: vision." in message
    assert refusal(powerful, queued(example(name), "vision")) is None
    assert 'no queue "other"' in refusal(powerful, queued(example(name), "other"))
    assert refusal(powerful, unqueued(example(name, namespace="easy"))) is None


@pytest.mark.parametrize("name", [*JOBS, *SERVICES])
def test_defaults_reach_every_template_once(powerful, name):
    first = stored(powerful, example(name))
    assert "env NCCL_DEBUG" in first["metadata"]["annotations"]["gpufleet/filled-in"]
    assert all(template["spec"]["containers"][0]["env"] for template in templates(first))
    again = example(name)
    for template, filled in zip(templates(again), templates(first), strict=True):
        template["spec"] = filled["spec"]
    assert [each["spec"] for each in templates(stored(powerful, again))] == [each["spec"] for each in templates(first)]


def test_rays_own_defaults(member):
    bare = example("raycluster")
    head, worker = templates(bare)
    del head["spec"]["containers"][0]["image"]
    head, worker = (each["spec"]["containers"][0] for each in templates(stored(member, bare)))
    assert (head["image"], worker["image"]) == ("example.com/usual-ray", "example.com/ray")
    # The head may go to the CPU node, which has less than the default. A GiB is left for a submitter.
    assert head["resources"] == {"requests": {"cpu": "2", "memory": "14Gi"}}
    templates(bare)[0]["spec"]["nodeSelector"] = {"gpufleet/pool": "h100"}
    assert templates(stored(member, bare))[0]["spec"]["containers"][0]["resources"]["requests"]["memory"] == "16Gi"
    assert "volumeMounts" not in worker


def test_applying_a_file_again_keeps_the_defaults_and_the_job(cluster, cleared):
    names = ("pytorch", "mpi", "lws")

    files = [example(name) for name in names]
    for each in templates(files[0]):
        each["spec"]["containers"][0]["ports"] = [
            {"name": "pytorchjob-port", "containerPort": 23456, "hostPort": 23456}
        ]
    for node in cluster.list("Node"):
        cluster.api.patch(f"/api/v1/nodes/{node['metadata']['name']}/status", {})

    def apply():
        cluster.box.kubectl("apply", "--filename=-", input="".join(map(json.dumps, files)))

    def state():
        found = [
            each["spec"]["containers"][0] for name in names for each in templates(cluster.api.get(path(example(name))))
        ]
        requests = [amounts(each["resources"]["requests"]) for each in found]
        assert [each.get(GPU) for each in requests] == [4, 4, None, 4, 4]
        assert "gpufleet/apart-0" in requests[0]
        defaults = [(each["env"], each["volumeMounts"]) for each in found], requests
        return defaults, {each["metadata"]["uid"] for kind in ("Workload", "Pod") for each in cluster.list(kind)}

    apply()
    holds(cluster, {"vision": 24})
    wait_for("the launcher too", lambda: len(cluster.list("Pod")) == 7)
    before = state()
    apply()
    # Kueue has seen the edits once it has admitted a later job.
    later = submit(cluster, "speech", "later", 1)
    cluster.wait_running(later)
    defaults, uids = state()
    assert (defaults, uids >= before[1], held_gpus(cluster)["vision"]) == (before[0], True, 24)
    by_default = stored(cluster.api, unqueued(example("pytorch", namespace="easy")))
    assert templates(by_default)[0]["spec"]["containers"][0]["resources"]["requests"][GPU]


def test_an_older_ray_cluster_can_be_edited_but_not_grown(cluster, cleared, member):
    older = unqueued(example("raycluster"))
    older["spec"] |= {"suspend": True}
    older["spec"]["workerGroupSpecs"][0] |= {"replicas": 0, "minReplicas": 2}
    cluster.patch("Namespace", "vision", {"metadata": {"labels": {"gpufleet/admission": None}}})
    wait_for("the policies to let it through", lambda: denial(create, member, older) is None)
    cluster.converge(VARIABLES, ["admission"])
    wait_for("the policies", lambda: refusal(member, unqueued(example("job"))))

    def edit(key, value):
        patch = [{"op": "add", "path": f"/spec/workerGroupSpecs/0/{key}", "value": value}]
        return denial(member.request, "PATCH", path(older), patch, "application/json-patch+json")

    assert [bool(edit(*each)) for each in (("maxReplicas", 5), ("replicas", 2), ("replicas", 3))] == [
        False,
        False,
        True,
    ]


def test_no_edit_gets_pods_around_the_queue(cluster, cleared, member, powerful):
    lying = example("raycluster")
    lying["spec"]["workerGroupSpecs"][0] |= {"replicas": 0, "minReplicas": 2}
    assert "Raise replicas to that number in: workers." in refusal(member, lying)

    running = [create(member, example(name)) for name in ("rayjob", "pytorch", "mpi", "jobset")]
    holds(cluster, {"vision": 32})
    [child] = cluster.api.list(path(example("raycluster"), named=False))
    child |= {"apiVersion": "ray.io/v1", "kind": "RayCluster"}
    for key in ("replicas", "minReplicas", "numOfHosts"):
        grow = [{"op": "add", "path": f"/spec/workerGroupSpecs/0/{key}", "value": 4}]
        assert denial(member.request, "PATCH", path(child), grow, "application/json-patch+json"), key
    for owner in (*running, child):
        assert "must name a queue" in refusal(powerful, owned(pod("extra", "vision"), owner)), owner["kind"]
    assert "only that owner's controller" in refusal(member, owned(unqueued(example("raycluster")), running[0]))


def test_only_kueue_resumes_a_waiting_one(cluster, cleared, powerful):
    full = submit(cluster, "small", "full", 4, pods=3)
    cluster.wait_running(full)
    resumptions = {
        "rayservice": {"rayClusterConfig": {"suspend": False}},
        "raycluster": {"suspend": False},
        "pytorch": {"runPolicy": {"suspend": False}},
        "mpi": {"runPolicy": {"suspend": False}},
    }
    waiting = [create(powerful, queued(example(name, namespace="small"), "small")) for name in resumptions]
    for obj, spec in zip(waiting, resumptions.values(), strict=True):
        message = denial(powerful.patch, path(obj), {"spec": spec})
        assert "Only Kueue resumes" in message, obj["kind"]


def test_a_ray_job_runs_on_an_existing_cluster(cluster, cleared, member, powerful):
    assert "Remove the label" in refusal(member, queued(example("guest"), "vision"))
    assert "use `ray job submit`" in refusal(powerful, example("guest", namespace="easy"))
    greedy = {"submitterPodTemplate": {"spec": pod("a", "vision")["spec"]}}
    assert "entrypointNumGpus" in refusal(member, {**example("guest"), "spec": example("guest")["spec"] | greedy})

    create(member, example("raycluster"))
    guest = create(member, example("guest"))
    cluster.wait_running(wait_for("its submitter", lambda: cluster.get("Job", "guest", "vision")))
    assert admitted_gpus(cluster) == 8
    assert "entrypointNumGpus" in denial(member.patch, path(guest), {"spec": greedy})
    own = {"clusterSelector": None, "rayClusterSpec": example("raycluster")["spec"]}
    assert denial(member.patch, path(guest), {"spec": own})


def test_sparks_executors_run_under_an_unlabelled_driver(cluster, cleared, powerful):
    labelled, plain = (
        create(powerful, pod(name, "vision", queue, 0)) for name, queue in (("a", "vision"), ("b", None))
    )
    assert "to the executors and not to the driver" in refusal(powerful, owned(pod("x", "vision", "vision"), labelled))
    create(powerful, owned(pod("executor", "vision", "vision"), plain))
    holds(cluster, {"vision": 1})
    assert admitted_gpus(cluster) == 1


def random_kind(rng, number):
    """An object whose GPUs or huge pages are at, just over or just under the quota of the team `small`."""
    name = rng.choice(["pytorch", "tf", "mpi", "rayjob", "raycluster", "rayservice", "lws", "jobset"])
    obj = queued(example(name, namespace="small"), "small")
    obj["metadata"]["name"] = f"trial-{number}"
    resource, unit = rng.choice([(GPU, 1), ("hugepages-2Mi", 2**31)])
    total, each = rng.choice([11, 12, 12, 13, 13, 14]), rng.choice([1, 2, 3, 4])
    workers = (total - 1) // each
    first, spec = total - workers * each, obj["spec"]
    if name == "lws":
        group = spec["leaderWorkerTemplate"]
        spec["leaderWorkerTemplate"] = {"leaderTemplate": templates(example("lws"))[0], **group, "size": workers + 1}
    elif name == "jobset":
        spec["replicatedJobs"] = [
            {**example("jobset")["spec"]["replicatedJobs"][0], "name": part, "replicas": count}
            for part, count in (("a", 1), ("b", workers))
        ]
    elif name.startswith("ray"):
        [group] = spec.get("rayClusterSpec", spec.get("rayClusterConfig", spec))["workerGroupSpecs"]
        hosts = rng.choice([n for n in (1, 2, 3) if workers % n == 0])
        group |= {"replicas": workers // hosts, "numOfHosts": hosts}
        if name == "rayjob":
            spec["submissionMode"] = "HTTPMode"
    else:
        next(roles for key, roles in spec.items() if key.endswith("Specs"))["Worker"]["replicas"] = workers
    for template, amount in zip(templates(obj), (first, each), strict=True):
        template["spec"]["containers"][0]["resources"] = {"limits": {"cpu": "1m", resource: amount * unit}}
    return obj


def test_the_limits_agree_with_kueue(cluster, cleared, powerful):
    """In the mode warn, one object gets the verdicts of both."""
    cluster.converge({**VARIABLES, "gpufleet_admission_mode": "warn"}, ["admission"])
    rng, verdicts = random.Random(18), Counter()

    def verdict(obj):
        for workload in cluster.list("Workload", "small"):
            if workload["metadata"]["ownerReferences"][0]["uid"] == obj["metadata"]["uid"]:
                for condition in workload.get("status", {}).get("conditions", []):
                    if condition["type"] == "QuotaReserved":
                        return condition
        return None

    for number in range(48):
        obj = create(powerful, random_kind(rng, number))
        refused = any("gpufleet-podset-limits" in warning for warning in powerful.warnings)
        condition = wait_for("Kueue's verdict", lambda obj=obj: verdict(obj))
        verdicts[obj["kind"], condition["status"] == "True", refused] += 1
        cluster.api.delete(path(obj))
        cluster.clear_jobs()
    cluster.converge(VARIABLES, ["admission"])
    print(verdicts)
    assert [key for key in verdicts if key[1] == key[2]] == []
    assert min(Counter(key[1] for key in verdicts.elements()).values()) >= 15
    assert len({kind for kind, _, _ in verdicts}) == 8
