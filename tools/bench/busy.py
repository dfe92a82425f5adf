"""Fills a converged cluster with Workloads: one runs on each GPU of quota, and many more wait.

Kueue makes one running and one waiting Workload from real Jobs. It is then stopped, and copies of the two go straight
into the sandbox's etcd. Through the API server each would take two validated writes and a call to Kueue's webhook.
"""

import base64
import json
import re
import uuid
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import urllib3

from tools.bench import fleets
from tools.driver.cluster import Cluster
from tools.driver.jobs import GPU, job
from tools.sandbox import wait_for
from tools.sandbox.api import Object
from tools.sandbox.settings import KUEUE_DEPLOYMENT, KUEUE_NAMESPACE

# It may hold 12 H100: 4 of its own and 8 borrowed.
_MODEL_TEAM = fleets.team_name(0)
# etcd takes at most 128 operations and 1.5 MiB in a transaction.
_BATCH = 100


@dataclass(frozen=True)
class Load:
    running: int
    waiting: int
    mean_bytes: int


@dataclass(frozen=True)
class _Gpu:
    """One GPU of a team's own quota."""

    team: str
    flavor: str
    resource: str


def serve_only_stored_versions(cluster: Cluster) -> None:
    """Have runs install Kueue's CRDs without v1beta1. Call it before the first run.

    The API server caches each served version, and Kueue converts between them. With Kueue stopped, the cache of
    v1beta1 would fail and list all Workloads again, without end.
    """
    manifest = Path(str(cluster.base["gpufleet_kueue_manifest"])).read_text()
    edited = re.sub(r"served: true(\s+storage: false)", r"served: false\1", manifest)
    cluster.base["gpufleet_kueue_manifest"] = str(cluster.write("manifests.yaml", edited))


