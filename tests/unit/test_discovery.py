"""Discovery on the sample fleet, and on model-written nodes for the traps that it leaves out."""

import random
import re
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.node import Node
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.discovery.hardware import discover
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.discovery.resources import KNOWN

DATA = Path(__file__).parents[1] / "data"
NODES = {o["metadata"]["name"]: Node.from_object(o) for o in yaml.safe_load((DATA / "nodes.yaml").read_text())["items"]}
EXPECTED = yaml.safe_load((DATA / "nodes.expected.yaml").read_text())
FLEET = discover(list(NODES.values()), [])
GPU, AMD = "nvidia.com/gpu", "amd.com/gpu"
TYPE = "node.kubernetes.io/instance-type"
DNS_LABEL = re.compile("[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")


def look(labels, capacity=None, allocatable=None, slices=()):
    capacity = capacity or {}
    node = Node("n", labels, capacity=capacity, allocatable=capacity if allocatable is None else allocatable)
    return discover([node], slices)["n"]


def gfd(product, count, replicas=1, strategy="none"):
    values = {"product": product, "count": count, "replicas": replicas, "sharing-strategy": strategy}
    return {f"nvidia.com/gpu.{key}": str(value) for key, value in values.items()}


def mig(config):
    return {"nvidia.com/mig.config": config, "nvidia.com/mig.config.state": "success"}


def karpenter(name, memory, count=1, domain="karpenter.k8s.aws"):
    values = {"name": name, "memory": memory, "count": count, "manufacturer": "nvidia"}
    return {f"{domain}/instance-gpu-{key}": str(value) for key, value in values.items()}


def labels_of(name):
    return NODES[name].labels


@pytest.mark.parametrize("name", NODES)
def test_sample_node(name):
    found, expected, node = FLEET[name], EXPECTED["nodes"][name], NODES[name]
    for field in ("vendor", "resources", "physical_gpus", "sharing"):
        assert getattr(found, field) == expected[field], field
    assert bool(found.warnings) == expected["warn"]
    assert bool(found.resources and node.ready and not node.cordoned) == expected["counts_toward_quota"]


def test_sample_pools_group_as_expected():
    for group in EXPECTED["same_pool"]:
        assert len({FLEET[name].pool_name for name in group["nodes"]}) == 1
        healthy = [FLEET[name] for name in group["nodes"] if NODES[name].ready and not NODES[name].cordoned]
        assert {name: sum(each.resources[name] for each in healthy) for name in group["quota"]} == group["quota"]
    for group in EXPECTED["different_pools"]:
        assert len({FLEET[name].pool_name for name in group["nodes"]}) == len(group["nodes"])


def test_sample_pool_names():
    assert [each.pool_name for each in FLEET.values()] == [
        *["nvidia-h100-80gb-hbm3"] * 3,
        *["nvidia-a100-sxm4-40gb"] * 2,
        "nvidia-a100-sxm4-40gb-mig-1g5gb",
        "nvidia-a100-sxm4-80gb-mig-mixed-1g10gb-2g20gb-3g40gb-whole",
        "nvidia-t4-shared-x8",
        "nvidia-l40s-mps-x10-renamed",
        "nvidia-mixed-models",
        None,
        None,
        *["amd-mi300x"] * 2,
        "amd-mi300x-cpx-24gb",
        "amd-mi300x-cpx-nps1-spx-nps1",
        "intel-flex-170-shared-x10",
        "habana-gaudi",
        "aws-inferentia2",
        "google-tpu-v5-lite-podslice-4x4",
        "nvidia-l4-shared-x3",
        *["nvidia-t4"] * 2,
        "cpu",
    ]


def test_no_node_depends_on_another():
    assert {name: discover([node], [])[name] for name, node in NODES.items()} == FLEET


ACCELERATORS = """nvidia.com/gpu nvidia.com/gpu.shared nvidia.com/mig-1g.10gb.me nvidia.com/mig-1g.5gb.shared
    nvidia.com/mig-1c.3g.20gb amd.com/gpu amd.com/cpx_nps4 gpu.intel.com/xe gpu.intel.com/i915 habana.ai/gaudi
    aws.amazon.com/neuroncore aws.amazon.com/neurondevice google.com/tpu
    nvidia.com/a100 nvidia.com/gpu-v100 nvidia.com/rtx4090.shared huawei.com/Ascend910 huawei.com/Ascend310P-2c
    aliyun.com/gpu-mem volcano.sh/vgpu-number cambricon.com/mlu370"""
