"""Pools and flavors of clusters with several platforms, slices, system nodes and unusual accelerators."""

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.settings import PoolSettings
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.node import Node
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.capacity import Daemon
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.pool_checks import awaited_daemons, warn_of_shut_out

from tests.support.hardware import ARCH, ARM_TAINT, arm, system, time_sliced
from tests.support.planning import Planned
from tools.driver.jobs import GPU
from tools.sandbox import fleet

A100, SLICES = "nvidia-a100-sxm4-80gb", "nvidia-a10-shared-x4"


def order(planned, team="gpufleet"):
    return [flavor["name"] for flavor in planned.spec("ClusterQueue", team)["resourceGroups"][0]["flavors"]]


def pools(planned):
    return planned.plan.fleet.assignment.pool_of


def tolerated(planned, pool):
    return [toleration["key"] for toleration in planned.spec("ResourceFlavor", pool)["tolerations"]]


def test_slices_come_after_whole_cards_unless_a_team_is_owed_only_slices():
    teams = [{"name": "notebooks", "quota": {SLICES: 8}}, {"name": "most", "share": 99}, {"name": "few", "share": 15}]
    planned = Planned({"gpufleet_teams": teams}, [time_sliced("s"), fleet.a100("a")])
    assert [order(planned, team["name"])[0] for team in teams] == [SLICES, A100, A100]


def test_a_pool_is_split_only_where_it_would_mix_platforms_and_stays_split():
    usual, other = fleet.node("usual", resources={GPU: 1}), arm("other", resources={GPU: 1})
    assert pools(Planned({}, [other])) == {"other": "nvidia-gpu"}
    assert pools(Planned({}, [usual, other])) == {"usual": "nvidia-gpu", "other": "nvidia-gpu-arm64"}
    other["metadata"]["labels"]["gpufleet/pool"] = "nvidia-gpu-arm64"
    assert pools(Planned({}, [other])) == {"other": "nvidia-gpu-arm64"}


def test_a_platforms_taint_is_left_to_jobs_only_where_they_have_a_choice():
    gpu = arm("gpu", resources={GPU: 1})
    assert ARCH in tolerated(Planned({}, [gpu, fleet.node("cpu")]), "nvidia-gpu")
    mixed = Planned({}, [gpu, fleet.a100("a")])
    assert mixed.spec("ResourceFlavor", "nvidia-gpu")["nodeTaints"] == [ARM_TAINT]
    assert ARCH not in mixed.warnings
    assert ARCH not in tolerated(mixed, "nvidia-gpu")
    listed = {"gpufleet_pools": [{"name": "nvidia-gpu", "tolerate": [ARCH]}]}
    assert ARCH in tolerated(Planned(listed, [gpu, fleet.a100("a")]), "nvidia-gpu")


@pytest.mark.parametrize(("placement", "warning"), [("quota", "from now on"), ("nodes", "cannot change")])
def test_a_flavor_from_before_the_cluster_was_mixed(placement, warning):
    variables, gpu = {"gpufleet_placement": placement}, arm("gpu", resources={GPU: 1})
    before = Planned(variables, [gpu])
    after = Planned(variables, [gpu, fleet.a100("a")], before.objects)
    assert warning in after.warnings
    is_same = after.spec("ResourceFlavor", "nvidia-gpu") == before.spec("ResourceFlavor", "nvidia-gpu")
    assert is_same == (placement == "nodes")
    assert (ARCH in after.spec("ResourceFlavor", A100)["nodeLabels"]) == (placement == "quota")


def test_no_flavor_names_its_platform_while_one_cannot():
    variables = {"gpufleet_pools": [{"name": "all-cpu", "selector": f"!{GPU}.count"}]}
    planned = Planned(variables, [fleet.node("a"), arm("b", tainted=False), fleet.a100("c")])
    assert f"The nodes differ in {ARCH}, and all-cpu" in planned.warnings
    assert ARCH not in planned.spec("ResourceFlavor", A100)["nodeLabels"]


def test_system_nodes_join_a_pool_only_on_request():
    virtual = fleet.node("virtual", taints=[{"key": "virtual-kubelet.io/provider", "effect": "NoSchedule"}])
    nodes = [system("addons"), fleet.node("fargate", {"eks.amazonaws.com/compute-type": "fargate"}), virtual]
    assert set(pools(Planned({}, nodes)).values()) == {None}
    assert set(pools(Planned({"gpufleet_exclude_nodes": False}, nodes)).values()) == {"cpu"}
    declared = {"gpufleet_pools": [{"name": "burst", "selector": "eks.amazonaws.com/compute-type=fargate"}]}
    assert pools(Planned(declared, nodes))["fargate"] == "burst"


def test_a_declared_accelerator_gets_a_pool_and_is_what_quota_counts():
    nodes = [fleet.node("n", resources={"npu.acme.com/x-1": 4})]
    assert "npu.acme.com/x-1 may be an accelerator" in Planned({}, nodes).warnings
    variables = {"gpufleet_accelerators": "*.acme.com/x-*", "gpufleet_teams": [{"name": "a", "quota": {"acme-x-1": 3}}]}
    planned = Planned(variables, nodes)
    assert planned.quotas("a", "acme-x-1")["npu.acme.com/x-1"] == "3"
    assert "acme" not in planned.warnings


