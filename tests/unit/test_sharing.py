"""What placement, fair sharing and scaled quotas plan. Their effect on jobs is tested against the real Kueue."""

from random import Random

import pytest
import yaml
from ansible_collections.gpufleet.kueue.plugins.module_utils._cluster.cluster import Cluster
from ansible_collections.gpufleet.kueue.plugins.module_utils._engine.execute import Writes
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.kinds import KNOWN_KINDS
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.kueue_api import flavor_names, nominal_quotas
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.quota_tree import QuotaTree
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.install.release import release_of
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.install.restart_hold import HoldQueues
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.install.started_work import MarkWorkStarted

from tests.support.admission import resource_group
from tests.support.contention import POOLS, h100_nodes
from tests.support.memory_cluster import KUEUE, MemoryCluster, made, sample
from tests.support.planning import Planned, plan_of
from tests.support.releases import small_release
from tools.driver.jobs import GPU
from tools.sandbox import fleet

NODES, FAIR, SCALE = {"gpufleet_placement": "nodes"}, {"gpufleet_fair_sharing": True}, {"gpufleet_when_short": "scale"}
TEAMS = {"gpufleet_pools": POOLS, "gpufleet_teams": ["vision", "speech"]}
BURST = {
    "name": "burst",
    "autoscale": {"provider": "external", "max_nodes": 2, "node": {GPU: 8, "cpu": 64, "memory": "1Ti"}},
}
WITH_BURST = {**TEAMS, "gpufleet_pools": [*POOLS, BURST]}


def installed_config(version, variables):
    problems = Problems()
    release = release_of(small_release(version), "release", "", problems)
    groups = {kind.group: ["v1"] for kind in KNOWN_KINDS.values()}
    config = plan_of(variables, Cluster(groups=groups), ["install"], problems, release).context.kueue.config
    assert problems.errors == []
    return config


@pytest.mark.parametrize(
    ("version", "particular"), [("v0.14.8", {"enable": True}), ("v0.15.8", {}), ("v0.17.0", {}), ("v0.19.2", {})]
)
def test_every_release_gets_the_same_limit_on_starting_and_on_recovering(version, particular):
    same = {"timeout": "1800s", "recoveryTimeout": "1800s", "blockAdmission": False}
    same["requeuingStrategy"] = {"timestamp": "Creation"}
    assert installed_config(version, {})["waitForPodsReady"] == same | particular


@pytest.mark.parametrize(("version", "is_off"), [("v0.16.7", False), ("v0.17.0", True), ("v0.17.3", False)])
def test_the_gate_that_evicts_from_tainted_nodes_is_off_where_it_is_faulty(version, is_off):
    assert installed_config(version, NODES).get("featureGates") == (
        {"TASReplaceNodeOnNodeTaints": False} if is_off else None
    )


def test_the_inventorys_own_configuration_wins():
    own = {"gpufleet_kueue_config": {"waitForPodsReady": {"timeout": "2h"}}}
    waiting = installed_config("v0.17.0", own)["waitForPodsReady"]
    assert (waiting["timeout"], waiting["recoveryTimeout"]) == ("2h", "2h")


@pytest.mark.parametrize(
    ("variables", "error"),
    [
        (
            {"gpufleet_placement": "node"},
            "gpufleet_placement: 'node' is not one of quota, nodes. Did you mean 'nodes'?",
        ),
        (
            {"gpufleet_teams": [{"name": "a", "borrow_weight": 2}], "gpufleet_fair_sharing": False},
            "gpufleet_teams[0].borrow_weight: has no effect with",
        ),
        ({**FAIR, "gpufleet_teams": [{"name": "a", "borrow_weight": 0.0001}]}, "0.0001 has more than three decimals"),
        (
            {**NODES, "gpufleet_pools": [{**POOLS[0], "topology": [fleet.ZONE]}]},
            "topology: must end in kubernetes.io/hostname",
        ),
        ({**NODES, **WITH_BURST, "gpufleet_teams": ["a" * 53]}, "gpufleet_teams[0].name: jobs cannot name its queue"),
    ],
)
def test_a_setting_that_cannot_work_is_one_error(variables, error):
    [found] = Planned(variables, h100_nodes(2)).errors.splitlines()
    assert error in found


