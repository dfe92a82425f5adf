"""Edits of the inventory on a full cluster: none stops a running job without having said so."""

import re
import shlex
import time

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._engine.execute import run_steps
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.client import Client
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.connection import connect
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.install.restart_hold import WaitUntilQueuesLoaded

from tests.support.admission import create, path, service
from tests.support.cluster import started
from tests.support.contention import POOLS, admitted_gpus, evictions, finish, h100_nodes, settles_at, submit
from tools.driver.cluster import held_gpus
from tools.driver.jobs import GPU, QUEUE_LABEL, job
from tools.sandbox import fleet, wait_for
from tools.sandbox.api import ApiError

PRIORITY = "kueue.x-k8s.io/priority-class"
DRAIN = {"gpufleet_allow": ["drain"]}


def inventory(*teams, **variables):
    return {
        "gpufleet_pools": POOLS,
        "gpufleet_teams": list(teams),
        **{f"gpufleet_{k}": v for k, v in variables.items()},
    }


def team(name, gpus, **options):
    return {"name": name, "quota": {"h100": gpus}, **options}


EVEN = inventory(team("vision", 16), team("speech", 16))


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    with started(tmp_path_factory, [*h100_nodes(4), *fleet.cpu_only()]) as cluster:
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    shared_cluster.converge(EVEN)
    yield shared_cluster
    shared_cluster.clear_jobs()


def running(cluster, *arguments, **options):
    submitted = submit(cluster, *arguments, **options)
    cluster.wait_running(submitted)
    return submitted


def waiting(cluster, *arguments, **options):
    submitted = submit(cluster, *arguments, **options)
    cluster.wait_pending(submitted)
    return submitted


def said(cluster, variables, **options):
    return "\n".join(cluster.converge(variables, **options).warnings)


def test_moving_one_gpu_of_quota_names_the_job_that_it_would_cost(cluster):
    running(cluster, "vision", "large", 8, pods=2)
    running(cluster, "speech", "own", 8, pods=2)
    moved = inventory(team("vision", 15), team("speech", 17), protect_running=True)
    preview = said(cluster, moved, check=True)
    assert re.search(r"exposes 1 running job to eviction.*: Job vision/large\.", preview)
    assert "at once" not in preview

    small = waiting(cluster, "speech", "small", 1)
    assert "evict 1 running job at once: Job vision/large (for Job speech/small)" in cluster.refusal(moved)
    unprotected = {**moved, "gpufleet_protect_running": False}
    assert "at once: Job vision/large" in said(cluster, unprotected, check=True)
    assert any(change.startswith("evict Workload vision/") for change in cluster.converge({**moved, **DRAIN}).changes)
    cluster.wait_running(small)
    assert held_gpus(cluster) == {"speech": 17}


def test_raising_a_priority_names_the_job_that_it_would_cost(cluster):
    def with_value(value):
        classes = [{"name": "normal", "value": 100}, {"name": "tuning", "value": value}]
        teams = team("vision", 16, preempt_lower_priority=True, borrow=False), team("speech", 16)
        return inventory(*teams, priority_classes=classes)

    cluster.converge(with_value(50))
    cluster.wait_running(cluster.submit(job("large", "vision", "vision", {GPU: 8}, 2, labels={PRIORITY: "normal"})))
    tuning = cluster.submit(job("tuning", "vision", "vision", {GPU: 1}, labels={PRIORITY: "tuning"}))
    cluster.wait_pending(tuning)
    assert "Job vision/large" not in said(cluster, with_value(100))
    assert "at once: Job vision/large (for Job vision/tuning)" in cluster.refusal(with_value(101))
    cluster.converge({**with_value(101), **DRAIN})
    cluster.wait_running(tuning)


def test_raising_the_priority_of_jobs_that_run_and_wait_costs_none_of_them(cluster):
    def with_value(value):
        teams = team("vision", 16, preempt_lower_priority=True, borrow=False), team("speech", 16)
        return inventory(*teams, priority_classes=[{"name": "normal", "value": value}])

    cluster.converge(with_value(0))
    jobs = [
        cluster.submit(job(f"job-{number}", "vision", "vision", {GPU: 2}, labels={PRIORITY: "normal"}))
        for number in range(16)
    ]
    wait_for("half of them to run", lambda: sum(bool(cluster.flavor(each)) for each in jobs) == 8)
    for value in (10, 20, 30):
        cluster.converge(with_value(value))
        assert {each["spec"]["priority"] for each in cluster.list("Workload", "vision")} == {value}
    running(cluster, "speech", "later", 1)
    assert not evictions(cluster)


