"""The balance sheet, without a cluster."""

from collections import Counter
from random import Random

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._insight.report.inquiry import fleet_report
from ansible_collections.gpufleet.kueue.plugins.module_utils._insight.report.sheet import TEAM_FIGURES
from ansible_collections.gpufleet.kueue.plugins.module_utils._insight.report.text import sheet_lines
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.objects import new_object
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.scheduling.queues import Queues

from tests.support.busy import flavor, gpu_node, live, many_teams, pod, quota_spec, sheet, team, workload
from tools.driver.jobs import GPU, pod_spec


def line(report, pool, resource=GPU):
    return next(row for row in report["pools"] if (row["pool"], row["resource"]) == (pool, resource))


def queues_of(objects):
    read = live(objects)
    return Queues(read.cluster.objects, read.kueue, read.unfinished)


@pytest.mark.parametrize("seed", range(100))
def test_the_sheet_balances(seed):
    random, objects, expected = Random(seed), [*map(flavor, "abc"), flavor("wide", {})], Counter()
    for number in range(random.randint(0, 10)):
        healthy, ready, cordoned = random.choice([8, 8, 5, 0]), random.random() > 0.2, random.random() < 0.2
        state = {"allocatable": {GPU: healthy}, "ready": ready, "unschedulable": cordoned}
        objects.append(gpu_node(f"n{number}", random.choice("abc"), **state))
        objects.append(pod(random.choice(["run0", "stray"]), "t0", f"n{number}", random.randint(0, 8)))
        expected.update(installed=8, unavailable=8 - (healthy if ready and not cordoned else 0))
    for name in (f"t{number}" for number in range(random.randint(0, 5))):
        flavors = random.sample(["a", "b", "c", "wide", "missing"], random.randint(1, 3))
        quotas = {each: random.randint(0, 20) for each in flavors}
        objects += team(name, quotas, random.choice(["all", None]))
        expected["promised"] += sum(quotas.values())
        for number in range(random.randint(0, 6)):
            gpus, pods, admitted = random.randint(1, 8), random.randint(1, 3), random.choice([None, *flavors])
            objects.append(workload(f"run{number}", name, gpus, admitted, pods))
            expected["in_use" if admitted else "waiting"] += gpus * pods
    report = sheet(objects, {"gpufleet_pools": [{"name": "a", "reserve": {GPU: 1, "cpu": 2}}]})

    parts = [part for each in report["teams"] for part in each["pools"]]
    for row in report["pools"]:
        given = row["installed"] - row["unavailable"] - row["overhead"]
        assert (
            given == row["promised"] + row["spare"] == row["in_use"] - row["draining"] + row["unqueued"] + row["free"]
        )
        assert all(value >= 0 for key, value in row.items() if isinstance(value, int) and key not in ("spare", "free"))
        mine = [part for part in parts if (part["pool"], part["resource"]) == (row["pool"], row["resource"])]
        assert not row["main"] or all(row[name] == sum(part[name] for part in mine) for name in TEAM_FIGURES)
    assert all(part["promised"] + part["borrowed"] == part["in_use"] + part["unused"] for part in parts)
    assert {name: sum(r[name] for r in report["pools"] if r["resource"] == GPU) for name in expected} == expected


def test_overhead_a_cordon_and_pods_outside_queues():
    daemon = new_object("DaemonSet", "agent", "system", spec={"template": {"spec": pod_spec({"cpu": "500m"})}})
    objects = [
        gpu_node("up", "a"),
        gpu_node("off", "a", unschedulable=True),
        daemon,
        flavor("a"),
        *team("t", {"a": 16}),
    ]
    objects += [workload("run", "t", 8, "a"), pod("run", "t", "off", 8), pod("stray", "t", "up", 3)]
    report = sheet(objects, {"gpufleet_pools": [{"name": "a", "selector": "x=y", "reserve": {"cpu": 2}}]})
    assert [line(report, "a")[name] for name in ("unavailable", "spare", "draining", "unqueued", "free")] == [
        8,
        -8,
        8,
        3,
        5,
    ]
    assert line(report, "a", "cpu")["overhead"] == 2500
    assert f"a: quotas promise 8 {GPU} more than it can give now." in report["notes"]


def test_a_flavor_that_spans_pools_in_the_old_api():
    queue, local_queue = team("t", {"any": 12})
    queue["apiVersion"], queue["spec"]["cohort"] = "kueue.x-k8s.io/v1beta1", queue["spec"].pop("cohortName")
    objects = [gpu_node("x", "a"), gpu_node("y", "b"), flavor("any", {}), queue, local_queue, *team("u", {"any": 2})]
    assert line(sheet(objects), "a + b")["spare"] == 2
    assert queues_of(objects).free("t")["any", GPU] == 14


def test_finished_pods_give_their_quota_back():
    done = {"reclaimablePods": [{"name": "main", "count": 3}]}
    assert line(sheet([flavor("a"), *team("t", {"a": 8}), workload("w", "t", 2, "a", 4, done)]), "a")["in_use"] == 2


@pytest.mark.parametrize("seed", range(50))
def test_what_is_free_can_be_taken_and_leaves_nothing(seed):
    random, key = Random(seed), ("a", GPU)

    def limits():
        return {name: random.randint(0, 4) for name in ("borrowingLimit", "lendingLimit") if random.random() < 0.5}

    objects = [new_object("Cohort", c, spec={"parentName": "top", **quota_spec({"a": 4}, **limits())}) for c in "xy"]
    objects += [obj for name in "pqrs" for obj in team(name, {"a": 4}, random.choice("xy"), **limits())]
    idle = queues_of(objects)
    assert all(idle.free(name) == idle.maxima(name) for name in "pqrs")
    for name in "pqrs":
        objects.append(workload("w", name, queues_of(objects).free(name)[key], "a"))
    full = queues_of(objects)
    assert all(full.free(name)[key] == 0 for name in "pqrs")
    assert sum(full.ledger.used[name][key] for name in "pqrs") <= 24


def test_a_large_fleet_prints_briefly():
    lines = sheet_lines(sheet(many_teams(200, 600, Random(1))), 25)
    assert len(lines) < 45
    assert "... and 375 more" in lines


def test_bad_answers_come_in_one_message_before_any_request():
    with pytest.raises(Failure, match=r"(?s)gpufleet_report_rows: must be a number.*gpufleet_report_dir: must be text"):
        fleet_report({"rows": "many", "dir": ["a"]}, pytest.fail, Problems())