def test_weights_reach_kueue_and_kai():
    teams = [{"name": "vision", "borrow_weight": "1.5", "share": 3}, {"name": "speech", "borrow_weight": 0}, "research"]
    variables = sample("kai") | FAIR | {"gpufleet_teams": teams}
    planned = Planned(variables, fleet.mixed(), stages=["node_pools", "queues", "kai"])
    names = ("vision", "speech", "research")
    assert [planned.spec("ClusterQueue", name)["fairSharing"]["weight"] for name in names] == ["1500m", "0", "1"]
    assert [planned.spec("Queue", f"{name}-h100")["resources"]["gpu"]["overQuotaWeight"] for name in names] == [
        1.5,
        0,
        1,
    ]


def test_the_ballast_is_out_of_every_queues_reach():
    def maxima(variables):
        return QuotaTree.from_objects(Planned(variables, fleet.mixed()).objects).maxima("vision")

    assert maxima(TEAMS | FAIR) == maxima(TEAMS)
    held = Planned(TEAMS | FAIR, h100_nodes(1)).quotas(None, "gpufleet.ballast")
    assert (held["cpu"], GPU in held) == ("1920000", False)
    assert Planned({**FAIR, "gpufleet_teams": ["a", "b"]}, fleet.cpu_only()).quotas(None, "gpufleet.ballast") == {}


def without_start_timeout(tmp_path):
    cluster = MemoryCluster(tmp_path)
    cluster.converge(TEAMS)
    data = cluster.api.find("ConfigMap", "kueue-manager-config")["data"]
    config = yaml.safe_load(data["controller_manager_config.yaml"])
    del config["waitForPodsReady"], config["fairSharing"]
    data["controller_manager_config.yaml"] = yaml.safe_dump(config)
    return cluster


def test_an_external_kueue_is_told_what_to_set(tmp_path):
    cluster = without_start_timeout(tmp_path)
    external = TEAMS | {"gpufleet_kueue_install": "external"}
    with pytest.raises(Failure, match="has no fairSharing, so it would ignore the weights") as refusal:
        cluster.plan(external | FAIR)
    assert "set this variable to false" in str(refusal.value)
    plan, _, warnings = cluster.plan(external)
    [warning] = (text for text in warnings if "has no waitForPodsReady" in text)
    line = plan.desired["queues"].summary[-1]
    assert line.startswith("Spare GPUs go to whoever comes first")

    data = cluster.api.find("ConfigMap", "kueue-manager-config")["data"]
    for advice in (line, warning):
        data["controller_manager_config.yaml"] += advice.partition("Add `")[2].partition("`")[0] + "\n"
    plan, _, warnings = cluster.plan(external)
    assert (plan.desired["queues"].summary, [text for text in warnings if "configuration" in text]) == ([], [])


def test_running_jobs_are_marked_before_the_configuration_is_written_and_again_after_an_interruption(tmp_path):
    cluster = without_start_timeout(tmp_path)
    cluster.run_job("train", "vision", "vision", "h100")
    steps = cluster.plan(TEAMS | NODES)[1]["install"].ordered
    assert list(map(type, steps[:4])) == [MarkWorkStarted, HoldQueues, Writes, Writes]
    cluster.run(steps[:3])
    steps = cluster.plan(TEAMS | NODES)[1]["install"].ordered
    assert list(map(type, steps[:2])) == [MarkWorkStarted, Writes]
    cluster.run(steps)
    assert cluster.plan(TEAMS | NODES)[1]["install"].ordered == []


def test_jobs_on_an_autoscaled_pool_are_not_left_behind(tmp_path):
    cluster = MemoryCluster(tmp_path)
    cluster.converge(WITH_BURST)
    cluster.run_job("train", "vision", "vision", "burst")
    with pytest.raises(Failure, match=r"moves burst to each team's other queue, but 1 job would stay behind"):
        cluster.plan(WITH_BURST | NODES)
    drained = cluster.plan(WITH_BURST | NODES | {"gpufleet_allow": "drain"})[1]["queues"]
    assert "evict Workload vision/train" in map(str, drained.changes)
    cluster.api.remove("Workload", "train")
    cluster.converge(WITH_BURST | NODES)
    assert flavor_names(cluster.api.find("ClusterQueue", "vision.autoscaled")) == {"burst"}
    assert "burst" not in flavor_names(cluster.api.find("ClusterQueue", "vision"))