OTHERS = """cpu rdma/shared_mlx5 nvidia.com/gpumem nvidia.com/hostdev nvidia.com/GA102GL_A10 nvidiaxcom/gpu amd.com/nic
    gpu.intel.com/i915_monitoring gpu.intel.com/monitoring gpu.intel.com/millicores vpc.amazonaws.com/efa
    x.nvidia.com/gpu huawei.com/Ascend910B-memory volcano.sh/vgpu-cores nvidia.com/gpucores nvidia.com/rdma_a"""


@pytest.mark.parametrize("name", ACCELERATORS.split() + OTHERS.split())
def test_accelerator_names(name):
    assert (name in KNOWN) == bool(re.search(KNOWN.pattern, name)) == (name in ACCELERATORS.split())


def test_pattern_fits_in_a_cel_string():
    assert not re.search(r"""[\\'"]|\(\?""", KNOWN.pattern)


def test_countable_names():
    neuron = ["aws.amazon.com/neuroncore", "aws.amazon.com/neurondevice", "aws.amazon.com/neuron"]
    assert [KNOWN.countable(neuron[:n]) for n in (1, 2, 3)] == [[name] for name in neuron]
    assert KNOWN.countable(NODES["node-07"].capacity) == sorted(FLEET["node-07"].resources)


