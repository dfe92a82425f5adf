"""Under `gpufleet_placement: nodes`, a job runs as it asked, or is refused with a remedy that works."""

import random

import pytest
import yaml
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.pinning import PinningFlavor, broken_rules
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.scheduling.workload import pod_set_of

from tests.support import untidy_jobs
from tests.support.admission import create, cron_job, pod, refusal, service
from tests.support.cluster import started
from tests.support.contention import POOLS, finish, submit
from tests.support.insight import why
from tests.support.job_kinds import stored
from tests.support.untidy_jobs import CONSTRAINTS, HOST, ZONES, add_volume, mount, selecting, untidy
from tools.driver.jobs import GPU
from tools.sandbox import fleet, wait_for

TEAMS = [{"name": "vision"}, {"name": "speech", "default_queue": True}]
BY_QUOTA = {"gpufleet_placement": "quota", "gpufleet_pools": POOLS, "gpufleet_teams": TEAMS}
ON_NODES = {**BY_QUOTA, "gpufleet_placement": None, "gpufleet_start_timeout": "15s"}


def prepared(cluster):
    cluster.create("Namespace", "plain")
    untidy_jobs.add_runtime_class(cluster)
    for namespace in ("plain", "vision"):
        add_volume(cluster, namespace, "home", "zone-c")
        add_volume(cluster, namespace, "regional", "zone-b", "zone-c")
    return cluster


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    with started(tmp_path_factory, untidy_jobs.nodes()) as cluster:
        cluster.converge(ON_NODES)
        yield prepared(cluster)


def node_of(cluster, name, namespace="vision"):
    def running():
        found = cluster.get("Pod", name, namespace)
        return found["status"]["phase"] == "Running" and found["spec"]["nodeName"]

    return wait_for(f"the pod {name} to run", running, 30)


def notebook(name):
    made = pod(name, "vision", "vision")
    made["spec"] |= mount("home")
    return made


def test_work_without_requests_runs_and_holds_up_nothing(cluster):
    hello = cluster.submit(untidy("hello", "vision", "vision", "no requests", pods=2))
    shell = pod("shell", "speech")
    shell["spec"]["containers"][0]["resources"] = {}
    create(cluster.api, shell)
    for each in (hello, submit(cluster, "vision", "train", 1), submit(cluster, "speech", "train", 1)):
        cluster.wait_running(each)
    assert node_of(cluster, "shell", "speech")
    cluster.assert_converged(ON_NODES)


def test_work_that_kueue_would_mishandle_draws_a_warning(cluster):
    def warnings(obj):
        assert refusal(cluster.api, obj) is None
        return " ".join(cluster.api.warnings)

    assert "will not run on every node" in warnings(service("DaemonSet", "puller", "speech", gpus=0))
    assert warnings(service("DaemonSet", "puller", "vision", gpus=0)) == ""
    sweep = untidy("sweep", "vision", "vision", pods=4)
    sweep["spec"] |= {"completionMode": "Indexed", "backoffLimitPerIndex": 0}
    assert "Set maxFailedIndexes" in warnings(sweep)
    sweep["spec"] |= {"maxFailedIndexes": 1, "parallelism": 3}
    assert warnings(sweep) == ""


def test_a_zonal_volume_is_refused_with_the_selector_that_makes_it_run(cluster):
    for each in (untidy("train", "vision", "vision", "zonal volume"), notebook("notebook")):
        cause, _, remedy = refusal(cluster.api, each).partition("nodeSelector: ")
        assert cause.startswith("The volume of the claim home")
        each["spec"].get("template", each)["spec"]["nodeSelector"] = yaml.safe_load(remedy)
        made = create(cluster.api, each)
        assert (cluster.wait_running(made)[0] if each["kind"] == "Job" else node_of(cluster, "notebook")) == "h100-3"


def test_pods_that_must_keep_apart_are_refused_unless_they_are_too_large_to_share(cluster):
    replicas = service("Deployment", "ha", "vision", "vision")
    replicas["spec"]["template"]["spec"] |= CONSTRAINTS["one a node"]("ha", {})
    assert "required pod anti-affinity" in refusal(cluster.api, replicas)
    assert "more than half of a node's GPUs" in refusal(cluster.api, untidy("a", "vision", "vision", "host network"))
    large = untidy("large", "vision", "vision", "one a node", "host network", "spread over nodes", gpus=5, pods=3)
    assert cluster.wait_running(cluster.submit(large)) == sorted(ZONES)


