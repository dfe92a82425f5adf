"""The manual's recipes for an organisation, each with jobs that compete for two nodes of 8 GPUs."""

import time

import pytest
import yaml
from ansible_collections.gpufleet.kueue.plugins.module_utils._import.importing import import_inventory
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.objects import differences

from tests.support.admission import create, path, refusal, service
from tests.support.cluster import started
from tests.support.contention import POOLS, admitted_gpus, evictions, finish, flood, h100_nodes, settles_at, submit
from tests.support.insight import client_of, follow, report, why
from tests.support.manual import recipe
from tools.driver.jobs import GPU, PRIORITY_LABEL, TIME_LIMIT_LABEL, job
from tools.sandbox import wait_for

BEST = {"gpufleet_pools": POOLS, "gpufleet_placement": "nodes", "gpufleet_fair_sharing": True}


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    with started(tmp_path_factory, h100_nodes(2), mutating_policies=True) as cluster:
        cluster.base |= BEST
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    yield shared_cluster
    for deployment in shared_cluster.list("Deployment", "search"):
        shared_cluster.delete("Deployment", deployment["metadata"]["name"], "search")
    shared_cluster.clear_jobs()


def apply(cluster, variables):
    warnings = cluster.converge(variables).warnings
    cluster.assert_converged(variables)
    return " ".join(warnings)


def send(cluster, namespace, queue, count, gpus=2, prefix="job", api=None, **labels):
    made = (job(f"{prefix}-{n}", namespace, queue, {GPU: gpus}, labels=labels) for n in range(count))
    return [cluster.submit(each, api) for each in made]


def labels_given(cluster, made):
    return cluster.api.create(path(made, named=False), made, dry_run=True)["metadata"]["labels"]


@pytest.mark.parametrize("fair", [True, False], ids=["fair sharing", "first come"])
def test_a_departments_idle_gpus_go_to_its_own_teams_first(cluster, fair):
    apply(cluster, {**recipe("Departments"), "gpufleet_fair_sharing": fair})
    assert "can get at most 6" in refusal(cluster.api, job("big", "search", "search", {GPU: 7}))
    flood(cluster, "search", 3, 2)
    settles_at(cluster, {"search": 6}, 0)
    last = submit(cluster, "search", "last", 2)
    why(cluster, last, "quota", "its department product uses 6 with a quota of 4, and may borrow 2")
    flood(cluster, "vision", 7, 2)
    settles_at(cluster, {"search": 4, "vision": 12}, 0)
    flood(cluster, "speech", 3, 2)
    settles_at(cluster, {"search": 4, "vision": 6, "speech": 6}, 2)

    sheet = report(cluster)["report"]
    figures = {
        each["name"]: [each["pools"][0][name] for name in ("promised", "in_use", "borrowed")]
        for each in (*sheet["departments"], *sheet["teams"])
    }
    assert [figures[name] for name in ("research", "language", "vision")] == [[12, 12, 0], [6, 6, 0], [4, 6, 2]]
    assert next(row["spare"] for row in sheet["pools"] if row["resource"] == GPU) == 0


def test_a_department_lends_only_as_much_as_it_says(cluster):
    variables = recipe("Departments")
    variables["gpufleet_departments"][0]["lend"] = {"h100": 4}
    del variables["gpufleet_departments"][2]["borrow"]
    apply(cluster, variables)
    flood(cluster, "search", 6, 2)
    settles_at(cluster, {"search": 8}, 2)


