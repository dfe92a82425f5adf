"""What one team's members can do to another team's work, and jobs that could never run."""

import pytest
import yaml
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.admission.host_access import reaches_into_node

from tests.support.admission import create, cron_job, denial, job_set, path, pod, refusal, service
from tests.support.cluster import started
from tests.support.contention import POOLS, h100_nodes, submit
from tools.driver.cluster import held_gpus
from tools.driver.jobs import GPU, job
from tools.sandbox import fleet, wait_for
from tools.sandbox.api import ApiError

PRIORITY = "kueue.x-k8s.io/priority-class"
STRICT = {"gpufleet_pools": POOLS, "gpufleet_teams": ["vision", "speech"], "gpufleet_placement": "quota"}
LAX = {**STRICT, "gpufleet_strict_isolation": False}
WITH_CLASSES = {**LAX, "gpufleet_priority_classes": [{"name": "low", "value": 1}, {"name": "urgent", "value": 9}]}


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    """The oldest Kubernetes has the least CEL. Other files have these policies in force on the newest."""
    nodes = [*h100_nodes(2), *fleet.cpu_only()]
    with started(tmp_path_factory, nodes, kubernetes="1.30.3", operators=["jobset"]) as cluster:
        cluster.create("PriorityClass", "high", value=1000)
        cluster.create("PriorityClass", "polite", value=1000, preemptionPolicy="Never")
        cluster.create("PriorityClass", "scavenger", value=-5)
        cluster.converge(LAX)
        rules = [{"apiGroups": ["", "apps", "batch", "jobset.x-k8s.io"], "resources": ["*"], "verbs": ["*"]}]
        role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "all"}
        for namespace in ("vision", "speech"):
            cluster.create("Role", "all", namespace, rules=rules)
            cluster.create("RoleBinding", "all", namespace, roleRef=role, subjects=[{"kind": "User", "name": "ada"}])
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    yield shared_cluster
    shared_cluster.clear_jobs()
    shared_cluster.converge(LAX, ["queues", "admission"])


@pytest.fixture
def member(cluster):
    return cluster.api.as_user("ada")


def train(name="train", gpus=1, pods=1, labels=None, team="vision", **spec):
    made = job(name, team, team, {GPU: gpus}, pods, labels=labels)
    made["spec"]["template"]["spec"].update(spec)
    return made


def tiny(pods, **requests):
    return train("flood", pods=pods, containers=[{"name": "main", "image": "x", "resources": {"requests": requests}}])


def warning(member, obj):
    """The warnings that an accepted object gets."""
    assert refusal(member, obj) is None
    return " ".join(member.warnings)


def every_kind(**spec):
    services = [service(kind, "a", "vision", "vision", gpus=0) for kind in ("Deployment", "StatefulSet", "DaemonSet")]
    bare = pod("a", "vision", gpus=0)
    for holder in (*(each["spec"]["template"] for each in services), bare):
        holder["spec"].update(spec)
    return [
        train(**spec),
        cron_job(train(**spec)),
        job_set("a", "vision", "vision", (1, train(**spec))),
        *services,
        bare,
    ]


def test_a_priority_class_cannot_evict_another_teams_pods(cluster, member):
    for name in ("system-node-critical", "system-cluster-critical", "high"):
        for obj in every_kind(priorityClassName=name):
            assert f'The PriorityClass "{name}" would let kube-scheduler evict' in (refusal(member, obj) or ""), obj[
                "kind"
            ]
    for name in ("polite", "scavenger"):
        assert [warning(member, obj) for obj in every_kind(priorityClassName=name)] == [""] * 7

    cluster.converge({**LAX, "gpufleet_allowed_pod_priority_classes": ["high"]}, ["admission"])
    cluster.wait_running(create(member, train(priorityClassName="high")))