def test_explain_names_a_volume_that_was_bound_after_the_job_came(cluster):
    late = untidy("late", "vision", "vision")
    late["spec"]["template"]["spec"] |= mount("late")
    late = cluster.submit(late)
    wait_for("its pod", lambda: cluster.pods(late))
    add_volume(cluster, "vision", "late", "zone-c")
    remedy = f"`{fleet.ZONE}: zone-c` in its nodeSelector"
    assert "topology`" not in why(cluster, late, "pods_unplaced", remedy)["advice"]
    why(cluster, late, "evicted", remedy)


def outcome(cluster, made):
    """Return the nodes on which a job's pods run, or None if one finds none. The job is gone afterwards."""
    submitted = cluster.submit(made)

    def settled():
        pods = cluster.pods(submitted)
        reasons = {each.get("reason") for pod in pods for each in pod["status"].get("conditions", [])}
        running = [pod["spec"]["nodeName"] for pod in pods if pod["status"]["phase"] == "Running"]
        return [None] if "Unschedulable" in reasons else len(running) == made["spec"]["parallelism"] and [running]

    [nodes] = wait_for(f"the pods of {yaml.safe_dump(made)}", settled, 12)
    name, namespace = made["metadata"]["name"], made["metadata"]["namespace"]
    workload = cluster.workload(submitted)
    cluster.api.delete(cluster.path("Job", name, namespace), propagationPolicy="Background")
    for kind, obj in [("Workload", workload)] * bool(workload) + [("Pod", each) for each in cluster.pods(submitted)]:
        cluster.delete(kind, obj["metadata"]["name"], namespace)
    wait_for("its pods to go", lambda: not cluster.list("Pod", namespace, labelSelector=f"app={name}"))
    return nodes


def compare_with_plain_kubernetes(cluster, seed, first_constraints):
    """Return the refusals of random jobs. Each job that plain Kubernetes runs must run, or run after its remedy."""
    chance, refusals = random.Random(seed), {}
    for namespace in ("plain", "vision"):
        resident = pod("resident", namespace, gpus=0)
        resident["metadata"]["labels"]["app"], resident["spec"]["nodeSelector"] = "resident", {HOST: "h100-2"}
        resident["spec"]["tolerations"] = untidy_jobs.TOLERATIONS
        create(cluster.api, resident)
        node_of(cluster, "resident", namespace)
    for number, first in enumerate(first_constraints):
        constraints = [first, *chance.sample(sorted(CONSTRAINTS), chance.randint(0, 1))]
        size = {"gpus": chance.choice([1, 2, 5, 8]), "pods": chance.randint(1, 2)}
        if not (plain := outcome(cluster, untidy(f"job-{number}", "plain", None, *constraints, **size))):
            continue
        queued = untidy(f"job-{number}", "vision", "vision", *constraints, **size)
        refused = refusals[*constraints, *size.values()] = refusal(cluster.api, queued)
        rules = broken_rules(pod_set_of(queued["spec"], {}, {}), [PinningFlavor({}, {GPU: 8})])
        assert bool(rules) == bool(refused) or "works only on some nodes" in refused, (constraints, size, refused)
        if refused:
            # Every remedy comes down to selecting where the pod goes.
            one = untidy(f"job-{number}", "vision", "vision", *constraints, gpus=size["gpus"])
            assert outcome(cluster, selecting(one, {HOST: plain[0]})) == plain[:1], (constraints, size)
            continue
        assert (nodes := outcome(cluster, queued)), (constraints, size)
        # kube-scheduler holds a pinned pod to every other constraint, but finds one node evenly spread.
        if any(each.startswith("spread") for each in constraints):
            assert len(set(nodes)) == len(set(plain)), (constraints, size)
    print(refusals)
    return refusals


@pytest.mark.extended
def test_random_jobs_run_as_without_queues_or_are_refused(cluster):
    refusals = compare_with_plain_kubernetes(cluster, 1, [*CONSTRAINTS, *CONSTRAINTS])
    assert min(sum(map(bool, refusals.values())), list(refusals.values()).count(None)) >= 5


@pytest.mark.extended
def test_with_mutating_policies_a_job_follows_its_volume_unasked(tmp_path_factory):
    with started(tmp_path_factory, untidy_jobs.nodes(), mutating_policies=True) as cluster:
        cluster.converge(ON_NODES)
        cluster.assert_converged(ON_NODES)
        replicas = service("Deployment", "early", "vision", "vision")
        replicas["spec"]["template"]["spec"] |= mount("home")
        replicas["spec"]["replicas"] = 0
        create(cluster.api, replicas)
        prepared(cluster)

        limiting = ["zonal volume", "regional volume", "runtime class"]
        refusals = compare_with_plain_kubernetes(cluster, 2, limiting * 3)
        assert len(refusals) >= 5
        assert [each for each in refusals.values() if "works only on some nodes" in (each or "")] == []
        both = untidy("both", "vision", "vision", "regional volume", "runtime class", "node affinity")
        assert outcome(cluster, both) == ["h100-2"]
        create(cluster.api, notebook("notebook"))
        assert node_of(cluster, "notebook") == "h100-3"
        cluster.patch("Deployment", "early", {"spec": {"replicas": 1}}, "vision")
        [replica] = wait_for("its pod", lambda: cluster.list("Pod", "vision", labelSelector="app=early"))
        assert node_of(cluster, replica["metadata"]["name"]) == "h100-3"


