"""The plans of a manager and its workers, on clusters in memory."""

from types import SimpleNamespace

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure
from ansible_collections.gpufleet.kueue.plugins.module_utils._multikueue.workers import object_name
from ansible_collections.gpufleet.kueue.plugins.module_utils._run.pipeline import plan_removal

from tests.support.memory_cluster import MemoryCluster, made, sample
from tests.support.multikueue import HUB
from tests.support.plan_text import assert_golden, plan_text
from tools.sandbox import fleet

SHARED = sample("multikueue")


@pytest.fixture
def hub(tmp_path):
    return MemoryCluster(tmp_path, "multikueue")


@pytest.fixture
def east(tmp_path):
    return MemoryCluster(tmp_path, "multikueue")


def as_worker(managers=HUB, **own):
    return {**SHARED, **own, "_membership": {"manager": "hub", "variables": managers}}


def as_manager(managers=HUB, **offers):
    return {**SHARED, **managers, "_membership": {"offers": offers, "connections": {host: {} for host in offers}}}


def offers_of(cluster, managers=HUB):
    """East has one node, and west two."""
    east = cluster.plan(as_worker(managers))[0].offer
    cluster.api.add([fleet.h100("h100-2")])
    return {"east": east, "west": cluster.plan(as_worker(managers))[0].offer}


def test_the_plans_of_the_sample(hub, east):
    assert_golden("multikueue-worker", plan_text(*east.plan(as_worker())))
    assert_golden("multikueue-manager", plan_text(*hub.plan(as_manager(**offers_of(east)))))


def test_a_worker_gets_every_queue_name_and_keeps_its_own_teams(east):
    vision = {"name": "vision", "namespaces": ["a", "b"], "per_user": True, "members": {"users": ["ada"]}}
    managers = {
        "gpufleet_teams": [{**vision, "queues": [{"name": "serving"}]}, "speech"],
        "gpufleet_priority_classes": [{"name": "urgent", "value": 9, "teams": ["vision"]}],
    }
    east.converge(as_worker(managers, gpufleet_teams=[{"name": "speech", "quota": {"h100": 2}}, "local"]))
    queues = {"{namespace}/{name}".format(**each["metadata"]) for each in east.api.of("LocalQueue")}
    of_vision = {f"{namespace}/{name}" for namespace in "ab" for name in ("vision", "serving", "user.ada")}
    assert queues == {*of_vision, "speech/speech", "local/local"}
    assert east.api.find("WorkloadPriorityClass", "urgent")
    assert east.api.of("RoleBinding") == []


def test_a_workers_own_cap_is_in_the_managers_limits(hub, east):
    capped = [{"name": "vision", "quota": {"h100": 2}, "borrow": False}, "speech"]
    managers = {**HUB, "gpufleet_workers": ["east"]}
    hub.converge(as_manager(managers, east=east.plan(as_worker(gpufleet_teams=capped))[0].offer))
    record = hub.api.find("Namespace", "vision")["metadata"]["annotations"]["limits.gpufleet/vision"].split("|")
    name, most, *_ = record[-1].split(" ")
    assert (name, dict(zip(record[1].split(","), most.split(","), strict=True))["nvidia.com/gpu"]) == ("h100@east", "2")


def test_a_worker_that_is_missing_keeps_its_quota_but_must_have_been_seen_once(hub, east):
    offers = offers_of(east)
    with pytest.raises(Failure, match="nothing is known of west yet"):
        hub.plan(as_manager(east=offers["east"]))
    hub.converge(as_manager(**offers))
    assert [change for steps in hub.plan(as_manager())[1].values() for change in steps.changes] == []


def test_an_uninstall_leaves_nothing_of_the_workers(hub, east):
    hub.converge(as_manager(**offers_of(east)))
    hub.run(plan_removal({**hub.base, **SHARED, **HUB}, lambda: hub.api, Problems())[1].ordered)
    assert [
        kind for kind in ("MultiKueueCluster", "MultiKueueConfig", "AdmissionCheck", "ConfigMap") if hub.api.of(kind)
    ] == []


