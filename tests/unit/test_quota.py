import math
import random
from fractions import Fraction

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.objects import Ref
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.quantity import amount
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.portions import in_turns, largest_remainder

from tests.support.planning import Planned
from tools.driver.jobs import GPU
from tools.sandbox import fleet

H100 = {"name": "h100", "selector": {"nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3"}}
SMALL, LARGE = "nvidia.com/mig-1g.10gb", "nvidia.com/mig-3g.40gb"


def plan(*teams, nodes=None, **variables):
    variables = {f"gpufleet_{name}": value for name, value in {"pools": [H100], **variables}.items()}
    return Planned({"gpufleet_teams": list(teams), **variables}, nodes or fleet.mixed())


def random_case(seed):
    rng = random.Random(seed)
    nodes, gpus = [], {}
    for pool in ("p0", "p1", "p2")[: rng.randint(1, 3)]:
        for number in range(rng.randint(1, 6)):
            cards = rng.choice([1, 4, 8])
            gpus[pool] = gpus.get(pool, 0) + cards
            resources = {GPU: cards, "rdma/hca": rng.randint(0, 2)}
            size = {"cpu": f"{rng.randint(4000, 190_000)}m", "memory": f"{rng.randint(2**24, 2**31)}Ki"}
            nodes.append(fleet.node(f"{pool}-{number}", {"kind": pool}, resources, **size))
    nodes += [fleet.node(f"cpu-{n}", cpu=f"{rng.randint(1000, 64_000)}m") for n in range(rng.randint(0, 3))]
    teams, left = [], dict(gpus)
    for number in range(rng.randint(1, 12)):
        team = {"name": f"t{rng.randrange(1000)}-{number}", "quota": {}}
        for pool in rng.sample(sorted(gpus), rng.randint(0, len(gpus))):
            if rng.random() < 0.5:
                team["quota"][pool] = rng.randint(0, left[pool])
                left[pool] -= team["quota"][pool]
            else:
                percent = rng.randint(0, 100 * left[pool] // gpus[pool])
                team["quota"][pool] = f"{percent}%"
                left[pool] -= math.ceil(gpus[pool] * percent / 100)
        if rng.random() < 0.4:
            team["share"] = rng.choice([0, 1, 2, 2.5, 7])
        teams.append(team)
    return teams, nodes, [{"name": pool, "selector": {"kind": pool}} for pool in gpus], gpus


@pytest.mark.parametrize("seed", range(100))
def test_quotas_add_up_exactly_whatever_the_order(seed):
    teams, nodes, pools, gpus = random_case(seed)
    planned = plan(*teams, nodes=nodes, pools=pools)
    assert planned.errors_of_arithmetic == []
    for name in {node["metadata"]["name"].partition("-")[0] for node in nodes}:
        members = [node["status"]["allocatable"] for node in nodes if node["metadata"]["name"].startswith(name)]
        holders = [planned.quotas(team, name) for team in [None, *(team["name"] for team in teams)]]
        for resource, step in ((GPU, 1), ("cpu", 1), ("rdma/hca", 1), ("memory", 2**20), ("ephemeral-storage", 2**20)):
            held = sum(amount(resource, node.get(resource, 0)) for node in members)
            assert sum(amount(resource, holder.get(resource, 0)) for holder in holders) == held // step * step
    for team in teams:
        for pool, quota in team["quota"].items():
            fixed = quota if isinstance(quota, int) else gpus[pool] * int(quota[:-1]) // 100
            got = int(planned.quotas(team["name"], pool)[GPU])
            assert got >= fixed if team.get("share") else got == fixed

    rng = random.Random(seed)
    shuffled = plan(*rng.sample(teams, len(teams)), nodes=rng.sample(nodes, len(nodes)), pools=pools)
    assert sorted(shuffled.objects, key=Ref.of) == sorted(planned.objects, key=Ref.of)


@pytest.mark.parametrize("seed", range(50))
@pytest.mark.parametrize("split", [largest_remainder, in_turns])
def test_a_part_stays_within_one_of_the_exact_share(split, seed):
    rng = random.Random(seed)
    weights = {f"t{n}": Fraction(rng.randint(n == 0, 40), rng.randint(1, 7)) for n in range(rng.randint(1, 30))}
    whole = rng.randint(0, 5000)
    parts = split(whole, weights)
    assert sum(parts.values()) == whole
    assert all(abs(parts[name] - whole * weight / sum(weights.values())) < 1 for name, weight in weights.items())


def random_teams(seed):
    rng = random.Random(seed)
    kinds = [
        lambda: {"share": rng.choice([1, 2, 2.5, 3, 10])},
        lambda: {"quota": {"h100": f"{rng.randint(1, 9)}%"}, "share": rng.choice([0, 1])},
    ]
    return [{"share": 1}, *(rng.choice(kinds)() for _ in range(rng.randint(2, 10)))]


@pytest.mark.parametrize(
    "teams",
    [
        [{"share": share} for share in (5, 3, 3, 1, 10, 5, 10, 10, 3, 10, 10, 10, 2, 1, 10, 2, 1)],
        [{"share": 1}, *[{"quota": {"h100": "9%"}}] * 10],
        *map(random_teams, range(20)),
    ],
    ids=range(22),
)
def test_more_hardware_gives_nobody_fewer_gpus(teams):
    named = [{"name": f"t{number:02}", **team} for number, team in enumerate(teams)]
    plans = (plan(*named, nodes=[fleet.h100(f"n{n}") for n in range(size)]) for size in range(1, 9))
    for quotas in zip(
        *([int(each.quotas(team["name"], "h100")[GPU]) for team in named] for each in plans), strict=True
    ):
        assert list(quotas) == sorted(quotas)


def test_fixed_quotas_come_first_and_ties_go_by_name():
    planned = plan({"name": "z"}, {"name": "fixed", "quota": {"h100": 5}}, {"name": "a"})
    assert [planned.quotas(team, "h100")[GPU] for team in ("fixed", "a", "z")] == ["5", "6", "5"]
    assert planned.quotas("fixed", "h100")["cpu"] == "120"
    assert [planned.quotas(team, "cpu")["cpu"] for team in ("fixed", "a", "z")] == ["0", "64", "64"]


def test_what_nobody_is_owed_goes_to_the_cohort():
    planned = plan({"name": "a", "quota": {"h100": "25%", "cpu": 1.5}})
    assert (planned.quotas(None, "h100")[GPU], planned.quotas(None, "h100")["memory"]) == ("12", "3Ti")
    assert (planned.quotas("a", "cpu")["cpu"], planned.quotas(None, "cpu")["cpu"]) == ("1500m", "126500m")


def test_percentages_over_the_whole_are_refused_although_they_round_down_to_fit():
    errors = plan({"name": "a", "quota": {"h100": "51%"}}, {"name": "b", "quota": {"h100": "51%"}}).errors
    assert "16.32 nvidia.com/gpu are promised in pool h100, which holds 16" in errors


def test_overcommitted_gpus_keep_their_cpus():
    teams = [{"name": "a", "quota": {"h100": 12}}, {"name": "b", "quota": {"h100": 8}}, {"name": "c"}]
    planned = plan(*teams, allow="overcommit")
    assert planned.errors == ""
    assert [planned.quotas(team, "h100")["cpu"] for team in "abc"] == ["288", "192", "0"]


def test_caps_on_borrowing_and_lending_carry_cpu_and_memory_but_no_network_card():
    planned = plan(
        {"name": "a", "quota": {"h100": 8}, "borrow": {"h100": 4, "cpu": False}, "lend": {"h100": "25%"}},
        {"name": "b", "quota": {"h100": 4}, "borrow": False, "lend": False},
    )
    borrowing = planned.quotas("a", "h100", "borrowingLimit")
    others = {"ephemeral-storage": "500Gi", "hugepages-2Mi": "8Gi", "pods": "55"}
    assert borrowing == {GPU: "4", "cpu": "96", "memory": "1Ti", **others}
    assert planned.quotas("a", "cpu", "borrowingLimit")["cpu"] == "0"
    assert planned.quotas("a", "amd-mi300x", "borrowingLimit") == {}
    assert [planned.quotas("a", "h100", "lendingLimit")[resource] for resource in (GPU, "cpu")] == ["2", "48"]
    assert {planned.quotas("b", "h100", field)[GPU] for field in ("borrowingLimit", "lendingLimit")} == {"0"}


def test_a_pool_of_several_devices_takes_a_map_and_weighs_slices_by_size():
    nodes = [fleet.node("mig", {"kind": "mig"}, {SMALL: 4, LARGE: 1}, cpu=70)]
    pools = [{"name": "mig", "selector": "kind=mig"}]
    planned = plan({"name": "a", "quota": {"mig": {LARGE: 1}}}, {"name": "b"}, nodes=nodes, pools=pools)
    assert [planned.quotas("a", "mig")[resource] for resource in (SMALL, LARGE, "cpu")] == ["0", "1", "30"]
    assert [planned.quotas("b", "mig")[resource] for resource in (SMALL, LARGE, "cpu")] == ["4", "0", "40"]
    errors = plan({"name": "a", "quota": {"mig": 2}}, nodes=nodes, pools=pools).errors
    assert "gpufleet_teams[0].quota.mig: the pool has several kinds of device" in errors


def test_a_resource_that_a_team_names_overrides_its_proportion():
    planned = plan({"name": "a", "quota": {"h100": {GPU: 8, "memory": "1Ti"}}}, {"name": "b"})
    assert [planned.quotas(team, "h100")["memory"] for team in "ab"] == ["1Ti", "3Ti"]
    assert [planned.quotas(team, "h100")["cpu"] for team in "ab"] == ["192", "192"]


def test_a_hand_written_queue_on_a_pool_is_taken_off_first():
    def queue(gpus):
        flavors = [
            {"name": "h100", "resources": [{"name": GPU, "nominalQuota": gpus}, {"name": "pods", "nominalQuota": 9}]}
        ]
        spec = {"resourceGroups": [{"coveredResources": [GPU, "pods"], "flavors": flavors}]}
        return {"name": "own", "namespaces": "own", "spec": spec}

    planned = plan({"name": "a"}, cluster_queues=[queue(6)])
    assert (planned.errors, planned.quotas("a", "h100")[GPU]) == ("", "10")
    assert "17 at gpufleet_cluster_queues[0]" in plan({"name": "a"}, cluster_queues=[queue(17)]).errors


@pytest.mark.parametrize(("capacity", "gpus"), [("installed", "24"), ("healthy", "7")])
def test_capacity_decides_whether_sick_and_cordoned_nodes_count(capacity, gpus):
    labels, cards = fleet.nvidia_labels("NVIDIA-H100-80GB-HBM3", 8), {GPU: 8}
    nodes = [
        fleet.node("sick", labels, cards, allocatable={GPU: 7}),
        fleet.node("cordoned", labels, cards, unschedulable=True),
        fleet.node("down", labels, cards, ready=False),
    ]
    assert plan("a", nodes=nodes, capacity=capacity).quotas("a", "h100")[GPU] == gpus


def test_cpu_pools_lead_and_a_teams_own_pools_come_before_borrowed_ones():
    flavors = plan({"name": "a", "quota": {"h100": 1}}).spec("ClusterQueue", "a")["resourceGroups"][0]["flavors"]
    assert [flavor["name"] for flavor in flavors] == ["cpu", "h100", "amd-mi300x", "nvidia-a100-sxm4-80gb"]


def test_of_a_teams_own_pools_the_one_with_larger_nodes_comes_first():
    planned = plan({"name": "a", "quota": {"h100": 1, "nvidia-a100-sxm4-80gb": 8}})
    flavors = planned.spec("ClusterQueue", "a")["resourceGroups"][0]["flavors"]
    assert [flavor["name"] for flavor in flavors] == ["cpu", "h100", "nvidia-a100-sxm4-80gb", "amd-mi300x"]
