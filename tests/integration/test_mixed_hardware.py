"""Jobs on a cluster with two architectures, slices, system nodes and other makers' accelerators."""

from functools import partial

import pytest

from tests.support.admission import create, pod, refusal, service
from tests.support.cluster import started
from tests.support.hardware import ARCH, ARM_TAINT, arm, system, time_sliced
from tests.support.insight import report, why
from tools.driver.jobs import GPU, PRIORITY_LABEL, job, pod_spec
from tools.sandbox import fleet, wait_for

DEVICES = {
    "ascend": "huawei.com/Ascend910",
    "renamed": "nvidia.com/a30",
    "aliyun": "aliyun.com/gpu-mem",
    "volcano": "volcano.sh/vgpu-number",
    "declared": "acme.com/x1",
}
NODES = [
    system("addons"),
    fleet.node("x86", cpu=4),
    arm("arm-cpu"),
    arm("arm-gpu", fleet.nvidia_labels("NVIDIA-GH200", 8), {GPU: 8}),
    fleet.a100("whole"),
    time_sliced("sliced"),
    fleet.node("hami", {"gpu": "on"}, {"nvidia.com/gpu-v100": 20}),
    *(fleet.node(name, resources={resource: 8}) for name, resource in DEVICES.items()),
]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with started(tmp_path_factory, NODES) as cluster:
        cluster.base |= {"gpufleet_teams": ["a"], "gpufleet_accelerators": ["acme.com/x*"]}
        cluster.converge()
        cluster.assert_converged()
        yield cluster


@pytest.fixture(autouse=True)
def _idle(cluster):
    yield
    cluster.clear_jobs()


def node_of(cluster, name, resources, tolerations=(), **options):
    made = job(name, "a", "a", resources, **options)
    made["spec"]["template"]["spec"]["tolerations"] = list(tolerations)
    return cluster.wait_running(cluster.submit(made))[0]


def test_whole_cards_go_first_and_another_architecture_only_on_request(cluster):
    assert [node_of(cluster, f"j{n}", {GPU: count}) for n, count in enumerate((4, 16))] == ["whole", "sliced"]
    assert cluster.wait_pending(cluster.submit(job("third", "a", "a", {GPU: 1})))
    assert node_of(cluster, "arm", {GPU: 1}, [ARM_TAINT], selector={ARCH: "arm64"}) == "arm-gpu"


def test_jobs_without_gpus_stay_on_their_architecture_and_off_system_nodes(cluster):
    assert node_of(cluster, "first", {"cpu": 4}) == "x86"
    others = [node_of(cluster, "any", {"cpu": 4}), node_of(cluster, "amd", {"cpu": 4}, selector={ARCH: "amd64"})]
    assert not {"addons", "arm-cpu", "arm-gpu"} & set(others)
    assert node_of(cluster, "arm", {"cpu": 4}, [ARM_TAINT], selector={ARCH: "arm64"}).startswith("arm-")


def test_every_kind_of_accelerator_is_queued_guarded_and_reported(cluster):
    for name, resource in DEVICES.items():
        assert node_of(cluster, name, {resource: 2}) == name
        assert "must name a queue" in refusal(cluster.api, {**pod("p", "a"), "spec": pod_spec({resource: 1})})
    rows = report(cluster, accelerators=["acme.com/x*"])["report"]["pools"]
    assert {row["resource"]: row["installed"] for row in rows if row["main"] and row["in_use"] == 2} == dict.fromkeys(
        DEVICES.values(), 8
    )


def test_a_job_for_part_of_a_card_is_admitted_to_the_pool_that_shares_them(cluster):
    for name, resources, pool in (
        ("hami", {"nvidia.com/gpu-v100": 1, "nvidia.com/gpumem": 4000, "nvidia.com/gpucores": 25}, "as-gpu-v100"),
        ("volcano", {"volcano.sh/vgpu-number": 1, "volcano.sh/vgpu-memory": 4000}, "volcano"),
    ):
        submitted = cluster.submit(job(name, "a", "a", resources))
        assert wait_for("its admission", partial(cluster.flavor, submitted)) == f"nvidia-gpu-{pool}"


def test_a_job_for_one_host_is_told_the_pool_to_select(cluster):
    host = {"kubernetes.io/hostname": "sliced"}
    pinned = job("pinned", "a", "a", {GPU: 1}, selector=host)
    assert "nodeSelector: `gpufleet/pool: nvidia-a10-shared-x4`" in refusal(cluster.api, pinned)
    assert node_of(cluster, "again", {GPU: 1}, selector={**host, "gpufleet/pool": "nvidia-a10-shared-x4"}) == "sliced"
    lost = cluster.submit(job("lost", "a", "a", {GPU: 1}, selector={"kubernetes.io/hostname": "nowhere"}))
    why(cluster, lost, "pods_unplaced", "No node of the cluster has what it selects")


def test_explain_names_a_priority_class_that_does_not_exist(cluster):
    labelled = cluster.submit(job("labelled", "a", "a", labels={PRIORITY_LABEL: "hihg"}))
    why(cluster, labelled, "missing_priority_class", "WorkloadPriorityClass hihg, which does not exist")
    named = job("named", "a", "a")
    named["spec"]["template"]["spec"]["priorityClassName"] = "urgent"
    why(cluster, cluster.submit(named), "missing_priority_class", "PriorityClass urgent, which does not exist")


def test_a_service_whose_pods_are_refused_is_refused_or_explained(cluster):
    for kind in ("Deployment", "StatefulSet"):
        assert "can never start" in refusal(cluster.api, service(kind, "huge", "a", "a", gpus=17))
    lacking = service("Deployment", "serve", "a", "a")
    lacking["spec"]["template"]["spec"]["serviceAccountName"] = "nobody"
    why(cluster, create(cluster.api, lacking), "pods_refused", 'serviceaccount "nobody" not found')
    cluster.delete("Deployment", "serve", "a")


def test_a_new_accelerator_moves_its_nodes_and_keeps_their_work(cluster):
    cluster.box.add_nodes([fleet.node("new", resources={"acme.com/npu": 2})])
    assert "acme.com/npu may be an accelerator" in " ".join(cluster.converge().warnings)
    running = cluster.submit(job("old", "a", "a", {"acme.com/npu": 2}))
    assert cluster.wait_running(running) == ["new"]
    unqueued = service("Deployment", "loose", "a", gpus=0)
    unqueued["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"]["acme.com/npu"] = "1"
    create(cluster.api, unqueued)

    before, declared = cluster.pods(running), {"gpufleet_accelerators": ["acme.com/*"]}
    assert "add `shrink`" in cluster.refusal(declared)
    assert "next pods of Deployment a/loose" in cluster.refusal({**declared, "gpufleet_allow": "shrink"})
    warnings = " ".join(cluster.converge({**declared, "gpufleet_allow": "shrink, drain"}).warnings)
    assert "Pool cpu loses nodes" in warnings
    assert (cluster.pods(running), cluster.flavor(running)) == (before, "cpu")
    assert cluster.quota("a", "acme-npu", "acme.com/npu") == "2"