def fill(cluster: Cluster, waiting_per_running: int) -> Load:
    running_model, waiting_model = _models(cluster)
    _stop_kueue(cluster)
    gpus = list(_own_gpus(cluster))
    teams = sorted({gpu.team for gpu in gpus})
    waiting_teams = list(islice(cycle(teams), len(gpus) * waiting_per_running))

    def workloads() -> Iterator[Object]:
        for number, gpu in enumerate(gpus):
            workload = _copy(running_model.replace(GPU, gpu.resource), gpu.team, f"train-{number:05}")
            for assignment in workload["status"]["admission"]["podSetAssignments"]:
                assignment["flavors"] = dict.fromkeys(assignment["flavors"], gpu.flavor)
            yield workload
        for number, team in enumerate(waiting_teams):
            yield _copy(waiting_model, team, f"sweep-{number:05}")

    size = _store(cluster, workloads())
    running, waiting = Counter(gpu.team for gpu in gpus), Counter(waiting_teams)
    for team in teams:
        counts = {"admittedWorkloads": running[team], "reservingWorkloads": running[team]}
        for path in (cluster.path("ClusterQueue", team), cluster.path("LocalQueue", team, team)):
            cluster.api.patch(f"{path}/status", {"status": {**counts, "pendingWorkloads": waiting[team]}})
    return Load(len(gpus), len(waiting_teams), size // (len(gpus) + len(waiting_teams)))


def _training_job(name: str, gpus: int, selector: dict[str, str] | None = None) -> Object:
    resources = {GPU: gpus, "cpu": 8 * gpus, "memory": f"{64 * gpus}Gi"}
    body: Object = job(name, _MODEL_TEAM, _MODEL_TEAM, resources, selector=selector)
    pod = body["spec"]["template"]["spec"]
    pod["volumes"] = [
        {"name": "data", "persistentVolumeClaim": {"claimName": "datasets"}},
        {"name": "shm", "emptyDir": {"medium": "Memory", "sizeLimit": "16Gi"}},
    ]
    pod["containers"][0] |= {
        "command": ["torchrun", f"--nproc-per-node={gpus}", "train.py"],
        "args": ["--config=/data/configs/base.yaml", "--epochs=90", f"--output=/data/runs/{name}"],
        "env": [{"name": f"TRAINING_SETTING_{number}", "value": f"value-{number}"} for number in range(8)],
        "volumeMounts": [{"name": "data", "mountPath": "/data"}, {"name": "shm", "mountPath": "/dev/shm"}],
    }
    return body


def _models(cluster: Cluster) -> tuple[str, str]:
    """Return, as JSON, Kueue's Workloads for a running Job of 1 GPU and a waiting one of 8. Both Jobs are deleted."""

    def workload_once(submitted: Object, kind: str, status: str) -> Object:
        def found() -> Object | None:
            workload = cluster.workload(submitted) or {}
            conditions = workload.get("status", {}).get("conditions", [])
            return workload if any((each["type"], each["status"]) == (kind, status) for each in conditions) else None

        return wait_for(f"{kind} to be {status} for the Job {submitted['metadata']['name']}", found, 120)

    running = cluster.submit(_training_job("model-running", 1))
    workload_once(running, "Admitted", "True")
    # No Job controller runs here.
    path = cluster.path("Job", "model-running", _MODEL_TEAM)
    wait_for("Kueue to start the Job", lambda: not cluster.api.request("GET", path)["spec"]["suspend"], 120)
    started = {"startTime": running["metadata"]["creationTimestamp"], "active": 1, "ready": 1}
    cluster.api.patch(f"{path}/status", {"status": started})
    workload_once(cluster.submit(_training_job("in-the-way", 8, fleets.H100)), "Admitted", "True")
    waiting = cluster.submit(_training_job("model-waiting", 8, fleets.H100))
    waiting_model = workload_once(waiting, "QuotaReserved", "False")
    running_model = workload_once(running, "Admitted", "True")
    cluster.clear_jobs()
    return json.dumps(running_model), json.dumps(waiting_model)


def _stop_kueue(cluster: Cluster) -> None:
    """Stop Kueue, which would act on Workloads that have no Job, and report its Deployment as ready all the same."""
    path = cluster.path("Deployment", KUEUE_DEPLOYMENT, KUEUE_NAMESPACE)
    ready = cluster.api.request("GET", path)["status"]
    cluster.box.hold_kueue()
    cluster.api.patch(f"{path}/status", {"status": {**ready, "unavailableReplicas": None}})


def _own_gpus(cluster: Cluster) -> Iterator[_Gpu]:
    for queue in cluster.list("ClusterQueue"):
        for flavor in (each for group in queue["spec"]["resourceGroups"] for each in group["flavors"]):
            for quota in flavor["resources"]:
                if quota["name"].endswith("/gpu"):
                    gpu = _Gpu(queue["metadata"]["name"], flavor["name"], quota["name"])
                    yield from [gpu] * int(quota["nominalQuota"])


def _copy(model: str, team: str, job_name: str) -> Object:
    """Replace names in the text, because they also stand in labels, messages and managedFields."""
    owner = json.loads(model)["metadata"]["ownerReferences"][0]
    text = model.replace(_MODEL_TEAM, team).replace(owner["name"], job_name).replace(owner["uid"], str(uuid.uuid4()))
    workload: Object = json.loads(text)
    workload["metadata"]["uid"] = str(uuid.uuid4())
    del workload["metadata"]["resourceVersion"]
    return workload


def _store(cluster: Cluster, workloads: Iterator[Object]) -> int:
    """Put the Workloads where the API server keeps them, and return their size in bytes."""
    arguments = Path(f"/proc/{cluster.box.status()['pids']['etcd']}/cmdline").read_text().split("\0")
    [url] = (each.partition("=")[2] for each in arguments if each.startswith("--listen-client-urls="))
    size = 0
    with urllib3.connection_from_url(url, retries=False, timeout=120) as etcd:
        while batch := list(islice(workloads, _BATCH)):
            puts = []
            for workload in batch:
                key = "/registry/kueue.x-k8s.io/workloads/{namespace}/{name}".format_map(workload["metadata"])
                value = json.dumps(workload, separators=(",", ":"))
                puts.append({"requestPut": {"key": _base64(key), "value": _base64(value)}})
                size += len(value)
            response = etcd.request("POST", "/v3/kv/txn", json={"success": puts})
            if response.status != 200:
                raise SystemExit(f"etcd refused the Workloads: {response.data.decode()}")
    return size


def _base64(text: str) -> str:
    return base64.b64encode(text.encode()).decode()