def test_a_cluster_with_jobs_does_not_become_a_manager(hub, east):
    hub.converge({**SHARED, "gpufleet_teams": HUB["gpufleet_teams"]})
    hub.run_job("train", "vision", "vision", "h100")
    with pytest.raises(Failure, match="changes where jobs run, which cannot change for 1 job"):
        hub.plan(as_manager(**offers_of(east)))


@pytest.mark.parametrize(
    ("own", "connection", "message"),
    [
        ({}, {"verify_ssl": False}, "skips TLS verification, which Kueue refuses"),
        ({}, {"host": "http://127.0.0.1:8001"}, "gpufleet_worker_server: is needed"),
        ({"gpufleet_worker_server": "east:6443"}, {}, "gpufleet_worker_server: must be an address"),
        ({"gpufleet_teams": [{"name": "other", "namespaces": ["vision"]}]}, {}, "of hub: has the namespace 'vision'"),
    ],
)
def test_what_cannot_work_is_refused_in_the_workers_plan(east, own, connection, message):
    east.api.configuration = SimpleNamespace(**{**vars(east.api.configuration), **connection})
    with pytest.raises(Failure, match=message):
        east.plan(as_worker(**own))


def test_a_slip_in_the_managers_teams_stops_its_workers(east):
    with pytest.raises(Failure, match=r"gpufleet_teams\[0\].name of hub"):
        east.plan(as_worker({"gpufleet_teams": [{"name": "Not Valid"}]}))


def test_an_integration_that_a_worker_lacks_is_refused(hub, east):
    listed = {"gpufleet_kueue_config": {"integrations": {"frameworks": ["batch/job", "ray.io/rayjob"]}}}
    with pytest.raises(Failure, match=r"would not connect to east, which does not queue ray\.io/rayjob"):
        hub.plan({**as_manager(**offers_of(east)), **listed})


def test_hosts_of_any_name_get_different_objects():
    names = [object_name(host) for host in ("east", "East", "arn:aws:eks:eu-west-1:1:cluster/east", "東", "a" * 80)]
    assert names[0] == "east"
    assert len({name for name in names if name[0].isalnum() and len(name) < 64}) == 5


def test_a_worker_that_leaves_is_guarded_without_pruning_too(hub, east):
    offers = offers_of(east)
    hub.converge(as_manager(**offers))
    hub.run_job("train", "vision", "vision", "h100")
    hub.api.find("Workload", "train")["status"]["clusterName"] = "west"
    with pytest.raises(Failure, match="drops west, where these run"):
        hub.plan(as_manager({**HUB, "gpufleet_workers": ["east"], "gpufleet_prune": False}, east=offers["east"]))


@pytest.mark.parametrize(
    ("variables", "lost"), [(as_worker(), "local"), (as_worker({}, gpufleet_teams=["local"]), "speech")]
)
def test_teams_that_were_not_loaded_on_either_side_stop_a_worker(east, variables, lost):
    east.converge(as_worker(gpufleet_teams=["local"]))
    with pytest.raises(Failure, match=f"is empty, but an earlier run made the queues {lost}"):
        east.plan(variables)


def test_one_cluster_is_not_two_workers(hub, east):
    east.api.add([made("v1", "Namespace", "kube-system")])
    with pytest.raises(Failure, match="west and east are one cluster"):
        hub.plan(as_manager(**offers_of(east)))


def test_a_service_that_a_workers_own_teams_could_evict_is_named(east):
    managers = {"gpufleet_teams": [{"name": "prod", "preemptible": False, "quota": {"h100": 2}}]}
    assert "prod is not preemptible on hub" in " ".join(east.plan(as_worker(managers, gpufleet_teams=["local"]))[2])


def test_an_empty_list_from_a_survey_makes_no_manager(east):
    assert list(east.plan({**SHARED, "gpufleet_workers": "[]"})[0].fleet.pools) == ["h100"]