@pytest.mark.parametrize(
    "added", [BURST, {"name": "a100", "selector": {"nvidia.com/gpu.family": "ampere"}, "scheduler": "kai"}]
)
def test_adding_another_kind_of_pool_replaces_no_flavor(added, tmp_path):
    cluster = MemoryCluster(tmp_path)
    cluster.converge(TEAMS | NODES)
    steps = cluster.plan(TEAMS | NODES | {"gpufleet_pools": [*POOLS, added]})[1]["queues"]
    assert {change.action for change in steps.changes} <= {"create", "update", "delete"}
    assert "update ResourceFlavor h100" not in map(str, steps.changes)


def test_a_pools_first_node_brings_its_taint_to_the_flavor_without_consent(tmp_path):
    cluster = MemoryCluster(tmp_path, "cpu_only")
    cluster.converge(TEAMS | NODES)
    cluster.api.add([fleet.h100("h100-1")])
    cluster.converge(TEAMS | NODES)
    assert GPU in [each["key"] for each in cluster.api.find("ResourceFlavor", "h100")["spec"]["tolerations"]]
    with pytest.raises(Failure, match="tolerations is immutable"):
        cluster.plan(TEAMS | NODES | {"gpufleet_pools": [{**POOLS[0], "tolerate": ["example.com/later"]}]})


def test_moving_a_flavor_spares_the_jobs_of_a_queue_that_keeps_it(tmp_path):
    cluster = MemoryCluster(tmp_path)
    cluster.converge(WITH_BURST)
    cluster.run_job("other", "elsewhere", "theirs", "burst")
    changes = cluster.plan(WITH_BURST | NODES)[1]["queues"].changes
    assert "create ClusterQueue vision.autoscaled" in map(str, changes)
    assert [change for change in changes if change.action == "evict"] == []


def test_a_replacement_in_the_same_run_does_not_bring_a_moved_flavor_back(tmp_path):
    def pools(*levels):
        return {"gpufleet_pools": [{**POOLS[0], "topology": [fleet.ZONE, *levels]}, BURST]}

    cluster = MemoryCluster(tmp_path)
    cluster.converge(TEAMS | pools())
    cluster.run_job("train", "vision", "vision", "burst")
    consent = {"gpufleet_allow": ["drain", "replace"]}
    steps = cluster.plan(TEAMS | NODES | pools("kubernetes.io/hostname") | consent)[1]["queues"].ordered
    writes = [write for step in steps if isinstance(step, Writes) for write in step.writes]
    versions = [flavor_names(write.body) for write in writes if write.path.endswith("/clusterqueues/vision")]
    assert [("burst" in names, "h100" in names) for names in versions] == [(False, True), (False, False), (False, True)]


def test_the_second_queue_outlasts_the_other_pools_nodes_and_is_named_if_it_is_not_pruned(tmp_path):
    cluster, variables = MemoryCluster(tmp_path, "cpu_only"), TEAMS | {"gpufleet_pools": [BURST]}
    cluster.converge(variables | NODES)
    for node in fleet.cpu_only():
        cluster.api.remove("Node", node["metadata"]["name"])
    cluster.converge(variables | NODES | {"gpufleet_allow": "shrink"})
    assert flavor_names(cluster.api.find("ClusterQueue", "vision.autoscaled")) == {"burst"}
    warnings = cluster.plan(variables | {"gpufleet_prune": False})[2]
    assert any("vision.autoscaled keep the teams' quota" in text for text in warnings)


