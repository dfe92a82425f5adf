"""Flavors, node marks, overhead and the shrink guard."""

import copy

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.pod_spec import pod_requests
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.patches import overlaid, with_taints

from tests.support.planning import Planned
from tools.driver.jobs import GPU, pod_spec
from tools.sandbox import fleet

H100 = "nvidia-h100-80gb-hbm3"
DECLARED = {"name": "h100", "selector": {"nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3"}}


def after_run(variables, nodes, live=()):
    """Return the nodes and objects that a run leaves."""
    planned, nodes = Planned(variables, nodes, live), copy.deepcopy(nodes)
    assert planned.errors == ""
    for node in nodes:
        metadata, marks = node["metadata"], planned.marks(node["metadata"]["name"])
        metadata["labels"] = overlaid(metadata["labels"], marks.labels)
        metadata["annotations"] = overlaid(metadata.get("annotations", {}), marks.annotations)
        node["spec"]["taints"] = with_taints(node["spec"]["taints"], marks.taints)
    return nodes, list(planned.objects)


def lose_driver(node):
    for section in ("capacity", "allocatable"):
        node["status"][section][GPU] = "0"
    node["metadata"]["labels"] = {k: v for k, v in node["metadata"]["labels"].items() if "nvidia" not in k}


def tainted(node, *keys):
    node["spec"]["taints"] += [{"key": key, "effect": "NoSchedule"} for key in keys]
    return node


def tolerated(planned, pool):
    return [toleration["key"] for toleration in planned.spec("ResourceFlavor", pool)["tolerations"]]


def test_a_flavor_tolerates_the_pools_own_taints_but_not_passing_or_stray_ones():
    nodes = [
        tainted(fleet.h100("a"), "sku", "node.kubernetes.io/unschedulable", "broken"),
        tainted(fleet.h100("b"), "sku", "node.kubernetes.io/unschedulable"),
    ]
    planned = Planned({}, nodes)
    assert tolerated(planned, H100) == ["gpufleet/pool", GPU, "sku"]
    assert "no queued job can run on a, because of the taint broken:NoSchedule" in planned.warnings
    assert "broken" in tolerated(Planned({"gpufleet_pools": [{"name": H100, "tolerate": "broken"}]}, nodes), H100)


def test_a_maintenance_taint_on_a_working_pool_is_not_tolerated_and_a_new_node_loses_no_toleration():
    nodes, live = after_run({}, [tainted(fleet.h100("a"), "sku")])
    planned = Planned({}, [tainted(nodes[0], "maintenance"), tainted(fleet.h100("b"), "maintenance")], live)
    assert tolerated(planned, H100) == ["gpufleet/pool", GPU, "sku"]


def test_a_toleration_that_the_inventory_drops_or_someone_adds_does_not_last():
    nodes = [tainted(fleet.h100("a"), "repair"), fleet.h100("b")]
    nodes, live = after_run({"gpufleet_pools": [{"name": H100, "tolerate": "repair"}]}, nodes)
    next(obj for obj in live if obj["kind"] == "ResourceFlavor")["spec"]["tolerations"].append({"operator": "Exists"})
    assert tolerated(Planned({}, nodes, live), H100) == ["gpufleet/pool", GPU]


def test_without_pruning_an_unlisted_namespace_goes_on_admitting():
    nodes, live = after_run({"gpufleet_teams": [{"name": "a", "namespaces": "a, b"}]}, [fleet.h100("a")])
    spec = Planned({"gpufleet_teams": "a", "gpufleet_prune": False}, nodes, live).spec("ClusterQueue", "a")
    assert spec["namespaceSelector"]["matchExpressions"][0]["values"] == ["a", "b"]


def test_the_model_label_is_carried_only_while_it_is_uniform():
    same = Planned({}, [fleet.h100("a"), fleet.h100("b")])
    assert same.spec("ResourceFlavor", H100)["nodeLabels"] == {"gpufleet/pool": H100, **DECLARED["selector"]}
    mixed = Planned({"gpufleet_pools": [{"name": "all", "selector": "nvidia.com/gpu.present"}]}, fleet.mixed())
    assert mixed.spec("ResourceFlavor", "all")["nodeLabels"] == {"gpufleet/pool": "all"}
    assert "Kueue cannot route jobs by that label" in mixed.warnings


