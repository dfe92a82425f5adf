"""How DeviceClasses are mapped and their devices counted, on a cluster in memory."""

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.kueue_api import nominal_quotas
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.objects import Ref
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.version import Version
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.install.kueue_config import with_needs

from tests.support.claims import CHANNELS, NVIDIA, device_class, dra_node, resource_slice
from tests.support.memory_api import MemoryApi
from tests.support.memory_cluster import MemoryCluster
from tools.driver.jobs import GPU

CLAIMED, POOL = "dra/nvidia-gpu", "nvidia-h100-80gb-hbm3"
A100 = "NVIDIA-A100-SXM4-80GB"


def cluster_of(folder, *objects):
    cluster = MemoryCluster(folder)
    cluster.api = MemoryApi(objects)
    return cluster


def devices(plan, queue="gpufleet"):
    quotas = nominal_quotas(plan.after.get(Ref("ClusterQueue", "", queue)))
    return {(flavor, r): n for flavor, r, n in quotas if n and r in (GPU, CLAIMED)}


@pytest.mark.parametrize(
    ("objects", "name", "counted"),
    [
        ([dra_node("a"), resource_slice("a")], CLAIMED, {(f"{POOL}-dra", CLAIMED): 8}),
        ([dra_node("a", True), resource_slice("a")], GPU, {(POOL, GPU): 8}),
        (
            [dra_node("a"), resource_slice("a"), dra_node("b", True, A100)],
            CLAIMED,
            {(f"{POOL}-dra", CLAIMED): 8, ("nvidia-a100-sxm4-80gb", GPU): 8},
        ),
    ],
    ids=["claims", "both ways", "a pool of each"],
)
def test_each_device_counts_once_under_the_name_that_kueue_charges(tmp_path, objects, name, counted):
    cluster = cluster_of(tmp_path, device_class(), device_class("mig.nvidia.com", NVIDIA), *objects)
    plan = cluster.plan({})[0]
    assert plan.context.kueue.claim_resources == {NVIDIA: name, "mig.nvidia.com": name}
    assert devices(plan) == counted
    cluster.converge({})
    assert [change for steps in cluster.plan({})[1].values() for change in steps.changes] == []


def test_an_extended_resource_keeps_its_name_as_kueue_would_charge_it_to_the_mapping(tmp_path):
    objects = dra_node("a"), resource_slice("a"), dra_node("b", True, A100)
    plan, _, warnings = cluster_of(tmp_path, device_class(extendedResourceName=GPU), *objects).plan({})
    assert set(devices(plan)) == {(f"{POOL}-dra", GPU), ("nvidia-a100-sxm4-80gb", GPU)}
    assert "Such jobs should select their pool" in " ".join(warnings)


def test_a_pool_keeps_its_name_and_quotas_node_by_node_and_new_nodes_join_it(tmp_path):
    cluster = cluster_of(tmp_path, device_class(), dra_node("a", True), dra_node("b", True))
    variables = {"gpufleet_teams": [{"name": "vision", "quota": {POOL: {GPU: 12}}}, "speech"]}
    variables["gpufleet_placement"] = "quota"
    cluster.converge(variables)
    for node, name in (("a", GPU), ("b", CLAIMED)):
        moved = cluster.api.get(f"/api/v1/nodes/{node}")
        cluster.api.add([{**moved, "status": dra_node(node)["status"]}, resource_slice(node)])
        cluster.converge(variables)
        plan = cluster.plan(variables)[0]
        assert (devices(plan, "vision"), devices(plan, "speech")) == ({(POOL, name): 12}, {(POOL, name): 4})
    cluster.api.add([dra_node("c"), resource_slice("c")])
    assert devices(cluster.plan(variables)[0], "speech") == {(POOL, CLAIMED): 12}


def test_many_other_classes_are_all_mapped_and_covered_within_kueues_limits(tmp_path):
    others = [device_class(f"net-{number}", CHANNELS) for number in range(20)]
    plan = cluster_of(tmp_path, device_class(), dra_node("a"), resource_slice("a"), *others).plan({})[0]
    mappings = plan.context.kueue.config["resources"]["deviceClassMappings"]
    assert [len(each["deviceClassNames"]) for each in mappings] == [1, 8, 8, 4]
    covered = {r for _, r, amount in nominal_quotas(plan.after.get(Ref("ClusterQueue", "", "gpufleet"))) if amount}
    assert {each["name"] for each in mappings} <= covered


@pytest.mark.parametrize(
    ("variables", "said"),
    [
        ({"gpufleet_dra": False}, "have no quota. That is because gpufleet_dra is false."),
        (
            {
                "gpufleet_kueue_config": {
                    "resources": {"deviceClassMappings": [{"name": "a.b/c", "deviceClassNames": [NVIDIA]}]}
                }
            },
            "Jobs that claim a device of channels never start. Add them to",
        ),
    ],
)
def test_what_is_not_counted_or_mapped_is_named(tmp_path, variables, said):
    cluster = cluster_of(
        tmp_path, device_class(), device_class("channels", CHANNELS), dra_node("a"), resource_slice("a")
    )
    assert said in " ".join(cluster.plan(variables)[2])


@pytest.mark.parametrize(
    ("minor", "has_accelerators", "is_mapped", "has_gate"),
    [
        (13, True, False, False),
        (15, True, True, True),
        (17, False, False, False),
        (19, True, True, False),
        (19, False, True, False),
    ],
)
def test_each_release_gets_the_gate_and_the_mappings_that_it_takes(minor, has_accelerators, is_mapped, has_gate):
    needed = {"resources": {"deviceClassMappings": [{"name": "dra/other"}]}}
    needed |= {"featureGates": {"DynamicResourceAllocation": True}} if has_accelerators else {}
    config = with_needs({}, needed, Version(0, minor, 0))
    assert ("resources" in config, "featureGates" in config) == (is_mapped, has_gate)
