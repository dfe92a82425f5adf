"""What one team's members can do to another team's work, and jobs that could never run."""

import pytest
import yaml

from tests.support.admission import create, cron_job, denial, job_set, path, pod, refusal, service
from tests.support.cluster import started
from tests.support.contention import POOLS, h100_nodes, submit
from tools.driver.cluster import held_gpus
from tools.driver.jobs import GPU, job
from tools.sandbox import fleet, wait_for
from tools.sandbox.api import ApiError

PRIORITY = "kueue.x-k8s.io/priority-class"
LAX = {"gpufleet_pools": POOLS, "gpufleet_teams": ["vision", "speech"]}
STRICT = {**LAX, "gpufleet_strict_isolation": True}
WITH_CLASSES = {**LAX, "gpufleet_priority_classes": [{"name": "low", "value": 1}, {"name": "urgent", "value": 9}]}


@pytest.fixture(scope="module", params=["1.30.3", "1.34.3"])
def shared_cluster(request, tmp_path_factory):
    nodes = [*h100_nodes(2), *fleet.cpu_only()]
    with started(tmp_path_factory, nodes, kubernetes=request.param, operators=["jobset"]) as cluster:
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


def test_a_class_that_work_already_uses_stays_allowed(cluster, member):
    cluster.converge({**LAX, "gpufleet_admission_mode": "disabled"}, ["admission"])
    used = [cron_job(train(name, priorityClassName=name)) for name in ("high", "system-node-critical")]
    for each in used:
        wait_for("the policies to go", lambda each=each: refusal(member, each) is None)
        create(member, each)
    warnings = " ".join(cluster.converge(LAX, ["admission"]).warnings)
    assert "already used the PriorityClasses high, so they stay allowed" in warnings
    assert "next pods will be refused: CronJob vision/system-node-critical" in warnings
    assert refusal(member, train(priorityClassName="system-node-critical"))
    for each in used:
        member.delete(path(each))
    cluster.assert_converged(LAX)
    cluster.wait_running(create(member, train(priorityClassName="high")))

    decided = {**LAX, "gpufleet_allowed_pod_priority_classes": []}
    cluster.assert_converged(decided)
    cluster.clear_jobs()
    cluster.converge(decided, ["admission"])
    assert refusal(member, train(priorityClassName="high"))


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

    cluster.converge(STRICT)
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


def test_a_team_can_have_a_pod_security_level(cluster, member):
    privileged = pod("a", "vision", gpus=0)
    privileged["spec"]["containers"][0]["securityContext"] = {"privileged": True}
    secured = {**LAX, "gpufleet_teams": [{"name": "vision", "pod_security": "baseline"}, "speech"]}
    assert "will enforce the Pod Security level baseline" in " ".join(cluster.converge(secured).warnings)
    cluster.assert_converged(secured)
    with pytest.raises(ApiError, match="violates PodSecurity"):
        refusal(member, privileged)
    assert "would violate PodSecurity" in warning(member, train(hostPID=True))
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