def test_we_remove_only_the_labels_and_taints_that_we_added():
    pool = {**DECLARED, "taint": True, "labels": {"tier": "gold", "rack": "r1"}, "taints": ["ours"]}
    pool["taints"].append({"key": GPU, "value": "present"})
    original = fleet.h100("a")
    original["metadata"]["labels"]["rack"] = "r1"
    (marked,), live = after_run({"gpufleet_pools": [pool]}, [original])
    assert [taint["key"] for taint in marked["spec"]["taints"]] == [GPU, "ours", "gpufleet/pool"]
    assert marked["metadata"]["labels"]["tier"] == "gold"
    assert after_run({"gpufleet_pools": [pool]}, [marked], live)[0] == [marked]
    (released,), _ = after_run({"gpufleet_exclude_nodes": "rack=r1"}, [marked], live)
    assert released == {**original, "metadata": {**original["metadata"], "annotations": {}}}


def test_someone_elses_label_is_not_overwritten_without_consent():
    variables = {"gpufleet_pools": [{**DECLARED, "labels": {fleet.ZONE: "elsewhere"}}]}
    assert f"someone else has set {fleet.ZONE} differently on a" in Planned(variables, [fleet.h100("a")]).errors
    (node,), _ = after_run({**variables, "gpufleet_allow": "adopt"}, [fleet.h100("a")])
    assert node["metadata"]["labels"][fleet.ZONE] == "elsewhere"


def test_only_daemon_sets_that_run_on_a_node_are_taken_off_it():
    def daemon_set(cpu, **more):
        spec = {**pod_spec({"cpu": cpu}), **more}
        return {"metadata": {"name": f"d{cpu}", "namespace": "x"}, "spec": {"template": {"spec": spec}}}

    anywhere = [{"operator": "Exists"}]
    terms = [{"matchExpressions": [{"key": "nvidia.com/gpu.count", "operator": "Gt", "values": ["4"]}]}]
    large = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}
    daemons = [daemon_set(1), daemon_set(2, tolerations=anywhere), daemon_set(4, tolerations=anywhere, affinity=large)]
    planned = Planned({}, [fleet.h100("a"), fleet.node("b")], daemon_sets=daemons)
    assert (planned.quotas("gpufleet", H100)["cpu"], planned.quotas("gpufleet", "cpu")["cpu"]) == ("186", "61")


def test_a_pod_is_totalled_with_its_sidecars_init_containers_and_overhead():
    def container(cpu, **more):
        return {"resources": {"requests": {"cpu": cpu}, "limits": {"cpu": 99, GPU: 1}}, **more}

    init = [container(3), container(1, restartPolicy="Always"), container(5)]
    spec = {"initContainers": init, "containers": [container(1), container(1)], "overhead": {"cpu": "100m"}}
    assert pod_requests(spec) == {"cpu": 6100, GPU: 3}


@pytest.mark.parametrize(
    ("capacity", "lost", "refused"),
    [("installed", 1, False), ("installed", 2, True), ("working", 3, False), ("working", 4, True)],
)
def test_losing_over_a_quarter_of_a_pool_needs_consent(capacity, lost, refused):
    variables = {"gpufleet_capacity": capacity}
    nodes, live = after_run(variables, [fleet.h100(name) for name in "abcd"])
    for node in nodes[:lost]:
        lose_driver(node)
    planned = Planned(variables, nodes, live)
    assert (f"nvidia.com/gpu from 32 to {32 - 8 * lost}" in planned.errors) == refused == bool(planned.errors)
    assert planned.marks("a").labels["gpufleet/pool"] == H100
    assert planned.spec("ResourceFlavor", H100)["nodeLabels"] == {"gpufleet/pool": H100, **DECLARED["selector"]}
    assert Planned({**variables, "gpufleet_allow": "shrink"}, nodes, live).errors == ""


def test_a_pool_whose_nodes_are_gone_does_not_vanish_silently():
    _, live = after_run({}, [fleet.h100("a"), fleet.node("b")])
    assert f"Pool {H100}: would vanish" in Planned({}, [fleet.node("b")], live).errors


@pytest.mark.parametrize(
    "asked", [{"gpufleet_pools": [DECLARED]}, {"gpufleet_exclude_nodes": "kubernetes.io/hostname in (a, b)"}]
)
def test_a_loss_that_the_inventory_asks_for_needs_no_consent_but_hides_no_outage(asked):
    nodes, live = after_run({}, [fleet.h100(name) for name in "abcd"])
    assert Planned(asked, nodes, live).errors == ""
    for node in nodes[2:]:
        lose_driver(node)
    assert f"Pool {H100}: would" in Planned(asked, nodes, live).errors


def test_an_inventory_that_lost_its_teams_does_not_empty_the_cluster():
    nodes, live = after_run({"gpufleet_teams": "vision"}, [fleet.h100("a")])
    assert "gpufleet_teams: is empty, but an earlier run made the queues vision" in Planned({}, nodes, live).errors
    written = {"gpufleet_cluster_queues": [{"name": "own", "spec": {"namespaceSelector": {}}}]}
    assert "an earlier run made the queues vision" in Planned(written, nodes, live).errors