@pytest.mark.parametrize(
    ("recovery", "warned"), [("", False), (", recoveryTimeout: 3m", False), (", recoveryTimeout: 0s", True)]
)
def test_an_external_kueue_that_lets_a_broken_job_keep_its_gpus_is_named(tmp_path, recovery, warned):
    cluster = without_start_timeout(tmp_path)
    data = cluster.api.find("ConfigMap", "kueue-manager-config")["data"]
    data["controller_manager_config.yaml"] += f"waitForPodsReady: {{timeout: 5m{recovery}}}\n"
    warnings = cluster.plan(TEAMS | NODES | {"gpufleet_kueue_install": "external"})[2]
    assert any("has no recoveryTimeout" in text for text in warnings) == warned


def test_a_queue_that_would_lose_its_pools_to_a_topology_is_named(tmp_path):
    cluster = MemoryCluster(tmp_path)
    cluster.converge(TEAMS)
    groups = [{"flavors": [{"name": "h100"}, {"name": "any"}]}]
    cluster.api.add([made(KUEUE, "ClusterQueue", "theirs", spec={"resourceGroups": groups})])
    assert any("The queues theirs have flavors with and without" in text for text in cluster.plan(TEAMS | NODES)[2])


def with_labels(nodes, **labels):
    for node in nodes:
        node["metadata"]["labels"] |= labels
    return nodes


WRITTEN = [{"name": "lab", "spec": {"resourceGroups": [resource_group(h100={GPU: 1})]}}]
OVERCOMMITTED = {"gpufleet_teams": [{"name": "a", "quota": {"h100": 64}}], "gpufleet_allow": "overcommit"}


@pytest.mark.parametrize(
    ("variables", "nodes", "cause"),
    [
        (TEAMS, h100_nodes(2), None),
        ({}, fleet.mixed(), None),
        (WITH_BURST, h100_nodes(2), "an autoscaler launches nodes of burst"),
        (TEAMS, with_labels(h100_nodes(2), **{"karpenter.sh/nodepool": "a"}), "an autoscaler launches nodes of h100"),
        (TEAMS, with_labels(h100_nodes(2), gpu="on"), "it cannot see how the cards of h100 are shared"),
        (TEAMS | OVERCOMMITTED, h100_nodes(2), "the quotas in h100 count on nodes that may yet come"),
        (TEAMS | {"gpufleet_cluster_queues": WRITTEN}, h100_nodes(2), "the queue lab, which is no team's"),
        (TEAMS | {"gpufleet_placement": "quota"}, h100_nodes(2), ""),
        ({"gpufleet_teams": ["a", "b"]}, fleet.cpu_only(), ""),
    ],
)
def test_the_default_placement_is_nodes_unless_jobs_would_suffer(variables, nodes, cause):
    planned = Planned(variables, nodes)
    assert not planned.errors
    assert bool(planned.objects.of("Topology")) == (cause is None)
    assert [name for name in planned.objects.names("ClusterQueue") if "." in name] == []
    said = " ".join(line for line in planned.summary() if line.startswith("Kueue compares totals"))
    assert cause in said if cause else not said


def test_the_default_placement_does_not_change_with_the_nodes(tmp_path):
    def places_pods(cluster, variables):
        cluster.converge(variables)
        return "topologyName" in cluster.api.find("ResourceFlavor", "h100")["spec"]

    placed, unplaced = MemoryCluster(tmp_path), MemoryCluster(tmp_path)
    assert [places_pods(placed, TEAMS), places_pods(placed, WITH_BURST)] == [True, True]
    labels = unplaced.api.find("Node", "h100-1")["metadata"]["labels"]
    labels["karpenter.sh/nodepool"] = "gpus"
    assert not places_pods(unplaced, TEAMS)
    del unplaced.api.find("Node", "h100-1")["metadata"]["labels"]["karpenter.sh/nodepool"]
    assert [places_pods(unplaced, TEAMS), places_pods(unplaced, TEAMS | NODES)] == [False, True]