def test_a_class_made_since_the_last_run_is_refused_unless_every_pod_gets_it(cluster, member):
    cluster.create("PriorityClass", "later", value=5, globalDefault=True)
    try:
        plain = pod("a", "vision", gpus=0)
        wait_for("the default", lambda: member.create(path(plain, False), plain, dry_run=True)["spec"]["priority"] == 5)
        plain["spec"]["priorityClassName"] = "later"
        assert "would let kube-scheduler evict" in refusal(member, plain)
        cluster.wait_running(create(member, train()))
    finally:
        cluster.delete("PriorityClass", "later")


def test_a_class_that_work_already_uses_is_allowed_only_if_it_is_listed(cluster, member):
    cluster.converge({**LAX, "gpufleet_admission_mode": "disabled"}, ["admission"])
    used = [cron_job(train(name, priorityClassName=name)) for name in ("high", "system-node-critical")]
    for each in used:
        wait_for("the policies to go", lambda each=each: refusal(member, each) is None)
        create(member, each)
    said = cluster.refusal(LAX, ["admission"])
    for name in ("high", "system-node-critical"):
        assert f"next pods of CronJob vision/{name}, as they name the PriorityClass {name}" in said
    member.delete(path(used[1]))
    cluster.converge({**LAX, "gpufleet_allowed_pod_priority_classes": ["high"]}, ["admission"])
    assert refusal(member, train(priorityClassName="high")) is None

    assert "CronJob vision/high" in cluster.refusal(LAX, ["admission"])
    cluster.converge({**LAX, "gpufleet_allow": "drain"}, ["admission"])
    assert refusal(member, train(priorityClassName="high"))
    cluster.assert_converged(LAX)
    member.delete(path(used[0]))


