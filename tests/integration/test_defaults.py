"""Workload defaults and the labelling of new nodes, on an API server with mutating policies."""

import copy
import random
from collections import Counter

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.pod_spec import pod_requests
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.quantity import amount

from tests.support.admission import create, cron_job, job_set, path, pod, refusal, service
from tests.support.cluster import started
from tests.support.contention import POOLS, finish
from tests.support.job_kinds import stored, templates, unqueued, with_all_rights
from tools.driver.jobs import GPU, PRIORITY_LABEL, QUEUE_LABEL, TIME_LIMIT_LABEL, job
from tools.sandbox import fleet, wait_for

RACK = "example.com/rack"
FILLED_IN = "gpufleet/filled-in"
REQUIRED, PREFERRED = (f"kueue.x-k8s.io/podset-{strength}-topology" for strength in ("required", "preferred"))
ODD_TEXT = "a 'b' \"c\" \\ %0A 100% é\nenv EVIL x\n' + object.kind + '"
MUTATING = "/apis/admissionregistration.k8s.io/v1beta1/mutatingadmissionpolicies"
VARIABLES = {
    "gpufleet_placement": "nodes",
    "gpufleet_label_new_nodes": True,
    "gpufleet_exclude_nodes": "example.com/burn-in",
    "gpufleet_kueue_config": {"clientConnection": {"qps": 1000, "burst": 1000}},
    "gpufleet_pools": [
        {**POOLS[0], "topology": [RACK, "kubernetes.io/hostname"], "labels": {"example.com/fabric": "ib"}},
        {"name": "large", "selector": "example.com/large"},
    ],
    "gpufleet_priority_classes": [{"name": "normal", "value": 100, "default": True}],
    "gpufleet_workload_defaults": {
        "per_gpu": {"cpu": 8, "memory": "64Gi"},
        "shared_memory": "16Gi",
        "env": {"NCCL_DEBUG": "WARN", "ODD": ODD_TEXT, "EMPTY": ""},
        "volumes": [{"claim": "cache", "path": "/cache", "env": "HF_HOME"}],
    },
    "gpufleet_teams": [
        {"name": "vision", "multi_node": {"require": RACK}, "workload_defaults": {"env": {"NCCL_DEBUG": "INFO"}}},
        {"name": "auto", "share": 0, "workload_defaults": {"per_gpu": "auto"}},
        {"name": "none", "share": 0, "workload_defaults": False},
        {
            "name": "lab",
            "per_user": True,
            "members": {"users": ["ada"]},
            "default_runtime": "1h",
            "workload_defaults": {"scheduler_name": "packing"},
        },
    ],
}


def h100(name, rack):
    node = fleet.h100(name)
    node["metadata"]["labels"][RACK] = rack
    return node


def claim(cluster, namespace, mode):
    spec = {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}, "volumeName": namespace}
    volume = {"accessModes": [mode], "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/cache"}}
    cluster.api.create("/api/v1/persistentvolumes", {"metadata": {"name": namespace}, "spec": volume})
    metadata = {"name": "cache", "annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
    cluster.api.create(cluster.path("PersistentVolumeClaim", "", namespace), {"metadata": metadata, "spec": spec})
    cluster.api.patch(
        cluster.path("PersistentVolumeClaim", "cache", namespace) + "/status", {"status": {"phase": "Bound"}}
    )


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    nodes = [*(h100(f"{rack}-{n}", rack) for rack in "ab" for n in (1, 2)), fleet.a100("a100-1"), fleet.node("cpu-1")]
    with started(tmp_path_factory, nodes, operators=["jobset"], mutating_policies=True) as cluster:
        for namespace, mode in (("vision", "ReadWriteMany"), ("lab", "ReadWriteOnce")):
            cluster.create("Namespace", namespace)
            claim(cluster, namespace, mode)
        role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "system:node"}
        cluster.create(
            "ClusterRoleBinding", "nodes", roleRef=role, subjects=[{"kind": "Group", "name": "system:nodes"}]
        )
        cluster.warnings = "\n".join(cluster.converge(VARIABLES).warnings)
        with_all_rights(cluster, "vision", "auto", "none", "lab")
        yield cluster


@pytest.fixture
def member(cluster):
    yield cluster.api.as_user("ada", ["all"])
    cluster.clear_jobs()


def bare(team="vision", gpus=2, pods=1, name="train", pool=None, **container):
    made = job(name, team, team, pods=pods, selector=pool and {"gpufleet/pool": pool})
    made["spec"]["template"]["spec"]["containers"][0] |= {"resources": {"limits": {GPU: gpus}}, **container}
    return made


