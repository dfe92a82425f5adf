"""Which pool a node is put in, and when it stays there."""

import random
import time
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.names import POOL_LABEL
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.node import Node
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.discovery.hardware import discover
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.discovery.pools import (
    HARDWARE_ANNOTATION,
    assign_pools,
)

SAMPLES = yaml.safe_load((Path(__file__).parents[1] / "data/nodes.yaml").read_text())["items"]
NODES = {obj["metadata"]["name"]: Node.from_object(obj) for obj in SAMPLES}
WORKING = [name for name, found in discover(list(NODES.values()), []).items() if found.resources]
H100, DRIVERLESS, CONTROL_PLANE = NODES["node-01"], NODES["node-11"], NODES["node-24"]
CPU = Node("worker", {"kubernetes.io/os": "linux"})
GPU, PRODUCT = "nvidia.com/gpu", "nvidia.com/gpu.product"
BY_PRODUCT = ("h100", {"matchLabels": {PRODUCT: "NVIDIA-H100-80GB-HBM3"}})
LINUX = ("rest", {"matchLabels": {"kubernetes.io/os": "linux"}})


def assign(nodes, declared=(), exclude=None, slices=()):
    return assign_pools(nodes, discover(nodes, slices), declared, exclude)


def pool(node, declared=()):
    return assign([node], declared).pool_of[node.name]


def written(node, result):
    labels = {key: value for key, value in node.labels.items() if key != POOL_LABEL}
    if result.pool_of[node.name]:
        labels[POOL_LABEL] = result.pool_of[node.name]
    memory = result.remembered.get(node.name)
    return replace(node, labels=labels, annotations={HARDWARE_ANNOTATION: memory} if memory else {})


def pooled(node, declared=()):
    return written(node, assign([node], declared))


def changed(node, labels=None, resources=None):
    amounts = resources or {}
    return replace(
        node,
        labels=node.labels | (labels or {}),
        capacity=node.capacity | amounts,
        allocatable=node.allocatable | amounts,
    )


def unhealthy(node):
    return replace(node, allocatable=dict.fromkeys(node.allocatable, 0))


def without_driver(node):
    return replace(node, capacity={}, allocatable={})


def without_labeller(node):
    return replace(node, labels={k: v for k, v in node.labels.items() if k.startswith(("kubernetes.io", "gpufleet"))})


def without_either(node):
    return without_driver(without_labeller(node))


OUTAGES = [unhealthy, without_driver, without_labeller, without_either]


def test_the_first_declared_pool_wins_and_overlaps_are_reported():
    result = assign([NODES["node-02"], H100, CPU], [BY_PRODUCT, LINUX])
    assert result.pool_of == {"node-01": "h100", "node-02": "h100", "worker": "rest"}
    assert result.overlaps == {("h100", "rest"): ["node-01", "node-02"]}
    assert set(result.remembered) == {"node-01", "node-02"}
    assert not result.unsettled


def test_only_a_tainted_control_plane_is_excluded_by_default():
    assert assign([CONTROL_PLANE, CPU], [LINUX]).excluded == {"node-24"}
    assert pool(CONTROL_PLANE, [LINUX]) is None
    assert pool(replace(CONTROL_PLANE, taints=[])) == "cpu"


def test_a_selector_adds_to_the_default_exclusion_and_beats_stickiness():
    result = assign([without_driver(pooled(H100)), CONTROL_PLANE], [BY_PRODUCT], BY_PRODUCT[1])
    assert result.pool_of == {"node-01": None, "node-24": None}
    assert assign([CONTROL_PLANE], [], False).pool_of == {"node-24": "cpu"}
    assert (result.excluded, result.unsettled, result.remembered) == ({"node-01", "node-24"}, set(), {})


def test_a_driverless_node_joins_only_a_declared_pool():
    assert (pool(DRIVERLESS), pool(DRIVERLESS, [LINUX])) == (None, "rest")


@pytest.mark.parametrize("outage", OUTAGES)
@pytest.mark.parametrize("name", WORKING)
def test_an_outage_moves_nothing(name, outage):
    before = pooled(NODES[name])
    during = outage(before)
    assert pooled(during) == during
    assert pooled(replace(before, annotations=pooled(during).annotations)) == before


@pytest.mark.parametrize("outage", OUTAGES)
@pytest.mark.parametrize("declared", [[BY_PRODUCT], [BY_PRODUCT, LINUX]])
def test_an_outage_keeps_a_declared_pool(declared, outage):
    before = pooled(H100, declared)
    result = assign([outage(before)], declared)
    assert (result.pool_of, result.unsettled) == ({"node-01": "h100"}, {"node-01"})
    assert result.remembered == {"node-01": before.annotations[HARDWARE_ANNOTATION]}


def test_a_declared_pool_takes_an_unsettled_node():
    assert pool(without_either(pooled(H100)), [LINUX]) == "rest"
    assert pool(without_either(pooled(H100, [BY_PRODUCT])), [LINUX, BY_PRODUCT]) == "rest"
    rack = ("rack", {"matchLabels": {"rack": "a"}})
    assert pool(without_either(pooled(changed(H100, {"rack": "a"}), [rack])), [rack, LINUX]) == "rest"