def with_variable(value, gpus):
    container = {"name": "c", "image": "x", "env": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": value}]}
    return train(containers=[{**container, "resources": {"limits": {GPU: gpus, "cpu": 1}}}])


def apart(kind="required", **term):
    term = {"labelSelector": {}, "topologyKey": "gpufleet/pool", **term}
    listed = term if kind == "required" else {"weight": 1, "podAffinityTerm": term}
    return train(affinity={"podAntiAffinity": {f"{kind}DuringSchedulingIgnoredDuringExecution": [listed]}})


# What is said, what provokes it, and what follows its advice.
IN_THE_WAY = [
    ("fill the pod slots", [tiny(230), tiny(51, cpu="1m"), cron_job(tiny(230))], [tiny(50), tiny(230, cpu="100m")]),
    ("fill the pod slots", [job_set("a", "vision", "vision", (23, tiny(10)))], []),
    (
        "anti-affinity against other namespaces",
        [apart(namespaceSelector={}), apart(namespaces=["speech"])],
        [apart(), apart(namespaces=["vision"]), apart("preferred", namespaceSelector={})],
    ),
    ("NVIDIA_VISIBLE_DEVICES", [with_variable("all", 0)], [with_variable("all", 1), with_variable("void", 0)]),
    (
        "at most 1800 as terminationGracePeriodSeconds",
        [train(terminationGracePeriodSeconds=1801)],
        [train(terminationGracePeriodSeconds=1800), train(gpus=0, terminationGracePeriodSeconds=9999)],
    ),
    ("With nodeName", every_kind(nodeName="h100-1"), [train(nodeSelector={"kubernetes.io/hostname": "h100-1"})]),
]


def test_work_that_can_get_in_the_way_gets_a_warning_and_strict_isolation_refuses_it(cluster, member):
    for text, provoking, honest in IN_THE_WAY:
        for obj in provoking:
            assert text in warning(member, obj), obj
        for obj in honest:
            assert text not in warning(member, obj), obj
    older = create(member, train("older", terminationGracePeriodSeconds=9999))
    cluster.wait_running(older)

    assert "Job vision/older, as they have a grace period of over 1800 seconds" in cluster.refusal(STRICT)
    cluster.converge({**STRICT, "gpufleet_allow": "drain"})
    for text, provoking, honest in IN_THE_WAY:
        for obj in provoking:
            assert text in (refusal(member, obj) or ""), obj
        assert [obj for obj in honest if refusal(member, obj)] == []
    held = {"apiVersion": "v1", "kind": "Pod", **cluster.pods(older)[0]}
    assert "seconds of grace" in denial(member.delete, path(held), gracePeriodSeconds=9999)
    assert denial(member.delete, path(older)) is None


def test_with_strict_isolation_an_owner_takes_its_pod_slots_back(cluster, member):
    for node in ("h100-1", "h100-2"):
        cluster.api.patch(f"/api/v1/nodes/{node}/status", {"status": {"allocatable": {"pods": "6"}}})
    try:
        cluster.converge(STRICT)
        assert cluster.quota("vision", "h100", "pods") == "6"
        for name in ("first", "second"):
            flood = tiny(6)
            flood["metadata"]["name"] = name
            flood["spec"]["template"]["spec"]["nodeSelector"] = {"gpufleet/pool": "h100"}
            cluster.wait_running(create(member, flood))
        cluster.wait_running(submit(cluster, "speech", "owed", 1))
        assert held_gpus(cluster) == {"speech": 1}
    finally:
        for node in ("h100-1", "h100-2"):
            cluster.api.patch(f"/api/v1/nodes/{node}/status", {"status": {"allocatable": {"pods": "110"}}})


def host_path(at):
    return {"volumes": [{"name": "host", "hostPath": {"path": at}}]}


def secured_by(**context):
    return {"containers": [{"name": "main", "image": "x", "securityContext": context}]}


WAYS_TO_A_DEVICE = [
    {"hostPID": True},
    secured_by(privileged=True),
    {"initContainers": [{"name": "first", "image": "x", "securityContext": {"privileged": True}}]},
    *map(host_path, ("/", "/dev", "/dev/", "//dev/./nvidia0", "/proc/1/root", "/var", "/run", "/var/run")),
    *map(host_path, ("/run/containerd", "/var/run/docker.sock", "/run/k3s/containerd/containerd.sock")),
    *map(host_path, ("/var/lib/kubelet/pods", "/run/nvidia/driver/dev", "/dev/infinibandx", "/dev/null")),
]
HONEST_ACCESS = [
    {"hostNetwork": True, "hostIPC": True},
    secured_by(capabilities={"add": ["IPC_LOCK"]}),
    *map(host_path, ("/dev/infiniband", "/dev/infiniband/uverbs0", "/dev/shm", "/mnt/data", "/data/dev", "/devel")),
    *map(host_path, ("/var/lib/datasets", "/var/cache/models", "/run/user/1000", "/scratch/docker")),
]


def test_ways_to_a_device_are_refused_unless_the_team_is_privileged(cluster, member):
    for fields in (*WAYS_TO_A_DEVICE, *HONEST_ACCESS):
        is_refused = fields in WAYS_TO_A_DEVICE
        assert reaches_into_node(train(**fields)["spec"]["template"]["spec"]) == is_refused, fields
        assert {"pod_security: privileged" in (refusal(member, obj) or "") for obj in every_kind(**fields)} == {
            is_refused
        }, fields
    shell = create(member, pod("shell", "vision", gpus=0))
    debugger = {"spec": {"ephemeralContainers": [{**secured_by(privileged=True)["containers"][0], "name": "debug"}]}}
    assert "privileged container" in denial(member.patch, f"{path(shell)}/ephemeralcontainers", debugger)
    member.delete(path(shell))

    cluster.converge({**LAX, "gpufleet_teams": [{"name": "vision", "pod_security": "privileged"}, "speech"]})
    wait_for("the lift", lambda: not any(refusal(member, train(**fields)) for fields in WAYS_TO_A_DEVICE))
    assert refusal(member, train(team="speech", hostPID=True))
    older = create(member, cron_job(train("older", hostPID=True)))
    assert "CronJob vision/older, as they are privileged, have hostPID" in cluster.refusal(LAX)
    member.delete(path(older))


def unqueued(kind, cpu, replicas=1, memory="1Gi", **spec):
    made = pod("web", "vision", gpus=0) if kind == "Pod" else service(kind, "web", "vision", gpus=0)
    holder = made if kind == "Pod" else made["spec"]["template"]
    holder["spec"]["containers"][0]["resources"] = {"requests": {"cpu": cpu, "memory": memory}}
    holder["spec"].update({"tolerations": [{"key": GPU, "operator": "Exists"}], **spec})
    made["spec"].update({"replicas": replicas} if replicas > 1 else {})
    return made


def test_unqueued_pods_cannot_take_what_the_gpus_of_a_node_need(cluster, member):
    def off(operator, *values):
        terms = [{"matchExpressions": [{"key": "gpufleet/pool", "operator": operator, "values": values}]}]
        return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}

    large = [
        *(unqueued(kind, 90) for kind in ("Pod", "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")),
        unqueued("Pod", 1, memory="900Gi"),
        unqueued("Deployment", 1, replicas=40),
        unqueued("Pod", 8, nodeSelector={"gpufleet/pool": "h100"}),
        unqueued("Pod", 8, affinity=off("NotIn", "other")),
    ]
    harmless = [
        unqueued("Deployment", "500m", replicas=4, memory="2Gi"),
        unqueued("Pod", 8, affinity=off("NotIn", "h100")),
        unqueued("Pod", 8, affinity=off("In", "cpu")),
        unqueued("Pod", 8, tolerations=[]),
    ]
    older = create(member, unqueued("Deployment", 20, replicas=2))
    assert "Deployment vision/web, as they name no queue, and could take over 2 cpu" in cluster.refusal(STRICT)
    selector = {"nodeSelector": {"gpufleet/pool": "cpu"}}
    member.patch(path(older), {"spec": {"template": {"spec": selector}}})
    cluster.converge(STRICT)
    member.delete(path(older))
    for obj in large:
        said = refusal(member, obj) or ""
        assert said.endswith("the label kueue.x-k8s.io/queue-name, or the nodeSelector `gpufleet/pool: cpu`."), obj
    assert [obj for obj in harmless if refusal(member, obj)] == []

    for kind in ("Pod", "Deployment"):
        queued = unqueued(kind, 8)
        queued.get("spec").get("template", queued)["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] = "vision"
        for obj in (queued, unqueued(kind, 8, **selector)):
            obj["metadata"]["name"] = f"web-{len(cluster.list('Pod', 'vision'))}"
            before = len(cluster.list("Pod", "vision", fieldSelector="status.phase=Running"))
            create(member, obj)
            wait_for(
                "its pod to run",
                lambda before=before: len(cluster.list("Pod", "vision", fieldSelector="status.phase=Running")) > before,
            )
    for each in cluster.list("Deployment", "vision"):
        cluster.delete("Deployment", each["metadata"]["name"], "vision")


def test_a_finalizer_cannot_keep_a_deleted_job_running(cluster, member):
    held, finalizer = train(), {"metadata": {"finalizers": ["example.com/mine"]}}
    held["metadata"] |= finalizer["metadata"]
    assert "can no longer evict it" in refusal(member, held)
    running = create(member, train())
    cluster.wait_running(running)
    assert "can no longer evict it" in denial(member.patch, path(running), finalizer)

    # As on a job from before the policy.
    cluster.api.patch(path(running), finalizer)
    wait_for("the Job's status", lambda: cluster.api.get(path(running))["status"].get("active"))
    assert denial(member.patch, path(running), {"metadata": {"annotations": {"a": "b"}}}) is None
    assert "--cascade=foreground" in denial(member.delete, path(running), propagationPolicy="Background")
    member.delete(path(running), propagationPolicy="Foreground")
    wait_for("its pods to go", lambda: held_gpus(cluster) == {})
    member.patch(path(running), {"metadata": {"finalizers": None}})


def test_a_team_can_have_a_pod_security_level(cluster, member):
    privileged = pod("a", "vision", gpus=0)
    privileged["spec"]["hostIPC"] = True
    secured = {**LAX, "gpufleet_teams": [{"name": "vision", "pod_security": "baseline"}, "speech"]}
    assert "will enforce the Pod Security level baseline" in " ".join(cluster.converge(secured).warnings)
    cluster.assert_converged(secured)
    with pytest.raises(ApiError, match="violates PodSecurity"):
        refusal(member, privileged)
    assert "would violate PodSecurity" in warning(member, train(hostIPC=True))
    cluster.wait_running(create(member, train()))

    cluster.converge(LAX)
    assert warning(member, privileged) == ""
    key = "pod-security.kubernetes.io/enforce"
    cluster.patch("Namespace", "vision", {"metadata": {"labels": {key: "restricted"}}})
    cluster.assert_converged(LAX)
    assert f"someone else has set {key}=restricted" in cluster.refusal(secured)
    cluster.patch("Namespace", "vision", {"metadata": {"labels": {key: None}}})


def test_a_pod_that_only_some_pools_hold_is_told_which_to_select(cluster, member):
    largest = int(cluster.get("Node", fleet.cpu_only()[0]["metadata"]["name"])["status"]["capacity"]["cpu"])
    large = job("large", "vision", "vision", {"cpu": largest + 1})
    said = warning(member, large)
    assert f"to the flavor cpu, where it finds no node: one pod asks for {largest + 1} cpu where a node has" in said
    assert "Add the nodeSelector" in warning(member, cron_job(large))
    large["spec"]["template"]["spec"]["nodeSelector"] = yaml.safe_load(said.partition("nodeSelector ")[2].rstrip("."))
    assert warning(member, large) == ""
    assert cluster.wait_running(create(member, large))[0].startswith("h100")


def test_an_unknown_priority_is_refused_where_the_inventory_lists_them(cluster, member):
    misspelt = [train(labels={PRIORITY: "urgnet"}), cron_job(train(labels={PRIORITY: "urgnet"}))]
    assert "There are none, so remove the label" in warning(member, misspelt[0])
    assert 'no PriorityClass "hihg"' in warning(member, train(priorityClassName="hihg"))

    cluster.converge(WITH_CLASSES)
    for obj in misspelt:
        assert refusal(member, obj).endswith("Valid: low, urgent.")
    assert refusal(member, train(priorityClassName="hihg")).endswith("Valid: polite, scavenger.")
    running = create(member, train("urgent", labels={PRIORITY: "urgent"}, priorityClassName="polite"))
    cluster.wait_running(running)
    assert "urgnet" in denial(member.patch, path(running), {"metadata": {"labels": {PRIORITY: "urgnet"}}})

    more = {**LAX, "gpufleet_priority_classes": [{"name": "urgent", "value": 9}, {"name": "urgnet", "value": 9}]}
    cluster.converge(more, ["queues"])
    wait_for("the new class to be known", lambda: refusal(member, misspelt[0]) is None)


def test_a_topology_that_no_flavor_has_is_refused(cluster, member):
    def asking(kind, value):
        made = train()
        made["spec"]["template"]["metadata"] = {"annotations": {f"kueue.x-k8s.io/podset-{kind}-topology": value}}
        return made

    for kind, value in (("required", "example.com/rack"), ("preferred", "example.com/rack"), ("unconstrained", "true")):
        assert refusal(member, asking(kind, value)).endswith("None has a topology, so remove the annotation.")
    with_topology = {**LAX, "gpufleet_pools": [{**POOLS[0], "topology": ["kubernetes.io/hostname"]}]}
    cluster.converge(with_topology)
    try:
        assert refusal(member, asking("required", "example.com/rack")).endswith("Valid levels: kubernetes.io/hostname.")
        cluster.wait_running(create(member, asking("required", "kubernetes.io/hostname")))
    finally:
        cluster.clear_jobs()
        cluster.converge({**LAX, "gpufleet_allow": ["replace"]})