def test_reshaping_the_tree_evicts_nothing_and_admits_no_more(cluster):
    quotas = {"vision": 4, "speech": 8, "search": 4}

    def tree(parents, **homes):
        def owed(department):
            below = [name for name, parent in parents.items() if parent == department]
            return sum(quotas[team] for team, home in homes.items() if home == department) + sum(map(owed, below))

        return {
            "gpufleet_departments": [
                {"name": name, "department": parent, "quota": {"h100": owed(name)}} for name, parent in parents.items()
            ],
            "gpufleet_teams": [
                {"name": team, "department": homes.get(team), "quota": {"h100": n}} for team, n in quotas.items()
            ],
        }

    apply(cluster, tree({}))
    for team, gpus in quotas.items():
        flood(cluster, team, gpus // 4, 4)
    settles_at(cluster, quotas, 0)
    for team in quotas:
        cluster.wait_pending(submit(cluster, team, "waits", 4))
    for shape in (
        tree({"a": None, "b": "a"}, vision="a", speech="b"),
        tree({"a": None, "b": "a"}, vision="b", speech="a", search="b"),
        tree({"a": "b", "b": None}, vision="b", speech="a"),
        tree({}),
    ):
        apply(cluster, shape)
    settles_at(cluster, quotas)
    assert (evictions(cluster), admitted_gpus(cluster)) == ({}, 16)


def test_an_import_gives_the_same_tree(cluster):
    apply(cluster, recipe("Departments"))
    imported = yaml.safe_load(import_inventory([], lambda: client_of(cluster), Problems())["content"])
    parents = {each["name"]: each.get("spec", {}).get("parentName") for each in imported["gpufleet_cohorts"]}
    assert parents == {"gpufleet": None, "research": "gpufleet", "language": "research", "product": "gpufleet"}
    plain = {"gpufleet_placement": None, "gpufleet_fair_sharing": None, "gpufleet_pools": None}
    planned = cluster.converge({**plain, **imported}, ["queues"], check=True).stages["queues"].changes
    of_tree = [change for change in planned if change.ref.kind in ("Cohort", "ClusterQueue")]
    assert [change.action for change in of_tree] == ["update"] * 6
    # The import leaves out the fields that hold Kueue's defaults.
    for change in of_tree:
        assert differences(change.after["spec"], change.before["spec"]) == []
        assert change.after["spec"].get("resourceGroups") == change.before["spec"].get("resourceGroups")


def test_a_further_queue_is_lent_to_its_team_first_and_comes_back(cluster):
    apply(cluster, recipe("Further queues"))
    flood(cluster, "vision", 8, 2)
    settles_at(cluster, {"vision": 16}, 0)
    flood(cluster, "search", 4, 2)
    settles_at(cluster, {"vision": 8, "search": 8}, 0)
    assert "gives one job at most 1" in refusal(cluster.api, job("big", "search", "notebooks", {GPU: 1}, 2))
    for each in send(cluster, "search", "notebooks", 2, gpus=1):
        cluster.wait_running(each)
    [third] = send(cluster, "search", "notebooks", 1, gpus=1, prefix="third")
    settles_at(cluster, {"vision": 8, "search": 8}, 2)
    assert not cluster.pods(third)


def test_a_service_survives_a_flood_of_urgent_jobs_and_rolls_out_as_told(cluster):
    variables = recipe("Services that nothing evicts")
    apply(cluster, variables)
    flood(cluster, "vision", 4, 4, prefix="earlier")
    settles_at(cluster, {"vision": 16}, 0)
    made = service("Deployment", "api", "search", "serving", gpus=2)
    made["spec"]["replicas"] = 2
    # More than its part of the network cards, which have no cap.
    made["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"]["rdma/shared_mlx5"] = "30"
    create(cluster.api, made)

    def serving(image="example.invalid/work"):
        pods = cluster.list("Pod", "search", labelSelector="app=api", fieldSelector="status.phase=Running")
        return len(pods) == 2 and {p["metadata"]["uid"] for p in pods if p["spec"]["containers"][0]["image"] == image}

    before = wait_for("the service to run", serving)
    for team in ("search", "vision"):
        send(cluster, team, team, 6, **{PRIORITY_LABEL: "urgent"})
    settles_at(cluster, {"search": 8, "vision": 8})
    assert serving() == before

    variables["gpufleet_teams"][0]["queues"][0]["quota"]["h100"] = 2
    assert "ClusterQueue search.serving: would exceed its quota" in cluster.refusal(variables)

    cluster.box.kubectl("-n", "search", "set", "image", "deployment/api", "main=example.invalid/new")
    [new] = wait_for(
        "a new pod",
        lambda: cluster.list("Pod", "search", labelSelector="app=api", fieldSelector="status.phase=Pending"),
    )
    follow(cluster, None, why(cluster, new, "rollout", "still runs 2 old pods"))
    wait_for("the rollout", lambda: len(serving("example.invalid/new") or ()) == 2, 90)


def test_an_urgent_job_evicts_one_that_got_the_default_class(cluster):
    apply(cluster, recipe("Who may use a priority"))
    wait_for("the default", lambda: PRIORITY_LABEL in labels_given(cluster, job("trial", "search", "search")))
    ordinary = [submit(cluster, team, "ordinary", 8) for team in ("search", "vision")]
    settles_at(cluster, {"search": 8, "vision": 8}, 0)
    assert [cluster.workload(each)["spec"]["priority"] for each in ordinary] == [100, 100]
    assert "kept for other teams" in refusal(
        cluster.api, job("x", "vision", "vision", labels={PRIORITY_LABEL: "urgent"})
    )
    cluster.wait_running(*send(cluster, "search", "search", 1, gpus=8, **{PRIORITY_LABEL: "urgent"}))
    assert [name.partition("/")[0] for name in evictions(cluster)] == ["search"]


def test_a_job_stops_at_its_time_limit_and_goes_on_as_told(cluster):
    apply(cluster, recipe("Time limits"))
    wait_for("the default", lambda: not refusal(cluster.api, job("trial", "vision", "vision")))
    [short] = send(cluster, "vision", "vision", 1, 8, "short", **{TIME_LIMIT_LABEL: "5"})
    cluster.wait_running(short)
    usual = submit(cluster, "vision", "usual", 8, pods=2)
    cluster.wait_running(usual)
    assert cluster.workload(usual)["spec"]["maximumExecutionTimeSeconds"] == 8 * 3600
    assert "delete it and submit it again" in why(cluster, short, "time_limit", "its limit of 5s")["advice"]
    finish(cluster, usual)
    cluster.box.kubectl("-n", "vision", "delete", "job", "short-0")
    assert cluster.wait_running(*send(cluster, "vision", "vision", 1, 8, "short", **{TIME_LIMIT_LABEL: "600"}))


def test_one_users_hundred_jobs_do_not_hold_up_a_colleagues(cluster):
    variables = recipe("Users take turns")
    # The queue exists before its users take turns, so Kueue has to restart.
    apply(cluster, {**variables, "gpufleet_teams": ["vision", {**variables["gpufleet_teams"][0], "name": "lab"}]})
    cluster.wait_running(earlier := submit(cluster, "vision", "earlier", 8))
    starts = cluster.box.kueue_starts()
    apply(cluster, variables)
    assert cluster.box.kueue_starts() == starts + 1
    assert "gpufleet/Recounted" in [each["type"] for each in cluster.workload(earlier)["status"]["conditions"]]

    ada, bo = cluster.api.as_user("ada", []), cluster.api.as_user("bo@example.com", [])
    *_, last = send(cluster, "vision", "user.ada", 100, 8, "ada", ada)
    settles_at(cluster, {"vision": 16}, 0)
    wait_for("Kueue to see them all", lambda: cluster.workload(last))
    cluster.wait_pending(last)
    # This one asks for far more memory, which must not count.
    colleague = cluster.submit(job("bo", "vision", "user.bo-example-com", {GPU: 8, "memory": "900Gi"}), bo)
    why(cluster, colleague, "quota", "take turns")
    # A job that Kueue is just looking at would get the GPUs, whoever's turn it is.
    cluster.wait_pending(colleague)
    time.sleep(3)
    finish(cluster, earlier)
    assert cluster.wait_running(colleague)
    assert evictions(cluster) == {}


def test_a_reservation_takes_its_gpus_without_further_consent_and_gives_them_back(cluster):
    variables = {**recipe("Reservations and maintenance"), "gpufleet_protect_running": True}
    apply(cluster, {**variables, "gpufleet_now": "2027-01-10T08:59Z"})
    for team in ("vision", "speech", "search"):
        send(cluster, team, team, 6, **{TIME_LIMIT_LABEL: "3600"})
    settles_at(cluster, {"vision": 4, "speech": 8, "search": 4}, 0)
    assert "As a reservation begins or ends" in apply(cluster, {**variables, "gpufleet_now": "2027-01-10T09:00Z"})
    settles_at(cluster, {"vision": 10, "speech": 6}, 0)
    apply(cluster, {**variables, "gpufleet_now": "2027-01-17T09:00Z"})
    settles_at(cluster, {"vision": 4, "speech": 8, "search": 4}, 0)


def test_maintenance_closes_each_queue_in_time_and_evicts_nothing(cluster):
    def at(now):
        return apply(cluster, {**recipe("Reservations and maintenance"), "gpufleet_now": now})

    at("2027-01-31T05:00Z")
    cluster.wait_running(submit(cluster, "speech", "earlier", 8))
    assert "evict" not in at("2027-01-31T06:00Z")
    why(cluster, submit(cluster, "vision", "long", 2), "maintenance", "closed for maintenance until 2027-02-01T12:00Z")
    send(cluster, "search", "search", 1, **{TIME_LIMIT_LABEL: "7200"})
    settles_at(cluster, {"speech": 8, "search": 2}, 0)
    at("2027-02-01T04:00Z")
    why(cluster, *send(cluster, "search", "search", 1, prefix="late", **{TIME_LIMIT_LABEL: "7200"}), "maintenance")
    settles_at(cluster, {"speech": 8, "search": 2}, 2)
    assert "evict" not in at("2027-02-01T12:00Z")
    settles_at(cluster, {"speech": 8, "search": 4, "vision": 2}, 0)
    assert evictions(cluster) == {}


def test_a_teams_spec_reaches_kueue_and_is_checked_against_the_crd(cluster):
    variables = recipe("Anything else: `spec`")
    apply(cluster, variables)
    cluster.wait_running(small := submit(cluster, "vision", "small", 8))
    cluster.wait_pending(older := submit(cluster, "vision", "older", 8, pods=2))
    # Kueue orders jobs by the second of their creation.
    time.sleep(1)
    cluster.wait_running(submit(cluster, "vision", "newer", 8))
    finish(cluster, small)
    assert cluster.wait_running(older)

    variables["gpufleet_teams"][0]["spec"] = {"queueingStrategy": "Strict", "preemtion": {}}
    message = cluster.refusal(variables)
    assert "gpufleet_teams[0].spec.queueingStrategy" in message
    assert "Did you mean 'preemption'?" in message
    variables["gpufleet_teams"][0]["spec"] = {"admissionChecksStrategy": {"admissionChecks": [{"name": "gone"}]}}
    assert "names the AdmissionCheck 'gone', which does not exist" in cluster.refusal(variables)