def spec_of(obj):
    return (templates(obj["spec"]) or [obj])[0]["spec"]


def env_of(obj):
    return {each["name"]: each.get("value", "") for each in spec_of(obj)["containers"][0].get("env", [])}


def test_a_bare_job_gets_everything_and_kueue_counts_it(cluster, member):
    made = create(member, bare())
    assert made["metadata"]["annotations"][FILLED_IN] == (
        "priority, cpu, memory, volume /dev/shm, volume /cache, env NCCL_DEBUG, env ODD, env EMPTY, env HF_HOME"
    )
    assert env_of(made) == {"NCCL_DEBUG": "INFO", "ODD": ODD_TEXT, "EMPTY": "", "HF_HOME": "/cache"}
    assert spec_of(made)["volumes"] == [
        {"name": "gpufleet-shm", "emptyDir": {"medium": "Memory", "sizeLimit": "16Gi"}},
        {"name": "gpufleet-0", "persistentVolumeClaim": {"claimName": "cache"}},
    ]
    cluster.wait_running(made)
    usage = cluster.workload(made)["status"]["admission"]["podSetAssignments"][0]["resourceUsage"]
    assert (usage["cpu"], usage["memory"]) == ("16", "128Gi")
    [running] = cluster.pods(made)
    assert (env_of(running), running["metadata"].get("annotations", {}).get(FILLED_IN)) == (env_of(made), None)
    cluster.assert_converged(VARIABLES)


def test_a_jobs_own_values_win_and_a_second_pass_changes_nothing(member):
    own = bare(
        resources={"limits": {GPU: 2, "memory": "1Gi"}, "requests": {"cpu": "100m"}},
        env=[{"name": "NCCL_DEBUG", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}],
        envFrom=[{"configMapRef": {"name": "mine"}}],
        volumeMounts=[{"name": "mine", "mountPath": mount} for mount in ("/dev/shm/", "/cache")],
    )
    spec_of(own)["volumes"] = [{"name": "mine", "emptyDir": {}}]
    above = bare(volumeMounts=[{"name": "mine", "mountPath": "/dev"}])
    spec_of(above)["volumes"] = [{"name": "mine", "emptyDir": {}}]
    assert "/dev/shm" not in stored(member, above)["metadata"]["annotations"][FILLED_IN]
    skipping = bare()
    skipping["metadata"]["annotations"] = {"gpufleet/skip-defaults": "true"}
    for obj in (own, skipping, bare("none")):
        assert stored(member, obj)["metadata"]["annotations"][FILLED_IN] == "priority"

    first, again = stored(member, bare(pods=2, pool="h100")), bare(pods=2, pool="h100")
    again["metadata"] |= {key: first["metadata"][key] for key in ("labels", "annotations")}
    again["spec"]["template"] = {**first["spec"]["template"]}
    again["spec"]["template"]["metadata"] = {"annotations": first["spec"]["template"]["metadata"]["annotations"]}
    second = stored(member, again)
    assert (spec_of(second), second["metadata"]["annotations"]) == (spec_of(first), first["metadata"]["annotations"])


def test_only_the_outermost_object_changes_and_plain_services_are_spared(cluster, member):
    services = [
        pod("a", "vision", "vision"),
        *(service(k, "a", "vision", "vision") for k in ("Deployment", "StatefulSet")),
    ]
    assert [env_of(stored(member, obj))["HF_HOME"] for obj in services] == ["/cache"] * 3
    assert env_of(stored(member, service("Deployment", "a", "vision", gpus=0))) == {}
    nightly = create(member, cron_job(bare()))
    assert env_of(nightly) == {}
    cluster.box.kubectl("create", "job", "tonight", "--from=cronjob/train", "--namespace=vision")
    assert "HF_HOME" in env_of(cluster.get("Job", "tonight", "vision"))
    member.delete(path(nightly))

    both = create(member, job_set("set", "vision", "vision", (1, bare(name="a")), (1, bare(gpus=1, name="b"))))
    assert [each["spec"]["containers"][0]["resources"]["requests"]["cpu"] for each in templates(both)] == ["16", "8"]
    child = wait_for("its Job", lambda: cluster.get("Job", "set-a-0", "vision"))
    assert FILLED_IN not in child["metadata"]["annotations"]
    cluster.wait_running(child)
    member.delete(path(both))