GKE_MIG = {"cloud.google.com/gke-accelerator": "nvidia-tesla-a100", "cloud.google.com/gke-gpu-partition-size": "1g.5gb"}
MI300X = {"amd.com/gpu.device-id": "74a1"}
ALL_SLICED = gfd("NVIDIA-H100", 1, 0) | {"nvidia.com/mig-1g.10gb.count": "7"}
# Pool, labels, resources, cards, sharing.
SOUND = [
    ("nvidia-gpu", {}, {GPU: 4}, 4, "none"),
    ("nvidia-gpu-shared-renamed", {}, {f"{GPU}.shared": 8}, None, "time-slicing"),
    ("nvidia-l4-mps-x4", gfd("NVIDIA-L4-SHARED", 2, 4, "mps"), {GPU: 8}, 2, "mps"),
    (
        "nvidia-l4-shared-x4-renamed-whole",
        gfd("NVIDIA-L4", 2, 4, "time-slicing"),
        {GPU: 1, f"{GPU}.shared": 4},
        2,
        "time-slicing",
    ),
    ("nvidia-a100-40gb-mig-1g10gb", gfd("A100-40GB-MIG-1g.10gb", 28), {GPU: 28}, 7, "mig-single"),
    ("nvidia-a100-80gb-mig-1g10gb", gfd("A100-80GB-MIG-1g.10gb", 28), {GPU: 28}, 4, "mig-single"),
    ("nvidia-a100-80gb-mig-1g10gb", gfd("A100-80GB-MIG-1g.10gb", 5), {GPU: 5}, None, "mig-single"),
    (
        "nvidia-a100-mig-3g20gb-shared-x2",
        gfd("A100-MIG-3g.20gb-SHARED", 4, 2, "time-slicing"),
        {GPU: 8},
        2,
        "mig-single",
    ),
    ("nvidia-h100-mig-mixed-1g10gb", ALL_SLICED, {GPU: 0, "nvidia.com/mig-1g.10gb": 7}, 1, "mig-mixed"),
    ("nvidia-a100-40gb-mig-1g5gb", GKE_MIG, {GPU: 14}, 2, "mig-single"),
    ("nvidia-a100-40gb", karpenter("a100", 40960, 8), {GPU: 8}, 8, "none"),
    ("nvidia-a100-80gb", karpenter("a100", 81920, 8, "eks.amazonaws.com"), {GPU: 8}, 8, "none"),
    ("nvidia-l4-3gb", karpenter("l4", 2861, 0), {GPU: 1}, None, "partitioned"),
    ("nvidia-l4-6gb", {TYPE: "g6f.2xlarge"}, {GPU: 1}, None, "partitioned"),
    ("nvidia-rtx-pro-6000", {TYPE: "g7e.12xlarge"}, {GPU: 2}, 2, "none"),
    ("nvidia-b300", {TYPE: "p6-b300.48xlarge"}, {GPU: 8}, 8, "none"),
    ("nvidia-gb300-mig-1g35gb", gfd("NVIDIA-GB300-MIG-1g.35gb", 28), {GPU: 28}, 4, "mig-single"),
    ("nvidia-h200-mig-1g35gb", gfd("NVIDIA-H200-MIG-1g.35gb", 28), {GPU: 28}, 7, "mig-single"),
    ("nvidia-rtx-mig-1g24gbgfx", gfd("RTX-MIG-1g.24gb.gfx", 8), {GPU: 8}, 2, "mig-single"),
    ("nvidia-a100-as-a100", gfd("NVIDIA-A100", 8), {"nvidia.com/a100": 8}, 8, "none"),
    ("nvidia-gpu-as-gpu-v100", {}, {GPU: 0, "nvidia.com/gpu-v100": 4}, 4, "none"),
    ("nvidia-gpu-aliyun", {}, {"aliyun.com/gpu-mem": 40, "aliyun.com/gpu-count": 4}, None, "partitioned"),
    ("nvidia-l4-volcano", gfd("NVIDIA-L4", 8), {GPU: 0, "volcano.sh/vgpu-number": 80}, 8, "partitioned"),
    ("nvidia-h100", gfd("NVIDIA-H100", 8), {GPU: 8, "nvidia.com/p0": 8, "nvidia.com/gpucores": 800}, 8, "none"),
    ("huawei-ascend910", {}, {"huawei.com/Ascend910": 8}, None, "none"),
    ("cpu", {}, {"nvidia.com/hostdev": 8, "devices.kubevirt.io/kvm": 1000, "acme.com/input": 1}, 0, "none"),
    ("nvidia-a10g", {TYPE: "g5.12xlarge"}, {GPU: 4}, 4, "none"),
    ("nvidia-a100-80gb", {TYPE: "Standard_NC24ads_A100_v4"}, {GPU: 1}, 1, "none"),
    ("nvidia-v100-16gb", {TYPE: "Standard_NC6s_v3"}, {GPU: 1}, 1, "none"),
    ("nvidia-h100", {TYPE: "Standard_ND96isr_H100_v5"}, {GPU: 8}, 8, "none"),
    ("nvidia-a10-1of6", {TYPE: "Standard_NV6ads_A10_v5"}, {GPU: 1}, None, "partitioned"),
    ("amd-mi300x", {TYPE: "Standard_ND96isr_MI300X_v5"}, {AMD: 8}, 8, "none"),
    ("amd-mi300x", MI300X, {AMD: 8}, 8, "none"),
    ("amd-mi210", {"beta.amd.com/gpu.device-id.740f": "2"}, {AMD: 2}, 2, "none"),
    ("amd-mi300x", MI300X | {"amd.com/gpu.product-name": "AMD_Radeon_Graphics"}, {AMD: 1}, 1, "none"),
    ("amd-mi300x-qpx", MI300X | {"amd.com/gpu.compute-memory-partition": "qpx_nps4"}, {AMD: 32}, 8, "partitioned"),
    ("amd-mi300x-dpx-96gb", MI300X | {"amd.com/gpu.vram": "96G"}, {AMD: 16}, 8, "partitioned"),
    ("amd-device-75ff-36gb", {"amd.com/gpu.device-id": "75ff", "amd.com/gpu.vram": "36G"}, {AMD: 8}, 8, "none"),
    ("amd-mi300x-spx-nps1", MI300X, {"amd.com/spx_nps1": 8}, 8, "none"),
    ("intel-device-9a49-xe", {"gpu.intel.com/device-id.0300-9a49.count": "1"}, {"gpu.intel.com/xe": 1}, 1, "none"),
    ("aws-trainium-cores", {TYPE: "trn1.32xlarge"}, {"aws.amazon.com/neuroncore": 32}, None, "none"),
    ("nvidia-l4-and-intel-gpu", gfd("NVIDIA-L4", 2), {GPU: 2, "gpu.intel.com/i915": 1}, 2, "none"),
    ("nvidia-l4", gfd("NVIDIA-L4", 2) | {"intel.feature.node.kubernetes.io/gpu": "true"}, {GPU: 2}, 2, "none"),
    ("cpu", {"nvidia.com/gpu.present": "false", TYPE: "Standard_D4s_v5"}, {GPU: 0}, 0, "none"),
    ("cpu-arm64", {"kubernetes.io/arch": "arm64", "kubernetes.io/os": "linux"}, {}, 0, "none"),
    ("cpu-windows", {"kubernetes.io/arch": "amd64", "kubernetes.io/os": "windows"}, {}, 0, "none"),
]


@pytest.mark.parametrize(("pool", "labels", "resources", "cards", "sharing"), SOUND, ids=[row[0] for row in SOUND])
def test_sound_node(pool, labels, resources, cards, sharing):
    found = look(labels, resources)
    assert (found.pool_name, found.physical_gpus, found.sharing, found.warnings) == (pool, cards, sharing, ())


