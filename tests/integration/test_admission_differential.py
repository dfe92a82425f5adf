"""The limits policy against the real Kueue. In the mode warn, one Job gets the verdicts of both."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.pod_spec import pod_requests, selects_node
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.quantity import amount, amounts

from tests.support.admission import resource_group
from tests.support.cluster import started
from tests.support.random_jobs import random_job
from tools.driver.jobs import GPU
from tools.sandbox import fleet, wait_for
from tools.sandbox.settings import LIGHT_CONTROLLERS

SEED, JOBS_PER_LAYOUT = 20_240_607, 60
H100, A100 = "nvidia-h100-80gb-hbm3", "nvidia-a100-sxm4-80gb"
NODES = [*fleet.mixed(), fleet.node("cpu-fat", cpu="16", memory="1024Gi")]
FLAVORS = {
    "big": {"nodeLabels": {"nvidia.com/gpu.family": "hopper"}},
    "small": {"nodeLabels": {"nvidia.com/gpu.family": "ampere"}},
    "any": {},
    "spot": {"nodeTaints": [{"key": "spot", "value": "true", "effect": "NoSchedule"}]},
}


def quotas(gpus, cpu="40500m", memory="100G"):
    return {"cpu": cpu, "memory": memory, GPU: gpus}


def spec(*groups, **fields):
    return {"resourceGroups": list(groups), **fields}


COHORTS = {
    "root": spec(resource_group(big=quotas(3, 7, "9Gi"))),
    "left": spec(resource_group(big=quotas((1, 4, 2), (2, 9, None), (0, None, "1Gi"))), parentName="root"),
    "right": spec(resource_group(big=quotas((2, None, 3), 0, 0)), parentName="root"),
}
QUEUES = {
    "alone": spec(resource_group(big={**quotas(12), "pods": 20}, small={**quotas(6, 90, "1500Mi"), "pods": 30})),
    "lender": spec(resource_group(big=quotas((10, 1, 4)), small=quotas((8, None, 0))), cohortName="flat"),
    "borrower": spec(resource_group(big=quotas(2, (1, "2500m", None)), small=quotas(3)), cohortName="flat"),
    "leaf": spec(resource_group(big=quotas((4, None, 1))), cohortName="left"),
    "cousin": spec(resource_group(big=quotas((6, 20, None), (10, 20, 5))), cohortName="right"),
    "split": spec(
        resource_group(any={"cpu": 30, "memory": "64Gi"}, spot={"cpu": 50, "memory": "32Gi"}),
        resource_group(big={GPU: 5}, small={GPU: 8}),
    ),
    "defaults": spec(resource_group(small=quotas(8, 12, "24Gi"))),
}
# The queues of one layout share quota, so they take one Job at a time.
LAYOUTS = [
    ["vision", "speech", "robots"],
    ["alone"],
    ["lender", "borrower"],
    ["leaf", "cousin"],
    ["split"],
    ["defaults"],
]
VARIABLES = {
    "gpufleet_admission_mode": "warn",
    "gpufleet_kueue_config": {"clientConnection": {"qps": 1000, "burst": 1000}},
    "gpufleet_teams": [
        {"name": "vision", "quota": {H100: 8}, "borrow": {H100: 3}},
        {"name": "speech", "quota": {H100: 4, A100: 6}, "lend": {A100: 1}},
        {"name": "robots", "borrow": False},
    ],
    "gpufleet_resource_flavors": [{"name": name, "spec": flavor} for name, flavor in FLAVORS.items()],
    "gpufleet_cluster_queues": [{"name": name, "spec": queue, "namespaces": [name]} for name, queue in QUEUES.items()],
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with started(tmp_path_factory, NODES, scheduler=False, kubelet=False, controllers=LIGHT_CONTROLLERS) as cluster:
        cluster.converge(VARIABLES)
        for name, cohort in COHORTS.items():
            cluster.create("Cohort", name, spec=cohort)
        limits = [{"type": "Container", "defaultRequest": {"cpu": "500m", "memory": "1Gi"}}]
        cluster.create("LimitRange", "defaults", "defaults", spec={"limits": limits})
        cluster.converge(VARIABLES, ["admission"])
        yield cluster


def edges(cluster, queue):
    """Yield (flavor, resource, limit). A wrong limit shows too: Kueue disagrees either at it or one unit over."""
    record = cluster.get("Namespace", queue)["metadata"]["annotations"][f"limits.gpufleet/{queue}"].split("|")
    for flavor in ";".join(record[4:]).split(";"):
        name, maxima, *_ = flavor.split(" ")
        for resource, most in zip(record[1].split(","), maxima.split(","), strict=True):
            if resource in ("cpu", "memory", GPU, "amd.com/gpu") and most not in ("", "0"):
                yield name, resource, amount(resource, most)


def kueues_verdict(cluster, job):
    """Return the Workload once it is admitted, or pending for a reason that waiting does not cure."""

    def decided():
        workload = cluster.workload(job) or {}
        for condition in workload.get("status", {}).get("conditions", []):
            if condition["type"] == "QuotaReserved" and "unused quota" not in condition["message"]:
                return workload, condition["message"]
        return None

    workload, message = wait_for(f"Kueue's verdict on {job['metadata']['name']}", decided)
    namespace, name = job["metadata"]["namespace"], workload["metadata"]["name"]
    cluster.delete("Job", job["metadata"]["name"], namespace)
    wait_for("an idle cohort", lambda: cluster.delete("Workload", name, namespace) is None)
    return workload["status"].get("admission"), message


def fits_a_node(job, flavor_labels, nodes):
    pod = job["spec"]["template"]["spec"]
    return any(
        flavor_labels.items() <= node["metadata"]["labels"].items()
        and selects_node(pod, node["metadata"]["name"], node["metadata"]["labels"])
        and all(n <= amounts(node["status"]["allocatable"]).get(r, 0) for r, n in pod_requests(pod).items())
        for node in nodes
    )


def test_the_policy_agrees_with_kueue(cluster):
    labels = {f["metadata"]["name"]: f.get("spec", {}).get("nodeLabels", {}) for f in cluster.list("ResourceFlavor")}
    nodes = cluster.list("Node")
    pod_level = not cluster.box.settings.kubernetes.startswith(("1.30", "1.31", "1.32", "1.33"))

    def trial(rng, number, queue, limits):
        flavor, resource, limit = rng.choice(limits)
        edge = rng.choice(["at", "at", "over", "over", "elsewhere"])
        total = {"at": limit, "over": limit + 1, "elsewhere": rng.randint(1, 2 * limit)}[edge]
        if edge == "elsewhere" and rng.random() < 0.2:
            resource, total = "example.com/fpga", 1
        job = random_job(rng, f"job-{number}", queue, queue, resource, total, labels[flavor], pod_level)
        created = cluster.submit(job)
        refused = any("gpufleet-job-limits" in warning for warning in cluster.api.warnings)
        admission, message = kueues_verdict(cluster, created)
        if admission:
            assigned = admission["podSetAssignments"][0].get("flavors", {}).values()
            required = {key: value for name in assigned for key, value in labels[name].items()}
            verdict = "runs" if fits_a_node(job, required, nodes) else "fits no node"
        # Kueue names a Job's full size even if its least size only lacks nodes.
        elif "> maximum capacity" in message and not (edge == "at" and job["metadata"].get("annotations")):
            verdict = "over the maximum"
        else:
            verdict = "not covered" if "unavailable in ClusterQueue" in message else "pending otherwise"
        return verdict, refused, edge, job, message

    def trials(queues):
        rng, limits = random.Random(f"{SEED} {queues}"), {queue: list(edges(cluster, queue)) for queue in queues}
        chosen = rng.choices(queues, k=JOBS_PER_LAYOUT)
        return [trial(rng, number, queue, limits[queue]) for number, queue in enumerate(chosen)]

    with ThreadPoolExecutor(len(LAYOUTS)) as pool:
        results = [result for layout in pool.map(trials, LAYOUTS) for result in layout]

    for (verdict, refused), number in sorted(Counter(result[:2] for result in results).items()):
        print(f"{number:4} {verdict}, {'refused' if refused else 'let through'}")
    expected = {"runs": False, "over the maximum": True, "not covered": True}
    assert [result for result in results if expected.get(result[0], result[1]) != result[1]] == []
    by_edge = Counter((verdict, edge) for verdict, _, edge, *_ in results)
    assert by_edge["runs", "at"] >= 50
    assert by_edge["over the maximum", "over"] >= 50
