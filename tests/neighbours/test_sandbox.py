"""The real Karpenter and the real KAI work on the sandbox, with objects written by hand."""

from pathlib import Path
from typing import Any

import pytest

from tools.sandbox import NODE_CLASS, ApiError, Sandbox, fleet, wait_for

GPU = "nvidia.com/gpu"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"
NODES = "/api/v1/nodes"
JOBS = "/apis/batch/v1/namespaces/default/jobs"
PODS = "/api/v1/namespaces/default/pods"
KARPENTER = "/apis/karpenter.sh"
KAI = "/apis/kai.scheduler/v1"
QUEUES = "/apis/scheduling.run.ai/v2/queues"
IN_POOL = {"kai.scheduler/node-pool": "gpus"}

Object = dict[str, Any]


def create(box: Sandbox, path: str, kind: str, name: str, spec: Object, labels: Object | None = None) -> Object:
    version = "/".join(path.split("/")[2:4])
    return box.api.create(
        path, {"apiVersion": version, "kind": kind, "metadata": {"name": name, "labels": labels}, "spec": spec}
    )


def submit(box: Sandbox, name: str, gpus: int, labels: Object | None = None, **pod: Any) -> None:
    container = {"name": "main", "image": "none", "resources": {"limits": {GPU: gpus}}}
    spec = {"template": {"spec": {"restartPolicy": "Never", "containers": [container], **pod}}}
    create(box, JOBS, "Job", name, spec, labels)


def running_pod(box: Sandbox, job: str) -> Object:
    query = {"labelSelector": f"job-name={job}", "fieldSelector": "status.phase=Running"}
    return wait_for(f"the pod of {job} to run", lambda: box.api.list(PODS, **query), 120)[0]


def wait_ready(box: Sandbox, path: str) -> None:
    def ready() -> bool:
        conditions = (box.api.get(path) or {}).get("status", {}).get("conditions", [])
        return any(condition["type"] == "Ready" and condition["status"] == "True" for condition in conditions)

    wait_for(f"{path} to be ready", ready, 180)


def test_karpenter_launches_a_node_and_replaces_it_when_an_overlay_makes_it_dear(tmp_path: Path) -> None:
    with Sandbox(tmp_path, kueue=False, karpenter=True) as box:
        on_demand = {"key": "karpenter.sh/capacity-type", "operator": "In", "values": ["on-demand"]}
        template = {"spec": {"nodeClassRef": NODE_CLASS, "requirements": [on_demand]}}
        create(box, f"{KARPENTER}/v1/nodepools", "NodePool", "gpus", {"template": template})
        submit(box, "train", 1)
        node = box.api.request("GET", f"{NODES}/{running_pod(box, 'train')['spec']['nodeName']}")
        assert node["metadata"]["labels"][INSTANCE_TYPE] == "G"
        assert node["status"]["capacity"][GPU] == node["status"]["allocatable"][GPU] == "4"

        only_g = [{"key": INSTANCE_TYPE, "operator": "In", "values": ["G"]}]
        create(box, f"{KARPENTER}/v1alpha1/nodeoverlays", "NodeOverlay", "g", {"requirements": only_g, "price": "30"})
        wait_for("the dear node to go", lambda: not box.api.get(f"{NODES}/{node['metadata']['name']}"), 180)
        assert [node["metadata"]["labels"][INSTANCE_TYPE] for node in box.api.list(NODES)] == ["H"]


def test_kai_binds_a_job_and_holds_back_one_over_the_limit(tmp_path: Path) -> None:
    with Sandbox(tmp_path, kueue=False, kai=True) as box:
        box.add_nodes([fleet.node("cpu-1"), fleet.node("gpu-1", IN_POOL, {GPU: 8})])
        box.install_kai()
        create(box, f"{KAI}/schedulingshards", "SchedulingShard", "gpus", {"partitionLabelValue": "gpus"})
        wait_ready(box, f"{KAI}/configs/kai-config")
        wait_ready(box, f"{KAI}/schedulingshards/gpus")

        with pytest.raises(ApiError, match="denied the request"):
            create(box, QUEUES, "Queue", "no-resources", {})
        unlimited = {"quota": -1, "limit": -1, "overQuotaWeight": 1}
        resources = {"cpu": unlimited, "memory": unlimited, "gpu": {"quota": 2, "limit": 2, "overQuotaWeight": 1}}
        create(box, QUEUES, "Queue", "all", {"resources": resources}, IN_POOL)
        create(box, QUEUES, "Queue", "team", {"parentQueue": "all", "resources": resources}, IN_POOL)

        labels = {**IN_POOL, "kai.scheduler/queue": "team"}
        submit(box, "fits", 2, labels, schedulerName="kai-scheduler")
        assert running_pod(box, "fits")["spec"]["nodeName"] == "gpu-1"
        submit(box, "over", 1, labels, schedulerName="kai-scheduler")

        def verdicts() -> list[Object]:
            pods = box.api.list(PODS, labelSelector="job-name=over")
            return [condition for pod in pods for condition in pod["status"].get("conditions", [])]

        def counted() -> bool:
            status = box.api.request("GET", f"{QUEUES}/team").get("status", {})
            return [status.get(field, {}).get(GPU) for field in ("allocated", "requested")] == ["2", "3"]

        assert "OverLimit" in str(wait_for("the scheduler's verdict", verdicts))
        wait_for("the queue to count both jobs", counted)