def test_losing_all_quota_under_running_work_is_named(cluster):
    running(cluster, "vision", "large", 8)
    assert "vision loses all its quota in h100, where it runs Job vision/large" in said(
        cluster, inventory(team("vision", 0), team("speech", 32))
    )


def test_quota_that_moves_is_never_there_twice(cluster):
    patient = {"reclaim": "never"}
    cluster.converge(inventory(team("vision", 8, **patient), team("speech", 16, **patient), team("idle", 8)))
    running(cluster, "vision", "borrows", 8, pods=2)
    running(cluster, "speech", "own", 8, pods=2)
    waiting(cluster, "speech", "more", 8)
    # Each write is given time to take effect, as on a cluster with many queues.
    edit = cluster.converge(inventory(team("vision", 8, **patient), team("speech", 24, **patient)), check=True)
    client = Client(connect({"kubeconfig": str(cluster.box.kubeconfig)}))
    for step in edit.stages["queues"].ordered:
        run_steps(client, [step], 60)
        time.sleep(1.5 if "clusterqueues/speech" in repr(step) else 0)
        assert admitted_gpus(cluster) == 32


def test_a_default_queue_names_the_services_that_it_would_freeze(cluster):
    services = [create(cluster.api, service(kind, "web", "vision", gpus=0)) for kind in ("Deployment", "StatefulSet")]

    def scale(replicas):
        for each in services:
            cluster.api.patch(f"{path(each)}/scale", {"spec": {"replicas": replicas}})
        ready = lambda: [cluster.api.get(path(each))["status"].get("readyReplicas", 0) for each in services]  # noqa: E731
        wait_for(f"{replicas} ready pods of each", lambda: ready() == [replicas] * 2)

    scale(1)
    defaulting = inventory(team("vision", 16, default_queue=True), team("speech", 16))
    refusal = cluster.refusal(defaulting)
    assert (
        "gpufleet_teams[0].default_queue: Kueue would refuse every edit of Deployment vision/web, StatefulSet"
        in refusal
    )

    cluster.converge({**defaulting, **DRAIN})
    with pytest.raises(ApiError, match="immutable"):
        cluster.api.patch(path(services[0]), {"metadata": {"annotations": {"note": "x"}}})
    scale(0)
    for each in services:
        cluster.api.patch(path(each), {"metadata": {"labels": {QUEUE_LABEL: "vision"}}})
    scale(1)
    for each in services:
        cluster.api.patch(path(each), {"metadata": {"annotations": {"note": "x"}}})
        cluster.api.delete(path(each))


def is_suspended(cluster, submitted):
    return cluster.api.get(path({"apiVersion": "batch/v1", "kind": "Job", **submitted}))["spec"]["suspend"]


def test_bringing_running_jobs_under_kueue_needs_drain(cluster):
    cluster.create("Namespace", "joining")
    labelled = cluster.submit(job("labelled", "joining", "vision"))
    plain = cluster.submit(job("plain", "joining", None))
    for each in (labelled, plain):
        cluster.wait_running(each)
    joined = inventory(team("vision", 16, namespaces=["vision", "joining"]), team("speech", 16))
    assert "1 job that it did not admit, and suspend them: Job joining/labelled." in cluster.refusal(joined)
    assert "suspend Job joining/labelled" in cluster.converge({**joined, **DRAIN}).changes

    everything = {**joined, "gpufleet_kueue_config": {"manageJobsWithoutQueueName": True}}
    assert "Job joining/plain" in cluster.refusal(everything)
    assert not is_suspended(cluster, plain)
    cluster.converge({**everything, **DRAIN})
    wait_for("Kueue to suspend it", lambda: is_suspended(cluster, plain))