STALE_MIG = {"nvidia.com/mig-1g.10gb": 7, "nvidia.com/mig-7g.80gb": 1}
TWO_AMD_MODELS = {"amd.com/gpu.device-id.74a1": "1", "amd.com/gpu.device-id.740f": "1"}
# A word of the first warning, pool, labels, resources.
SUSPECT = [
    ("invalid", None, gfd("NVIDIA-A100-MIG-INVALID", 0, 0), {}),
    ("virtual", None, gfd("A10", 1) | {"nvidia.com/gpu.workload.config": "vm-vgpu"}, {"nvidia.com/NVIDIA_A10-12Q": 2}),
    ("virtual", None, MI300X | {"amd.com/gpu.mode": "vf-passthrough"}, {AMD: 8}),
    ("driver", None, {TYPE: "inf2.xlarge"}, {}),
    ("driver", None, {"kubernetes.azure.com/accelerator": "nvidia"}, {}),
    ("driver", None, {"feature.node.kubernetes.io/amd-gpu": "true"}, {}),
    ("driver", "intel-gpu", labels_of("node-11"), {"gpu.intel.com/i915": 1}),
    ("Fewer", "nvidia-l4", gfd("NVIDIA-L4", 8), {GPU: 7}),
    ("several times", "nvidia-l4-shared-x100", gfd("NVIDIA-L4", 1), {GPU: 100}),
    ("advertised once", "nvidia-l4", gfd("NVIDIA-L4-SHARED", 2, 4, "time-slicing"), {GPU: 2}),
    ("disagree", "nvidia-l4-shared-x4", gfd("NVIDIA-L4", 2, 4), {GPU: 8}),
    ("disagree", "nvidia-l4", gfd("NVIDIA-L4-SHARED", 2), {GPU: 2}),
    ("not shared", "nvidia-l4-shared-x4-renamed", gfd("NVIDIA-L4", 2), {f"{GPU}.shared": 8}),
    ("renamed", "nvidia-l4-mps-x4-renamed", gfd("NVIDIA-L4-SHARED", 2, 4, "mps"), {f"{GPU}.shared": 8}),
    ("never reports", "nvidia-a100", {**gfd("A100", 2), "nvidia.com/mig.config.state": "invalid"}, {GPU: 2}),
    ("are whole", "nvidia-a100", {**gfd("A100", 2), **mig("all-1g.5gb")}, {GPU: 2}),
    ("all-disabled", "nvidia-a100", {**gfd("A100-MIG-1g.5gb", 14), **mig("all-disabled")}, {GPU: 2}),
    ("present is false", "nvidia-l4", {**gfd("NVIDIA-L4", 2), "nvidia.com/gpu.present": "false"}, {GPU: 2}),
    ("cloud's labels say t4", "nvidia-l4", {**gfd("NVIDIA-L4", 1), TYPE: "g4dn.xlarge"}, {GPU: 1}),
    ("acme.com/npu may be", "cpu", {}, {"acme.com/npu": 2}),
    ("gpu-train may be", "nvidia-gpu", {}, {GPU: 4, "nvidia.com/gpu-train": 4}),
    ("amd.com/mi300x may be", "cpu", {}, {"amd.com/mi300x": 8}),
    ("nvidia.com/big may be", None, gfd("NVIDIA-L4", 2), {"nvidia.com/big": 2}),
    ("stale", "nvidia-h100-mig-mixed-1g10gb-7g80gb", ALL_SLICED, STALE_MIG),
    ("repartition", "amd-mi300x-cpx-24gb", labels_of("node-13"), {AMD: 64}),
    ("repartition", "amd-mi300x", labels_of("node-15"), {AMD: 8}),
    ("failed card", "amd-mi300x", labels_of("node-13"), {AMD: 7}),
    ("failed card", "amd-mi300x-cpx-24gb", labels_of("node-15"), {AMD: 56}),
    ("several", "amd-mixed-models", TWO_AMD_MODELS, {AMD: 2}),
]


@pytest.mark.parametrize(("word", "pool", "labels", "resources"), SUSPECT, ids=[row[0] for row in SUSPECT])
def test_suspect_node(word, pool, labels, resources):
    found = look(labels, resources)
    assert found.pool_name == pool
    assert word in found.warnings[0]


def test_a_flipping_model_label_changes_nothing():
    one, other = look(gfd("NVIDIA-A100", 4), {GPU: 5}), look(gfd("NVIDIA-T400", 1), {GPU: 5})
    assert one == other
    assert (one.pool_name, one.model, one.model_labels) == ("nvidia-mixed-models", None, {})


def test_the_old_resource_after_a_reconfiguration_is_not_identity():
    slices = {"nvidia.com/mig-1g.10gb": 7}
    assert look(ALL_SLICED, slices | {GPU: 1}, slices).pool_name == look(ALL_SLICED, slices).pool_name