def test_sizes_that_no_node_has_draw_a_warning_where_kueue_places_pods():
    nodes = [fleet.node("n", {"gpu": "on"}, {GPU: 20})]
    assert "nvidia.com/gpumem" not in Planned({}, nodes).warnings
    assert "nvidia.com/gpumem" in Planned({"gpufleet_placement": "nodes"}, nodes).warnings


@pytest.mark.parametrize(
    ("taint", "named"), [({"taint": True}, True), ({"taints": [{"key": GPU, "effect": "NoSchedule"}]}, False)]
)
def test_a_device_plugin_that_launched_nodes_would_shut_out_is_named(taint, named):
    spec = {
        "nodeSelector": {f"{GPU}.deploy.device-plugin": "true"},
        "tolerations": [{"key": GPU, "operator": "Exists"}],
    }
    daemons = [Daemon("gpu/plugin", spec, {}), Daemon("amd/plugin", {"nodeSelector": {"amd.com/gpu": "true"}}, {})]
    problems = Problems()
    warn_of_shut_out(PoolSettings("p", **taint), awaited_daemons(Node("t", capacity={GPU: 1}), daemons), problems)
    assert ["DaemonSets gpu/plugin do not" in text for text in problems.warnings] == [True] * named


def test_cpu_pools_come_first_where_all_nodes_are_arm():
    nodes = [arm("cpu"), arm("gpu", resources={GPU: 1})]
    assert order(Planned({"gpufleet_teams": [{"name": "a", "quota": {"nvidia-gpu": 1}}]}, nodes), "a") == [
        "cpu-arm64",
        "nvidia-gpu",
    ]


@pytest.mark.parametrize(
    ("labels", "taint", "pool"),
    [
        ({"kubernetes.io/os": "windows"}, {"key": "os", "value": "Windows", "effect": "NoSchedule"}, "cpu-windows"),
        ({ARCH: "arm64"}, {"key": ARCH, "effect": "NoSchedule"}, "cpu-arm64"),
    ],
)
def test_a_platforms_taint_holds_in_any_spelling_and_beside_a_node_without_it(labels, taint, pool):
    nodes = [fleet.node("usual"), fleet.node("tainted", labels, taints=[taint])]
    before = Planned({}, nodes)
    for planned in (before, Planned({}, [*nodes, fleet.node("open", labels)], before.objects)):
        assert planned.spec("ResourceFlavor", pool)["nodeTaints"] == [taint]
        assert taint["key"] not in tolerated(planned, pool)


def test_a_platforms_taint_that_the_inventory_sets_is_left_to_jobs_too():
    declared = {"gpufleet_pools": [{"name": "arm", "selector": {ARCH: "arm64"}, "taints": [ARM_TAINT]}]}
    planned = Planned(declared, [fleet.node("usual"), arm("other", tainted=False)])
    assert (planned.spec("ResourceFlavor", "arm")["nodeTaints"], ARCH in tolerated(planned, "arm")) == (
        [ARM_TAINT],
        False,
    )


def test_a_system_node_that_is_in_a_pool_stays_with_a_warning():
    node = system("addons")
    opened = Planned({"gpufleet_pools": [{"name": "cpu", "tolerate": ["CriticalAddonsOnly"]}]}, [node])
    assert (pools(opened), "system nodes" in opened.warnings) == ({"addons": "cpu"}, False)
    node["metadata"]["labels"]["gpufleet/pool"] = "cpu"
    kept = Planned({}, [node])
    assert (pools(kept), "Pool cpu has the system nodes addons" in kept.warnings) == ({"addons": "cpu"}, True)


def test_a_node_keeps_its_pool_when_a_release_comes_to_know_its_instance_type():
    labels = {"node.kubernetes.io/instance-type": "g7e.2xlarge"}
    assert pools(Planned({}, [fleet.node("n", labels, {GPU: 1})])) == {"n": "nvidia-rtx-pro-6000"}
    node, facts = (
        fleet.node("n", {**labels, "gpufleet/pool": "nvidia-gpu"}, {GPU: 1}),
        f"nvidia.plugin=up resource={GPU}",
    )
    node["metadata"]["annotations"] = {"gpufleet/hardware": facts}
    assignment = Planned({}, [node]).plan.fleet.assignment
    assert (assignment.pool_of, assignment.remembered) == ({"n": "nvidia-gpu"}, {"n": facts})


def test_hamis_shares_come_after_whole_cards_or_the_plan_warns():
    nodes = [fleet.node("shared", {"gpu": "on"}, {GPU: 10}), fleet.node("whole", resources={GPU: 8})]
    assert "HAMi shares the cards of shared, but not" in Planned({}, nodes).warnings
    assert order(Planned({"gpufleet_pools": [{"name": "hami", "selector": "gpu=on"}]}, nodes)) == ["nvidia-gpu", "hami"]