@pytest.mark.extended
def test_the_plan_names_the_work_that_pinning_would_harm(tmp_path_factory):
    with started(tmp_path_factory, untidy_jobs.nodes()) as cluster:
        cluster.converge(BY_QUOTA)
        prepared(cluster)
        for name, constraint in {"apart": "one a node", "homely": "zonal volume", "fine": "node selector"}.items():
            cluster.wait_running(cluster.submit(untidy(name, "vision", "vision", constraint, pods=2)))
        create(cluster.api, cron_job(untidy("nightly", "vision", "vision", "host port")))

        lines = cluster.refusal(ON_NODES).splitlines()[1:]
        assert [line.partition("next pods of ")[2].partition(" to nodes")[0] for line in lines] == [
            "CronJob vision/nightly",
            "Job vision/apart",
            "Job vision/homely",
        ]
        assert f"Select `{fleet.ZONE}: zone-c`" in lines[2]
        assert cluster.converge({**ON_NODES, "gpufleet_allow": ["drain"]}).changes


def tokens(obj):
    return pod_set_of(obj["spec"], {}, {}).tokens


def report_status(cluster):
    """Do what every kubelet does within five minutes."""
    for name in ZONES:
        cluster.api.patch(f"/api/v1/nodes/{name}/status", {})


@pytest.mark.extended
def test_with_mutating_policies_small_pods_keep_apart_unasked(tmp_path_factory):
    with started(tmp_path_factory, untidy_jobs.nodes(), mutating_policies=True) as cluster:
        cluster.converge(ON_NODES)
        apart = cluster.submit(untidy("apart", "vision", "vision", "one a node", pods=3))
        why(cluster, apart, "topology", "when their kubelets next report")
        report_status(cluster)
        assert cluster.wait_running(apart) == sorted(ZONES)
        cluster.assert_converged(ON_NODES)

        first = cluster.submit(untidy("first", "vision", "vision", "host port", pods=2))
        assert len(set(cluster.wait_running(first))) == 2
        second = cluster.submit(untidy("second", "speech", "speech", "host network", "no requests", pods=2))
        why(cluster, second, "topology", "room for 1 now, and for 3 when empty")
        finish(cluster, first)
        assert len(set(cluster.wait_running(second))) == 2
        assert "DoNotSchedule" in refusal(cluster.api, untidy("a", "vision", "vision", "spread over nodes"))
        assert "anti-affinity" in refusal(cluster.api, untidy("a", "vision", "vision", "one a zone"))
        avoiding = untidy("a", "vision", "vision")
        avoiding["spec"]["template"]["spec"] |= CONSTRAINTS["one a node"]("database", {})
        assert "anti-affinity" in refusal(cluster.api, avoiding)
        [term] = avoiding["spec"]["template"]["spec"]["affinity"]["podAntiAffinity"][untidy_jobs.REQUIRED]
        term["labelSelector"] = {"matchExpressions": [{"key": "job-name", "operator": "In", "values": ["a"]}]}
        sizes = [untidy("a", "vision", "vision", "host port", gpus=gpus) for gpus in (5, 8)]
        assert [bool(tokens(stored(cluster.api, each))) for each in (avoiding, *sizes)] == [True, True, False]

        replicas = service("Deployment", "ha", "speech", "speech")
        replicas["spec"]["replicas"] = 0
        create(cluster.api, replicas)
        template = {"spec": CONSTRAINTS["one a node"]("ha", {})}
        cluster.patch("Deployment", "ha", {"spec": {"replicas": 3, "template": template}}, "speech")

        def nodes():
            pods = cluster.list("Pod", "speech", labelSelector="app=ha")
            return {each["spec"]["nodeName"] for each in pods if each["status"]["phase"] == "Running"}

        wait_for("a replica on each node", lambda: nodes() == set(ZONES), 30)
        assert not tokens(
            cluster.patch("Deployment", "ha", {"spec": {"template": {"spec": {"affinity": None}}}}, "speech")
        )