@pytest.mark.parametrize("fair", [False, True])
def test_a_renamed_teams_jobs_finish_or_move_and_its_quota_counts_once(cluster, fair):
    cluster.converge(inventory(team("cv", 16, borrow=False), team("speech", 16), fair_sharing=fair))
    first, second = (running(cluster, "cv", name, 8) for name in ("first", "second"))
    queued = waiting(cluster, "cv", "queued", 8)
    assert "give it `renamed_from`" in cluster.refusal(inventory(team("sight", 16), team("speech", 16)))

    renamed = inventory(team("sight", 16, borrow=False, renamed_from="cv"), team("speech", 16), fair_sharing=fair)
    assert "exposes" not in said(cluster, renamed)
    cluster.assert_converged(renamed)
    new = waiting(cluster, "sight", "new", 8)
    settles_at(cluster, {"cv": 16}, 2)

    running(cluster, "speech", "own", 8, pods=2)
    finish(cluster, first)
    cluster.wait_running(queued)
    assert cluster.workload(queued)["status"]["admission"]["clusterQueue"] == "sight"
    finish(cluster, second)
    cluster.wait_running(new)
    waiting(cluster, "speech", "more", 1)

    wait_for("the old queue to be idle", lambda: not cluster.get("ClusterQueue", "cv")["status"]["reservingWorkloads"])
    cluster.converge(renamed)
    assert (cluster.names("ClusterQueue"), cluster.names("Cohort")) == (["sight", "speech"], ["gpufleet"])
    assert cluster.quota("sight", "h100", GPU) == "16"
    cluster.assert_converged(renamed)
    settles_at(cluster, {"cv": 8, "sight": 8, "speech": 16}, 2)
    assert (admitted_gpus(cluster), evictions(cluster)) == (32, {})


def test_jobs_of_a_namespace_that_moves_get_the_command_that_moves_them(cluster):
    cluster.converge(inventory(team("vision", 16, namespaces=["vision", "lab"]), team("speech", 16)))
    stranded = [cluster.submit(job(name, "lab", "vision", {GPU: 8}, 2)) for name in ("one", "two", "waits")]
    settles_at(cluster, {"lab": 32}, 0)
    moved = inventory(team("vision", 16), team("speech", 16, namespaces=["speech", "lab"]), allow=["drain"])
    (commands,) = re.findall(r"gone: Job lab/one, Job lab/two, Job lab/waits\. .*?(kubectl .*)", said(cluster, moved))
    for command in commands.split(" && "):
        cluster.box.kubectl(*shlex.split(command)[1:])
    settles_at(cluster, {"lab": 32}, 0)
    wait_for("all to move", lambda: {cluster.workload(each)["spec"]["queueName"] for each in stranded} == {"speech"})


def test_a_restart_of_kueue_admits_nothing_beyond_the_quota(tmp_path_factory):
    # Kueue loads the queues by name, so it meets the waiting owner long before the borrower.
    teams = [team("a-owner", 32, reclaim="never"), *(team(f"m{n}", 0) for n in range(40)), team("z-borrower", 0)]

    def restarting(number):
        return inventory(*teams, kueue_config={"clientConnection": {"qps": 500, "burst": 1000 + number}})

    with started(tmp_path_factory, h100_nodes(4)) as cluster:
        cluster.converge(restarting(0))
        borrowing = running(cluster, "z-borrower", "borrows", 8, pods=4)
        owed = [waiting(cluster, "a-owner", f"owed-{number}", 8) for number in range(4)]
        cluster.patch("ClusterQueue", "m0", {"spec": {"stopPolicy": "Hold"}})
        for number in (1, 2):
            cluster.converge(restarting(number))
            assert admitted_gpus(cluster) == 32

        def held():
            return [q["metadata"]["name"] for q in cluster.list("ClusterQueue") if q["spec"]["stopPolicy"] != "None"]

        steps = cluster.converge(restarting(9), check=True).stages["install"].ordered
        cut = next(index for index, step in enumerate(steps) if isinstance(step, WaitUntilQueuesLoaded))
        run_steps(Client(connect({"kubeconfig": str(cluster.box.kubeconfig)})), steps[: cut + 1], 120)
        assert len(held()) == len(teams)
        cluster.converge(restarting(9))
        assert (held(), len(cluster.names("ClusterQueue"))) == (["m0"], len(teams))
        cluster.assert_converged(restarting(9))
        finish(cluster, borrowing)
        for each in owed:
            cluster.wait_running(each)
