"""Node overlays, with the real Karpenter as the judge."""

from random import Random

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.autoscaling.overlays import overlay_object
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.autoscaling.variables import node_overlays
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.registry import read_settings

from tests.support.cluster import started
from tests.support.neighbours import conditions
from tests.support.overlays import CATALOGUE, TABLE, TYPE, ZONES, inventory, random_overlays
from tools.driver.jobs import GPU, job
from tools.sandbox import fleet, instances, wait_for

STAGE = ["autoscaling"]
SEEDS = 150
# The test provider launches the type with the lowest base price among the 600 that Karpenter finds cheapest.
FILLERS = [instances.instance_type(f"filler-{n}", {"on-demand": 21}, {GPU: 4}) for n in range(599)]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    types = [
        instances.instance_type(name, prices, {GPU: 4}, cpu, zones=ZONES) for name, (prices, cpu) in CATALOGUE.items()
    ]
    with started(tmp_path_factory, kueue=False, karpenter=True, instance_types=types) as cluster:
        cluster.converge(inventory([]), STAGE)
        yield cluster


def is_refused(cluster, variables):
    try:
        cluster.converge(variables, STAGE, check=True)
    except Failure as failure:
        assert "Karpenter would drop" in str(failure)  # noqa: PT017
        return str(failure)
    return ""


def dropped_by_karpenter(cluster, variables):
    settings, path = read_settings(variables, Problems()), cluster.path("NodeOverlay")
    for overlay in node_overlays(settings):
        cluster.api.create(path, overlay_object(overlay, settings))
    # Made last and ranked last, so once this has a status, the others' are final.
    cluster.create("NodeOverlay", "0", spec={"requirements": [{"key": "none", "operator": "Exists"}], "price": "1"})
    wait_for("Karpenter's verdict", lambda: conditions(cluster.get("NodeOverlay", "0")))
    verdicts = {obj["metadata"]["name"]: conditions(obj)["ValidationSucceeded"] for obj in cluster.list("NodeOverlay")}
    assert verdicts.keys() == {"0", *(overlay["name"] for overlay in variables["gpufleet_node_overlays"])}
    for name in verdicts:
        cluster.delete("NodeOverlay", name)
    assert {verdict["reason"] for verdict in verdicts.values() if verdict["status"] != "True"} <= {"Conflict"}
    return sorted(name for name, verdict in verdicts.items() if verdict["status"] != "True")


def assert_same_verdict(cluster, variables):
    message, dropped = is_refused(cluster, variables), dropped_by_karpenter(cluster, variables)
    names = [overlay["name"] for overlay in variables["gpufleet_node_overlays"]]
    assert [name for name in sorted(names) if f"would drop '{name}'" in message] == dropped, variables
    return dropped


@pytest.mark.parametrize("row", TABLE, ids=lambda row: row.title)
def test_the_table_of_examples(cluster, row):
    assert assert_same_verdict(cluster, inventory(row.overlays)) == row.dropped


def test_we_refuse_exactly_the_seeded_sets_in_which_karpenter_finds_a_conflict(cluster):
    verdicts = [bool(assert_same_verdict(cluster, inventory(random_overlays(Random(seed))))) for seed in range(SEEDS)]
    print(f"{sum(verdicts)} of {SEEDS} sets conflict")
    assert SEEDS / 4 < sum(verdicts) < SEEDS * 3 / 4


def test_a_conflict_with_someone_elses_overlay_is_refused_and_theirs_survives(cluster):
    cluster.create("NodeOverlay", "theirs", spec={"requirements": [], "weight": 5, "priceAdjustment": "+1"})
    ours = {"name": "ours", "pools": ["one"], "weight": 5, "price": 2}
    assert "'ours' and 'theirs' (not in the inventory)" in cluster.refusal(inventory([ours]), STAGE)
    cluster.converge(inventory([{**ours, "weight": 6}]), STAGE)
    assert cluster.converge(inventory([]), STAGE).changes == ["delete NodeOverlay ours"]
    assert cluster.delete("NodeOverlay", "theirs")


def test_a_gate_that_is_off_is_named(tmp_path_factory):
    with started(tmp_path_factory, kueue=False, karpenter=True, node_overlay=False) as cluster:
        variables = inventory([{"name": "cheap", "pools": ["one"], "price": 1}])
        [warning] = cluster.converge(variables, STAGE).warnings
        assert "feature gate NodeOverlay is off, so it ignores the overlays cheap" in warning
        assert conditions(cluster.get("NodeOverlay", "cheap")) == {}
        cluster.assert_converged(variables, STAGE)


def test_a_price_changes_what_is_launched_in_its_own_pool_only(tmp_path_factory):
    autoscale = {
        "provider": "karpenter",
        "max_nodes": 1,
        "node": {GPU: 4, "cpu": 64, "memory": "512Gi"},
        "node_class": "default",
        "requirements": {"karpenter.sh/capacity-type": "on-demand"},
    }
    variables = {
        "gpufleet_pools": [{"name": name, "autoscale": autoscale} for name in ("plain", "repriced")],
        "gpufleet_node_overlays": [
            {"name": "dear", "pools": ["repriced"], "requirements": {TYPE: "G"}, "price_adjustment": "+200%"}
        ],
    }
    types = [*instances.defaults(), *FILLERS]
    with started(tmp_path_factory, [fleet.node("cpu-1")], karpenter=True, instance_types=types) as cluster:
        cluster.converge(variables)
        jobs = [
            cluster.submit(job(pool, "gpufleet", "gpufleet", {GPU: 4}, selector={"gpufleet/pool": pool}))
            for pool in ("plain", "repriced")
        ]
        nodes = [cluster.get("Node", cluster.wait_running(submitted)[0]) for submitted in jobs]
        assert [node["metadata"]["labels"][TYPE] for node in nodes] == ["G", "H"]