def test_a_user_gets_their_queue_with_its_time_limit_and_the_teams_scheduler(cluster, member):
    made = stored(member, unqueued(bare("lab")))
    wanted = {QUEUE_LABEL: "user.ada", PRIORITY_LABEL: "normal", TIME_LIMIT_LABEL: "3600"}
    assert (made["metadata"]["labels"], spec_of(made)["schedulerName"]) == (wanted, "packing")
    nightly = stored(member, cron_job(unqueued(bare("lab"))))
    assert nightly["spec"]["jobTemplate"]["metadata"]["labels"] == {QUEUE_LABEL: "user.ada"}
    assert "must name a queue" in refusal(cluster.api.as_user("guest", ["all"]), unqueued(bare("lab")))
    spec_of(own := unqueued(bare("lab")))["schedulerName"] = "mine"
    assert spec_of(stored(member, own))["schedulerName"] == "mine"
    assert "in lab: jobs will go to the scheduler packing" in cluster.warnings


def test_a_volume_that_would_keep_pods_from_starting_is_left_out(cluster, member):
    assert "in auto: the claim cache does not exist" in cluster.warnings
    assert "in lab: the claim cache is for one node only" in cluster.warnings
    assert "HF_HOME" not in env_of(stored(member, bare("auto")))


def test_a_job_of_several_nodes_waits_for_one_rack_unless_none_could_hold_it(cluster, member):
    def asked(obj):
        return templates(stored(member, obj))[0].get("metadata", {}).get("annotations", {})

    assert asked(bare(gpus=8, pods=2, pool="h100")) == {REQUIRED: RACK}
    assert asked(bare(gpus=8, pool="h100")) == {}
    # The pool of A100s has no racks, and may be the only one with room.
    assert asked(bare(gpus=2, pods=2)) == {}
    assert "multi_node holds only for jobs whose nodeSelector rules out nvidia-a100" in cluster.warnings

    blockers = []
    for rack in "ab":
        spec_of(blocker := bare(gpus=8, name=rack))["nodeSelector"] = {RACK: rack}
        cluster.wait_running(blocker := create(member, blocker))
        blockers.append(blocker)
    pair = create(member, bare(gpus=8, pods=2, pool="h100"))
    cluster.wait_pending(pair)
    finish(cluster, blockers[0])
    assert cluster.wait_running(pair) == ["a-1", "a-2"]
    cluster.clear_jobs()
    large = create(member, bare(gpus=8, pods=3, pool="h100"))
    assert templates(large)[0]["metadata"]["annotations"] == {PREFERRED: RACK}
    assert len(cluster.wait_running(large)) == 3