def test_falling_back_to_the_clouds_label_moves_nothing():
    cloud = {"node.kubernetes.io/instance-type": "p5.48xlarge"}
    assert pool(changed(without_labeller(pooled(changed(H100, cloud))), cloud)) == "nvidia-h100-80gb-hbm3"


def test_an_integrated_gpu_does_not_take_over_during_an_outage():
    before = pooled(changed(H100, resources={"gpu.intel.com/i915": 1}))
    assert pool(changed(without_labeller(before), resources={GPU: 0})) == before.labels[POOL_LABEL]


def test_a_dra_node_stays_while_its_slices_are_gone():
    spec = {"driver": "gpu.nvidia.com", "nodeName": "worker", "pool": {"name": "worker"}, "devices": [{"name": "a"}]}
    assert pool(written(CPU, assign([CPU], slices=[{"spec": spec}]))) == "nvidia-gpu-dra"


@pytest.mark.parametrize(("capacity", "count"), [(8, 8), (7, 8), (7, 7), (8, 7)])
def test_a_failed_card_moves_nothing(capacity, count):
    failed = changed(pooled(H100), {"nvidia.com/gpu.count": str(count)}, {GPU: capacity})
    failed = replace(failed, allocatable={GPU: 7})
    assert pooled(failed) == failed


def test_a_failed_card_does_not_make_several_models_one():
    failed = replace(pooled(NODES["node-10"]), allocatable={GPU: 1})
    assert pool(failed) == "nvidia-mixed-models"


@pytest.mark.parametrize(
    ("old", "new"),
    [("05", "06"), ("06", "05"), ("01", "05"), ("13", "15"), ("16", "13"), ("01", "13"), ("22", "08"), ("10", "01")],
)
def test_other_hardware_moves_a_node(old, new):
    before, after = pooled(NODES[f"node-{old}"]), NODES[f"node-{new}"]
    node = replace(changed(after, {POOL_LABEL: before.labels[POOL_LABEL]}), annotations=before.annotations)
    assert pooled(node) == pooled(after)


def test_turning_mixed_mig_off_moves_a_node():
    before = pooled(NODES["node-07"])
    labels = {key: value for key, value in before.labels.items() if not key.startswith("nvidia.com/mig-")}
    assert pool(replace(before, labels=labels, capacity={GPU: 8}, allocatable={GPU: 8})) == "nvidia-a100-sxm4-80gb"


def test_handing_the_cards_to_virtual_machines_releases_a_node():
    assert pool(changed(pooled(H100), {"nvidia.com/gpu.workload.config": "vm-passthrough"}, {GPU: 0})) is None


def test_a_changed_inventory_moves_a_healthy_node():
    assert pool(pooled(H100, [BY_PRODUCT])) == "nvidia-h100-80gb-hbm3"


def test_a_cpu_node_is_never_sticky():
    assert pool(pooled(CPU, [LINUX])) == "cpu"
    assert pool(changed(pooled(CPU), DRIVERLESS.labels)) is None


def test_removing_the_label_releases_a_node():
    node = without_either(pooled(H100))
    result = assign([replace(node, labels={})])
    assert (result.pool_of, result.remembered) == ({"node-01": "cpu"}, {})


@pytest.mark.parametrize("seed", range(40))
def test_idempotent_and_independent_of_order(seed):
    rng = random.Random(seed)
    choices = [BY_PRODUCT, LINUX, ("cpu-odd", {"matchExpressions": [{"key": PRODUCT, "operator": "DoesNotExist"}]})]

    def disturb(node):
        if rng.random() < 0.3:
            other = rng.choice(list(NODES.values()))
            kept = {key: value for key, value in node.labels.items() if key == POOL_LABEL}
            return replace(other, name=node.name, labels=other.labels | kept, annotations=node.annotations)
        if rng.random() < 0.5:
            return rng.choice(OUTAGES)(node)
        annotations = node.annotations if rng.random() < 0.8 else {}
        return replace(
            node, labels={k: v for k, v in node.labels.items() if rng.random() < 0.9}, annotations=annotations
        )

    nodes = list(NODES.values())
    for _ in range(8):
        declared = rng.sample(choices, rng.randint(0, 3))
        result = assign(nodes, declared)
        assert repr(assign(rng.sample(nodes, len(nodes)), declared).pool_of) == repr(result.pool_of)
        assert assign(rng.sample(nodes, len(nodes)), declared) == result
        nodes = [written(node, result) for node in nodes]
        assert assign(nodes, declared) == result
        nodes = [disturb(node) for node in nodes]


def test_five_thousand_nodes():
    samples = [pooled(node) for node in NODES.values()]
    padding = {f"feature.node.kubernetes.io/cpu-cpuid.F{n}": "true" for n in range(100)}
    nodes = [replace(changed(samples[n % len(samples)], padding), name=f"n{n}") for n in range(5000)]
    start = time.process_time()
    result = assign(nodes, [BY_PRODUCT, LINUX])
    # Loose enough for a busy machine, and far below anything quadratic.
    assert time.process_time() - start < 3
    assert len(result.pool_of) == 5000
