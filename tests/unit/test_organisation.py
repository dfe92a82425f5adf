"""Departments, further queues and reservations: seeded properties, exact figures and errors."""

import copy
import random
from collections import Counter

import pytest
import yaml
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.organisation import Organisation
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.objects import Ref
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.quota_tree import QuotaTree

from tests.support.contention import POOLS, h100_nodes
from tests.support.manual import recipe
from tests.support.memory_cluster import MemoryCluster, sample
from tests.support.planning import Planned
from tools.driver.jobs import GPU

WEEK = {"from": "2027-01-10T09:00Z", "until": "2027-01-17T09:00Z"}
DURING = "2027-01-12T00:00Z"
EXTERNAL = {"gpufleet_schedule": "external"}


def plan(nodes=2, **variables):
    return Planned({"gpufleet_pools": POOLS, **{f"gpufleet_{k}": v for k, v in variables.items()}}, h100_nodes(nodes))


def of_recipe(heading, **more):
    return plan(**{key.removeprefix("gpufleet_"): value for key, value in recipe(heading).items()}, **more)


def gpus(planned):
    return {name: grant.nominal[GPU] for name, grant in planned.plan.divisions["h100"].grants.items()}


def random_organisation(rng):
    """Percentages never exceed their level, whatever the pool."""
    departments, teams, left = [], [], Counter()

    def owed(parent):
        given = {"share": rng.choice([0, 1, 2, 2.5])} if rng.random() < 0.5 else {}
        if rng.random() < 0.5:
            percent = rng.randint(0, (100 - left[parent]) // 2)
            left[parent] += percent
            given["quota"] = {"h100": f"{percent}%"}
        caps = {
            key: rng.choice([False, {"h100": rng.randint(0, 9)}]) for key in ("borrow", "lend") if rng.random() < 0.2
        }
        return {"department": parent, **given, **caps}

    for number in range(rng.randint(0, 6)):
        departments.append({"name": f"d{number}", **owed(rng.choice([None, *(d["name"] for d in departments)]))})
    for number in range(rng.randint(1, 14)):
        team = {"name": f"t{number}", **owed(rng.choice([None, *(d["name"] for d in departments)]))}
        team["queues"] = [
            {"name": f"q{n}", "quota": {"h100": f"{rng.randint(0, 33)}%"}, "preemptible": rng.random() < 0.7}
            for n in range(rng.choice([0, 0, 1, 3]))
        ]
        teams.append(team)
    return departments, teams


def shuffled(rng, entries):
    entries = rng.sample(copy.deepcopy(entries), len(entries))
    for entry in entries:
        rng.shuffle(entry.get("queues", []))
    return entries


@pytest.mark.parametrize("seed", range(100))
def test_no_gpu_is_lost_or_counted_twice_at_any_level_in_any_order(seed):
    rng = random.Random(seed)
    (departments, teams), nodes = random_organisation(rng), rng.randint(4, 12)
    least = {team["name"]: rng.randint(1, 2 * nodes) for team in rng.sample(teams, min(len(teams), seed % 3))}
    reservations = [{"name": f"r-{name}", "team": name, "quota": {"h100": n}, **WEEK} for name, n in least.items()]
    lists = {"departments": departments, "teams": teams, "reservations": reservations}
    planned, usual = (plan(nodes, **lists, now=now) for now in (DURING, "2027-02-01T00:00Z"))
    assert planned.errors_of_arithmetic == []

    tree, whole = QuotaTree.from_objects(planned.objects), planned.plan.fleet.pools["h100"].capacity
    organisation, grants = Organisation(planned.plan.context.settings), planned.plan.divisions["h100"].grants
    for resource in (GPU, "cpu", "memory"):
        below = Counter()
        for node in (*tree.cohorts.values(), *tree.queues.values()):
            own = node.nominal["h100", resource]
            assert own >= 0
            below.update(dict.fromkeys({node.name, *tree.lineage(node.parent)}, own))
        # What Kueue adds up below each cohort is what the plan says that it is owed.
        assert below == Counter({"gpufleet": whole[resource], **{k: g.nominal[resource] for k, g in grants.items()}})
        for key, children in organisation.children.items():
            assert sum(grants[child.key].nominal[resource] for child in children) <= below[key or "gpufleet"]

    during, otherwise = gpus(planned), gpus(usual)
    for team in teams:
        name = team["name"]
        assert during[name] >= least.get(name, 0)
        assert during[name] <= max(otherwise[name], least.get(name, 0))
        for queue in (queue for queue in team["queues"] if not queue["preemptible"]):
            key = f"{name}.{queue['name']}"
            assert during[key] == otherwise[key] == tree.maxima(key)["h100", GPU]

    again = plan(nodes, **{name: shuffled(rng, entries) for name, entries in lists.items()}, now=DURING)
    assert sorted(again.objects, key=Ref.of) == sorted(planned.objects, key=Ref.of)


def test_a_cohort_holds_only_what_its_department_does_not_pass_on():
    planned = of_recipe("Departments")
    assert gpus(planned) == {"research": 12, "language": 6, "speech": 6, "vision": 4, "product": 4, "search": 4}
    tree = QuotaTree.from_objects(planned.objects)
    assert {name: n for name, node in tree.cohorts.items() if (n := node.nominal["h100", GPU])} == {"research": 2}
    assert "\n    speech " in "\n".join(planned.summary())


def test_a_queue_that_is_not_preemptible_can_borrow_nothing_at_all():
    planned = of_recipe("Services that nothing evicts")
    nominal, borrowing = (planned.quotas("search.serving", "h100", f) for f in ("nominalQuota", "borrowingLimit"))
    assert borrowing == dict.fromkeys(nominal, "0")
    assert (nominal[GPU], nominal["rdma/shared_mlx5"]) == ("4", "126")
    assert planned.quotas("search.serving", "h100", "lendingLimit") == {"rdma/shared_mlx5": "32"}
    policies = [
        planned.spec("ClusterQueue", name)["preemption"]["withinClusterQueue"] for name in ("search", "search.serving")
    ]
    assert policies == ["LowerPriority", "Never"]


@pytest.mark.parametrize("owed", [{"quota": {"h100": 8}}, {"quota": {"h100": "50%"}}, {"share": 1}])
def test_quota_that_is_not_preemptible_shrinks_last(owed):
    serving = {"name": "serving", "quota": {"h100": 6}, "preemptible": False}
    teams = [{"name": "search", **owed, "queues": [serving]}, {"name": "vision", "quota": {"h100": 8}}]
    assert gpus(plan(1, teams=teams, when_short="scale")) == {"search": 6, "search.serving": 6, "vision": 2}


@pytest.mark.parametrize(
    ("now", "vision", "closed", "boundary"),
    [
        ("2027-01-10 09:59:59+01:00", 4, [], "2027-01-10T09:00Z, when deadline begins"),
        ("2027-01-10T09:00Z", 10, [], "2027-01-17T09:00Z, when deadline ends"),
        ("2027-01-17T09:00Z", 4, [], "2027-01-31T06:00Z, when queues close for firmware"),
        ("2027-01-31T06:00Z", 4, ["speech", "vision"], "2027-02-01T04:00Z, when queues close for firmware"),
        ("2027-02-01T06:00Z", 4, ["search", "speech", "vision"], "2027-02-01T12:00Z, when firmware ends"),
        ("2027-02-01T12:00Z", 4, [], "Every reservation is over"),
    ],
)
def test_reservations_by_the_date(now, vision, closed, boundary):
    planned = of_recipe("Reservations and maintenance", now=now)
    assert gpus(planned)["vision"] == vision
    assert planned.quotas("vision", "h100")["cpu"] == str(24 * vision)
    most_pods = {team: planned.quotas(team, "h100", "borrowingLimit").get("pods") for team in sorted(gpus(planned))}
    assert [team for team, limit in most_pods.items() if limit == "0"] == closed
    assert boundary in "\n".join(planned.summary())


def test_times_that_yaml_reads_as_dates_mean_the_same():
    times = yaml.safe_load("{from: 2027-01-10 10:00:00+01:00, until: 2027-01-17T09:00:00Z}")
    reservation = {"name": "r", "team": "a", "quota": {"h100": 12}}
    assert gpus(plan(teams=["a", "b"], reservations=[reservation | times], now="2027-01-10T09:00Z"))["a"] == 12


def department(name, parent=None, **more):
    return {"name": name, "department": parent, **more}


def team(**more):
    return [{"name": "a", **more}]


def reserved(*entries):
    return {
        "teams": ["a", "b"],
        "now": "2027-01-01T00:00Z",
        "reservations": [{"name": f"r{n}", **WEEK, **e} for n, e in enumerate(entries)],
    }


@pytest.mark.parametrize(
    ("variables", "error"),
    [
        (
            {"departments": [department("x", "y"), department("y", "x")], "teams": team(department="x")},
            "[0].department: makes 'x' its own ancestor: x > y > x",
        ),
        (
            {"departments": ["research"], "teams": team(department="reserch")},
            "teams[0].department: unknown department 'reserch'. Did you mean 'research'?",
        ),
        (
            {"departments": ["a"], "teams": team()},
            "teams[0].name: duplicate: 'a' is also the name of gpufleet_departments[0]",
        ),
        ({"departments": ["gpufleet"], "teams": team()}, "departments[0].name: needs a cohort 'gpufleet'"),
        (
            {"departments": [department(f"d{n}", f"d{n - 1}" if n else None) for n in range(9)], "teams": team()},
            "[8].department: has more than 8 levels",
        ),
        (
            {"departments": [department("x", quota={"h100": 4})], "teams": team(department="x", quota={"h100": 5})},
            "5 nvidia.com/gpu are promised in pool h100, where x (gpufleet_departments[0]) has 4",
        ),
        (
            {"departments": [department("x", borrow={"h200": 4})], "teams": team()},
            "departments[0].borrow.h200: unknown pool",
        ),
        (
            {"departments": [department("x", borrow_weight=2)], "teams": team(), "fair_sharing": False},
            "departments[0].borrow_weight: has no effect with",
        ),
        (
            {"teams": team(quota={"h100": 4}, queues=[{"name": "q", "quota": {"h100": 5}}])},
            "queues[0].quota.h100: 5 nvidia.com/gpu are promised",
        ),
        ({"teams": team(queues=["default"])}, "queues[0].name: 'default' is reserved"),
        ({"teams": team(queues=["q", "q"])}, "queues[1].name: 'q' is also the name of"),
        ({"teams": team(queues=[{"name": "q", "preemptible": False}])}, "queues[0].quota: is required"),
        ({"teams": team(preemptible=False, borrow=True)}, "teams[0].borrow: cannot go with `preemptible: false`"),
        (
            {"teams": team(max_runtime="1h", default_runtime="2h")},
            "teams[0].default_runtime: is longer than max_runtime",
        ),
        ({"teams": team(max_runtime=3600)}, "teams[0].max_runtime: 3600 is not a duration"),
        ({"teams": team(per_user=True)}, "teams[0].per_user: needs the users' names"),
        ({"teams": team(per_user=True, members={"users": ["Ada", "ada"]})}, "would both get the queue user.ada"),
        ({"teams": team(spec={"resourceGroups": []})}, "spec.resourceGroups: cannot be given here"),
        ({"teams": team(spec={"cohort": "other"})}, "spec.cohortName: cannot be given here"),
        ({"teams": team(spec={"stopPolicy": "HoldAndDrain"})}, "spec.stopPolicy: would evict jobs without consent"),
        (
            {"teams": team(preemptible=False, spec={"preemption": {"withinClusterQueue": "LowerPriority"}})},
            "would evict work that is not preemptible",
        ),
        (
            {"teams": team(), "priority_classes": [{"name": "p", "value": 1, "teams": ["b"]}]},
            "[0].teams: unknown team or department 'b'",
        ),
        (
            {"teams": team(), "priority_classes": [{"name": n, "value": 1, "default": True} for n in "pq"]},
            "[1].default: 'p' is the default already",
        ),
        (
            reserved({"team": "a", "quota": {"h100": 9}}, {"team": "b", "quota": {"h100": 8}, "from": DURING}),
            "[1].quota.h100: cannot be kept at 2027-01-12T00:00Z",
        ),
        (reserved({"team": "c", "quota": {"h100": 1}}), "[0].team: unknown team 'c'"),
        ({**reserved({"team": "d", "quota": {"h100": 1}}), "departments": ["d"]}, "[0].team: unknown team 'd'"),
        ({"teams": ["a", *team(queues=["q"])]}, "teams[1].name: duplicate"),
        (reserved({"team": "a"}), "[0]: needs either `team` and `quota`, or `maintenance`"),
        (reserved({"maintenance": ["h200"]}), "[0].maintenance[0]: unknown pool"),
        (reserved({"maintenance": ["h100"], "from": "2027-01-10T09:00"}), "[0].from: '2027-01-10T09:00' has no zone"),
        (reserved({"maintenance": ["h100"], "from": "2027-02-30T09:00Z"}), "[0].from: '2027-02-30T09:00Z' is no time"),
        (reserved({"maintenance": ["h100"], "until": WEEK["from"]}), "[0].until: must be later"),
    ],
)
def test_an_error_names_its_place_and_cause(variables, error):
    assert error in plan(**variables).errors


def test_reservations_that_follow_each_other_can_both_be_kept():
    later = {"team": "b", "quota": {"h100": 16}, "from": WEEK["until"], "until": "2027-02-01T00:00Z"}
    assert plan(**reserved({"team": "a", "quota": {"h100": 16}}, later)).errors == ""


def after_reserving(quotas, more, **given):
    teams = [{"name": name, "quota": {"h100": quota}} for name, quota in quotas.items()]
    entry = {"name": "r", "team": "a", "quota": {"h100": quotas["a"] + more}, **WEEK, **given}
    planned = plan(-(-sum(quotas.values()) // 8), teams=teams, reservations=[entry], now=DURING)
    return planned.errors or gpus(planned)


def test_a_reserved_node_comes_whole_from_one_team_or_from_those_that_it_names():
    quotas = {"a": 24, "b": 48, "c": 16, "d": 8}
    assert after_reserving(quotas, 8) == {"a": 32, "b": 40, "c": 16, "d": 8}
    assert after_reserving(quotas, 8, taken_from=["c"]) == {"a": 32, "b": 48, "c": 8, "d": 8}
    assert "Nor does that of teams outside taken_from" in after_reserving(quotas, 16, taken_from=["d"])
    assert "taken_from: unknown team or department 'e'" in after_reserving(quotas, 8, taken_from=["e"])
    assert "which the reservation is for" in after_reserving(quotas, 8, taken_from=["a"])


@pytest.mark.parametrize("seed", range(40))
def test_a_reservation_splits_at_most_one_quota_of_whole_nodes(seed):
    rng = random.Random(seed)
    others = {f"t{n}": rng.choice([8, 8, 16, 48, rng.randint(1, 20)]) for n in range(rng.randint(1, 6))}
    quotas, more = {"a": -sum(others.values()) % 8, **others}, rng.randint(1, sum(others.values()))
    after = after_reserving(quotas, more)
    assert (after["a"], sum(after.values())) == (quotas["a"] + more, sum(quotas.values()))
    assert all(0 <= after[name] <= had for name, had in others.items())
    assert sum(had % 8 == 0 and after[name] % 8 > 0 for name, had in others.items()) <= (more % 8 > 0)


def test_a_reservation_is_no_consent_for_another_edit(tmp_path):
    cluster = MemoryCluster(tmp_path)
    teams = [{"name": name, "quota": {"h100": 8}} for name in "ab"]
    variables = {"gpufleet_pools": POOLS, "gpufleet_teams": teams, "gpufleet_protect_running": True}
    variables |= {**EXTERNAL, "gpufleet_reservations": [{"name": "r", "team": "a", "quota": {"h100": 12}, **WEEK}]}
    cluster.converge({**variables, "gpufleet_now": "2027-01-01T00:00Z"})
    for name, flavor, size in (("a", "h100", 8), ("b", "h100", 8), ("a", None, 4)):
        cluster.run_job(f"{name}-{size}", name, name, flavor, {GPU: size})
    variables["gpufleet_now"] = DURING
    assert "would evict 1 running job at once: Workload b/b-8" in " ".join(cluster.plan(variables)[2])
    teams[0]["quota"], teams[1]["quota"] = {"h100": 12}, {"h100": 4}
    with pytest.raises(Failure, match="gpufleet_protect_running: waiting jobs would evict"):
        cluster.plan(variables)


def running(tmp_path, variables, *jobs):
    """A converged cluster with jobs, each as its team, its GPUs, and whether it runs."""
    cluster = MemoryCluster(tmp_path)
    cluster.converge(variables := {"gpufleet_pools": POOLS, "gpufleet_protect_running": True, **variables})
    for name, size, runs in jobs:
        cluster.run_job(f"{name}-{size}", name, name, "h100" if runs else None, {GPU: size})
    return cluster, variables


HALVES = [{"name": name, "quota": {"h100": 8}} for name in "ab"]


def test_the_end_of_maintenance_needs_no_consent(tmp_path):
    window = [{"name": "r", "maintenance": ["h100"], **WEEK}]
    given = {"gpufleet_teams": HALVES, **EXTERNAL, "gpufleet_reservations": window, "gpufleet_now": DURING}
    cluster, variables = running(tmp_path, given, ("b", 16, True), ("a", 8, False))
    assert "As a reservation begins or ends" in " ".join(cluster.plan({**variables, "gpufleet_now": WEEK["until"]})[2])


@pytest.mark.parametrize("done", [1, 2])
def test_a_run_that_is_interrupted_at_a_boundary_keeps_its_consent(tmp_path, done):
    entries = [{"name": "r", "team": "a", "quota": {"h100": 12}, **WEEK}]
    given = {
        "gpufleet_teams": HALVES,
        **EXTERNAL,
        "gpufleet_reservations": entries,
        "gpufleet_now": "2027-01-01T00:00Z",
    }
    cluster, variables = running(tmp_path, given, ("a", 8, True), ("b", 8, True), ("a", 4, False))
    variables["gpufleet_now"] = DURING
    cluster.run(cluster.plan(variables)[1]["queues"].ordered[:done])
    cluster.converge(variables)
    assert cluster.plan(variables)[1]["queues"].changes == []


@pytest.mark.parametrize("lost", [["h100-2"], ["h100-1", "h100-2"]])
def test_missing_nodes_excuse_only_a_reservation_that_was_possible(tmp_path, lost):
    entries = [{"name": "r", "team": "a", "quota": {"h100": 10}, **WEEK}]
    given = {"gpufleet_teams": [{"name": "a", "preemptible": False}, "b"], **EXTERNAL, "gpufleet_reservations": entries}
    given |= {"gpufleet_now": "2027-01-01T00:00Z", "gpufleet_when_short": "scale", "gpufleet_allow": ["shrink"]}
    cluster, variables = running(tmp_path, given)
    for node in lost:
        cluster.api.remove("Node", node)
    assert "they get what there is" in " ".join(cluster.plan(variables)[2])
    entries[0]["quota"]["h100"] = 11
    with pytest.raises(Failure, match="cannot be kept"):
        cluster.plan(variables)


def test_a_new_name_does_not_lift_the_guard_of_work_that_is_not_preemptible(tmp_path):
    given = {"gpufleet_teams": team(quota={"h100": 8}, preemptible=False), "gpufleet_protect_running": False}
    cluster, variables = running(tmp_path, given, ("a", 8, True))
    renamed = {**given["gpufleet_teams"][0], "name": "z", "renamed_from": "a"}
    cluster.plan({**variables, "gpufleet_teams": [renamed]})
    with pytest.raises(Failure, match="ClusterQueue a: would exceed its quota"):
        cluster.plan({**variables, "gpufleet_teams": [{**renamed, "quota": {"h100": 4}}]})


def test_a_users_queue_stays_while_it_holds_work(tmp_path):
    cluster, variables = running(tmp_path, recipe("Users take turns"))
    cluster.run_job("train", "vision", "vision", "h100", queueName="user.ada")
    cluster.converge({**variables, "gpufleet_teams": ["vision"]})
    assert [queue["metadata"]["name"] for queue in cluster.api.of("LocalQueue")] == ["user.ada", "vision"]


def test_a_queue_that_is_dropped_without_pruning_keeps_the_limits_and_leaves_the_network_cards(tmp_path):
    queues = [{"name": "q", "quota": {"h100": 4}, "preemptible": False}]
    cluster, variables = running(tmp_path, {"gpufleet_teams": team(max_gpus=2, queues=queues)})
    variables |= {"gpufleet_teams": team(max_gpus=2), "gpufleet_prune": False}
    cluster.converge(variables)
    assert cluster.api.find("Namespace", "a")["metadata"]["annotations"]["gpufleet/max-gpus"] == "a=2,q=2"
    assert cluster.plan(variables)[0].divisions["h100"].grants["a"].nominal["rdma/shared_mlx5"] == 126


def test_an_interrupted_change_of_order_still_restarts_kueue(tmp_path):
    cluster, turns = MemoryCluster(tmp_path), recipe("Users take turns")
    cluster.converge({"gpufleet_teams": ["vision", {**turns["gpufleet_teams"][0], "name": "lab"}]})

    def steps():
        return cluster.plan(turns)[1]["queues"].ordered

    first = steps()
    cluster.run(first[: [type(step).__name__ for step in first].index("RestartKueue")])
    assert "RestartKueue" in [type(step).__name__ for step in steps()]
    cluster.converge(turns)
    assert steps() == []


@pytest.mark.parametrize(
    ("given", "error"),
    [
        ({"max_runtime": "1h"}, "max_runtime: would not hold in the pool h100: KAI has no time limits"),
        ({"max_gpus": 1}, "max_gpus: would not hold in the pool h100"),
        ({"preemptible": False}, "preemptible: would not hold in the pool h100"),
        ({"queues": [{"name": "q", "quota": {"h100": 1}}]}, r"queues\[0\].quota.h100: a team has only one queue"),
    ],
)
def test_what_kai_cannot_keep_is_refused_by_name(tmp_path, given, error):
    cluster, variables = MemoryCluster(tmp_path, "kai"), sample("kai")
    with pytest.raises(Failure, match=error):
        cluster.plan({**variables, "gpufleet_teams": team(**given)})
    if "queues" not in given:
        cluster.plan(
            {
                **variables,
                "gpufleet_teams": team(
                    **given, share=0, borrow={"h100": False} if "preemptible" not in given else None
                ),
            }
        )