def random_parts(rng):
    """The Jobs of a JobSet that takes a whole pool, with other containers and pods that ask for much or little."""
    pool, nodes, size, cores = rng.choice([("h100", 4, 8, 192), ("nvidia-a100-sxm4-80gb", 1, 4, 64)])
    gpus = rng.choice([size, size, size // 2])
    workers = bare("auto", gpus, nodes * size // gpus, "workers", pool)

    def other(share):
        requests = {"cpu": f"{int(cores * 1000 * share)}m", "memory": f"{int(cores * 8 * share)}Gi"}
        return {"name": "other", "image": "example.invalid/work", "resources": {"requests": requests}}

    if rng.random() < 0.6:
        spec_of(workers)["containers"].append(other(rng.choice([0.02, 0.3, 0.45]) * gpus / size))
    head = bare("auto", name="head", pool=pool, resources=other(rng.choice([0.02, 0.2, 0.5]))["resources"])
    return [workers, head] if rng.random() < 0.6 else [workers]


def test_defaults_never_keep_a_job_from_running(cluster, member):
    rng, outcomes = random.Random(18), Counter()

    def is_admitted(obj):
        made = create(member, obj)

        def verdict():
            conditions = (cluster.workload(made) or {}).get("status", {}).get("conditions", [])
            return next((each["status"] for each in conditions if each["type"] == "QuotaReserved"), None)

        status = wait_for("Kueue's verdict", verdict)
        member.delete(path(made))
        cluster.clear_jobs()
        return status == "True", made

    for number in range(10):
        obj = job_set(f"set-{number}", "auto", "auto", *((1, part) for part in random_parts(rng)))
        runs, made = is_admitted(obj)
        raised = "cpu" in made["metadata"]["annotations"][FILLED_IN]
        if not runs:
            plain = copy.deepcopy(obj)
            plain["metadata"] |= {"name": f"plain-{number}", "annotations": {"gpufleet/skip-defaults": "true"}}
            assert not is_admitted(plain)[0], made
        outcomes[runs, raised] += 1
    assert outcomes[True, True] >= 7, outcomes
    whole = pod_requests(spec_of(stored(member, bare("auto", 8, pool="h100"))))
    assert (whole["cpu"], whole["memory"] // 2**30) == (amount("cpu", "182400m"), 1945)


def as_kubelet(cluster, name):
    """The API server limits what this user may write on its own Node, whatever its role."""
    return cluster.api.as_user(f"system:node:{name}", ["system:nodes"])


def pool_of(node):
    return node["metadata"]["labels"].get("gpufleet/pool")


@pytest.mark.parametrize("labels_first", [True, False])
def test_a_new_node_takes_jobs_before_any_run(cluster, member, labels_first):
    whole, kubelet = fleet.a100("late"), as_kubelet(cluster, "late")
    kubelet.create("/api/v1/nodes", fleet.node("late"))
    arrivals = [
        lambda: cluster.patch("Node", "late", {"metadata": {"labels": whole["metadata"]["labels"]}}),
        lambda: kubelet.patch("/api/v1/nodes/late/status", {"status": whole["status"]}),
    ]
    pools = [pool_of(arrive()) for arrive in (arrivals if labels_first else reversed(arrivals))]
    assert pools == ["cpu" if labels_first else None, "nvidia-a100-sxm4-80gb"]
    spec_of(there := bare(gpus=1))["nodeSelector"] = {"kubernetes.io/hostname": "late"}
    assert cluster.wait_running(create(member, there)) == ["late"]
    assert cluster.converge(VARIABLES, ["node_pools"], check=True).changes == []
    cluster.clear_jobs()
    cluster.delete("Node", "late")


def test_the_policy_decides_as_a_run_would(cluster):
    burning, system, control = h100("burning", "a"), fleet.node("system"), fleet.node("control")
    burning["metadata"]["labels"]["example.com/burn-in"] = "true"
    system["spec"]["taints"] = [{"key": "CriticalAddonsOnly", "effect": "NoSchedule"}]
    control["metadata"]["labels"]["node-role.kubernetes.io/control-plane"] = ""
    control["spec"]["taints"] = [{"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}]
    sliced = fleet.a100("sliced")
    sliced["metadata"]["labels"]["nvidia.com/gpu.replicas"] = "4"
    nodes = [h100("declared", "c"), fleet.node("plain"), burning, system, control, sliced]
    made = [cluster.api.create("/api/v1/nodes", node) for node in nodes]
    assert list(map(pool_of, made)) == ["h100", "cpu", None, None, None, None]
    assert pool_of(cluster.patch("Node", "plain", {"metadata": {"labels": {"example.com/large": ""}}})) == "large"
    assert made[0]["metadata"]["labels"]["example.com/fabric"] == "ib"
    changes = cluster.converge(VARIABLES, ["node_pools"], check=True).changes
    # Only a run can name the pool of hardware that it has never seen.
    assert changes == ["update MutatingAdmissionPolicy gpufleet-new-nodes", "update Node sliced"]
    for node in nodes:
        cluster.delete("Node", node["metadata"]["name"])


def test_a_node_joins_although_the_policy_fails(cluster):
    broken = {
        "spec": {"variables": copy.deepcopy(cluster.api.get(f"{MUTATING}/gpufleet-new-nodes")["spec"]["variables"])}
    }
    broken["spec"]["variables"][0]["expression"] = "[string(object.metadata.labels['missing'])]"
    cluster.api.patch(f"{MUTATING}/gpufleet-new-nodes", broken)
    kubelet = as_kubelet(cluster, "new")
    wait_for("no label", lambda: not pool_of(kubelet.create("/api/v1/nodes", fleet.node("new"), dry_run=True)))
    assert cluster.converge(VARIABLES).changes == ["update MutatingAdmissionPolicy gpufleet-new-nodes"]


def test_a_run_without_the_variables_removes_it_all(cluster, member):
    plain = {key: VARIABLES[key] for key in ("gpufleet_placement", "gpufleet_pools", "gpufleet_kueue_config")}
    cluster.converge({**plain, "gpufleet_teams": ["vision", "auto", "none", "lab"]}, ["node_pools", "admission"])
    for kind in (MUTATING, MUTATING.replace("policies", "policybindings")):
        left = {each["metadata"]["name"].removeprefix("gpufleet-") for each in cluster.api.list(kind)}
        by_default = {"cpu-pools", "hidden-devices", "new-nodes", "runtime-classes", "stated-requests", "volumes"}
        assert left == {"probe", "submitters", "node-tokens", "pod-tokens", "stated-devices", *by_default}
    assert "gpufleet/workload-defaults" not in cluster.get("Namespace", "vision")["metadata"]["annotations"]
    cluster.converge(VARIABLES)
    assert "HF_HOME" in env_of(stored(member, bare()))