def test_unhealthy_devices_are_installed_but_not_allocatable():
    found = look(gfd("NVIDIA-L4", 2), {GPU: 2}, {GPU: 0})
    assert (found.pool_name, found.installed, found.resources) == ("nvidia-l4", {GPU: 2}, {})


def test_model_labels():
    assert FLEET["node-01"].model_labels == {"nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3"}
    assert list(FLEET["node-20"].model_labels.values()) == ["tpu-v5-lite-podslice", "4x4"]
    assert FLEET["node-22"].model_labels == {"karpenter.k8s.aws/instance-gpu-name": "t4"}
    assert FLEET["node-23"].model_labels == {TYPE: "Standard_NC4as_T4_v3"}


def test_long_names_are_cut_and_stay_apart():
    names = {look(gfd("X" * 60 + end, 1), {GPU: 1}).pool_name for end in "ab"}
    assert [len(name) for name in names] == [63, 63]


def test_garbage_in_labels_never_raises():
    rng = random.Random(1)
    garbage = ["", "0", "-1", "1.5", "1e9", "NaN", "²", "9" * 63, "9" * 18, "3", "G", "0G", "-MIG-", "_", "cpx"]
    pool = [*NODES.values(), *(Node("n", row[1], capacity=row[2], allocatable=row[2]) for row in SOUND)]
    for _ in range(5000):
        node = rng.choice(pool)
        labels = node.labels | rng.choice(pool).labels
        labels = {key: rng.choice(garbage) if rng.random() < 0.3 else value for key, value in labels.items()}
        found = discover([replace(node, labels=labels)], [])[node.name]
        assert found.resources == discover([node], [])[node.name].resources
        assert found.pool_name is None or DNS_LABEL.fullmatch(found.pool_name)
        assert len(found.model_labels) <= 4
        assert found.model_labels.items() <= labels.items()


def device(name, kind="gpu", counters=None, **attributes):
    attributes = {"type": kind, "productName": "NVIDIA H100 80GB HBM3", "uuid": name, **attributes}
    return {
        "name": name,
        "attributes": {key: {"string": value} for key, value in attributes.items()},
        "consumesCounters": [{"counterSet": counters}] if counters else None,
    }


def resource_slice(devices, driver="gpu.nvidia.com", generation=1, version="v1"):
    if version == "v1beta1":
        devices = [{"name": d["name"], "basic": {k: v for k, v in d.items() if k != "name"}} for d in devices]
    spec = {"driver": driver, "nodeName": "n", "pool": {"name": "n", "generation": generation}, "devices": devices}
    return {"apiVersion": f"resource.k8s.io/{version}", "spec": spec}


@pytest.mark.parametrize("version", ["v1", "v1beta2", "v1beta1"])
def test_dra_only_node(version):
    slices = [
        resource_slice([device(f"old-{n}") for n in range(8)], version=version),
        resource_slice([device("a")], generation=2, version=version),
        resource_slice([device("b")], generation=2, version=version),
        resource_slice([device("channel")], "compute-domain.nvidia.com", version=version),
        resource_slice([device("eth0")], "dra.net", version=version),
    ]
    found = look(labels_of("node-11"), slices=slices)
    assert (found.pool_name, found.dra_devices) == ("nvidia-h100-80gb-hbm3-dra", {"gpu.nvidia.com": 2})
    assert (found.resources, found.physical_gpus) == ({}, 2)
    assert found.warnings == ()


@pytest.mark.parametrize(
    ("devices", "count"),
    [
        ([device("a", counters="c"), device("m1", "mig", "c"), device("m2", "mig", "c")], 1),
        ([device("a"), device("m", "mig", parentUUID="a")], 1),
        ([device("a"), device("v", "vfio")], 1),
        ([device("m1", "mig", parentUUID="a"), device("m2", "mig", parentUUID="a")], 2),
    ],
)
def test_dra_counts_a_card_once(devices, count):
    found = look({}, slices=[resource_slice(devices)])
    assert (found.dra_devices, found.physical_gpus) == ({"gpu.nvidia.com": count}, 1)


def test_dra_beside_a_device_plugin_keeps_the_plugins_pool():
    found = look(labels_of("node-01"), {GPU: 8}, slices=[resource_slice([device("a")])])
    assert found.pool_name == "nvidia-h100-80gb-hbm3"
    assert "They count once" in found.warnings[0]


def test_dra_devices_may_name_their_own_node():
    published = resource_slice([device("a") | {"nodeName": "n"}, device("b") | {"nodeName": "other"}])
    del published["spec"]["nodeName"]
    assert look({}, slices=[published]).dra_devices == {"gpu.nvidia.com": 1}