def test_network_cards_do_not_count_when_users_take_turns(tmp_path):
    cluster, node = MemoryCluster(tmp_path), fleet.h100("rdma-1")
    for section in ("capacity", "allocatable"):
        node["status"][section]["rdma/ib"] = "63"
    cluster.api.add([node])
    variables = {"gpufleet_teams": [{"name": "a", "per_user": True, "members": {"users": ["ada", "bo"]}}]}
    plan, _, warnings = cluster.plan(variables)
    assert plan.context.kueue.config["admissionFairSharing"]["resourceWeights"]["rdma/ib"] == 0
    assert GPU not in plan.context.kueue.config["admissionFairSharing"]["resourceWeights"]
    assert "counts as much as a GPU" not in " ".join(warnings)
    cluster.converge(variables)
    cluster.api.remove("Node", "rdma-1")
    assert cluster.plan(variables, ["install"])[1]["install"].changes == []


def scaled(quotas, nodes, **more):
    teams = [{"name": name, "quota": {"h100": quota}} for name, quota in quotas.items()]
    planned = Planned({"gpufleet_pools": POOLS, "gpufleet_teams": teams, **SCALE, **more}, h100_nodes(nodes))
    return planned.errors or {name: int(planned.quotas(name, "h100")[GPU]) for name in quotas}


def test_only_amounts_are_scaled_as_percentages_have_shrunk_already():
    assert scaled({"a": "50%", "b": 48}, 11) == {"a": 44, "b": 44}
    assert "are promised" in scaled({"a": "60%", "b": "60%", "c": 8}, 12)
    # The playbook drift gives every consent, and must plan the same.
    assert scaled({"a": 48, "b": 48}, 11, gpufleet_allow="overcommit") == {"a": 44, "b": 44}


@pytest.mark.parametrize("seed", range(30))
def test_scaled_quotas_fill_the_pool_in_proportion(seed):
    random = Random(seed)
    quotas, nodes = {f"t{n}": random.randint(1, 40) for n in range(random.randint(1, 9))}, random.randint(1, 12)
    got, factor = scaled(quotas, nodes), min(1, nodes * 8 / sum(quotas.values()))
    assert sum(got.values()) == min(nodes * 8, sum(quotas.values()))
    assert all(abs(got[name] - quota * factor) < 1 for name, quota in quotas.items())
    assert scaled(dict(reversed(quotas.items())), nodes) == got


def test_one_deleted_node_needs_no_consent_but_a_whole_pool_does(tmp_path):
    cluster = MemoryCluster(tmp_path)
    variables = {"gpufleet_pools": POOLS, "gpufleet_teams": [{"name": "a", "quota": {"h100": 16}}]}
    cluster.converge(variables)
    cluster.api.remove("Node", "h100-2")
    cluster.converge(variables)
    assert ("h100", GPU, 8) in nominal_quotas(cluster.api.find("ClusterQueue", "a"))
    cluster.api.remove("Node", "h100-1")
    with pytest.raises(Failure, match="Found 1 problem:\n- Pool h100: would lose over a quarter"):
        cluster.plan(variables)


@pytest.mark.parametrize("more", [{}, SCALE])
def test_a_mistyped_quota_is_refused_and_not_scaled(tmp_path, more):
    def variables(quota):
        teams = [{"name": "a", "quota": {"h100": quota}}, {"name": "b", "quota": {"h100": 8}}]
        return {"gpufleet_pools": POOLS, "gpufleet_teams": teams, **more}

    cluster = MemoryCluster(tmp_path)
    cluster.converge(variables(8))
    with pytest.raises(Failure, match=r"88 nvidia\.com/gpu are promised"):
        cluster.plan(variables(80))
    cluster.api.remove("Node", "h100-2")
    cluster.converge(variables(8))
    with pytest.raises(Failure, match=r"88 nvidia\.com/gpu are promised"):
        cluster.plan(variables(80))


def test_a_node_that_joins_with_a_taint_does_not_ask_to_replace_a_frozen_flavor(tmp_path):
    cluster = MemoryCluster(tmp_path)
    cluster.converge(TEAMS)
    usual, aks = (fleet.a100(name) for name in ("usual", "aks"))
    usual["spec"]["taints"] = [{"key": GPU, "effect": "NoSchedule"}]
    aks["spec"]["taints"] = [{"key": "sku", "value": "gpu", "effect": "NoSchedule"}]
    cluster.api.add([usual, aks])
    assert "no queued job can run on aks, because of the taint" in " ".join(cluster.plan(TEAMS)[2])
