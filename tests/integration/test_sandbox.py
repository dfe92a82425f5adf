"""The sandbox behaves like a cluster where the other tests rely on it."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from tools.sandbox import ApiError, Sandbox, fleet, wait_for

KUEUE = "/apis/kueue.x-k8s.io/v1beta2"
JOBS = "/apis/batch/v1/namespaces/default/jobs"
PODS = "/api/v1/namespaces/default/pods"
DEPLOYMENT = "/apis/apps/v1/namespaces/kueue-system/deployments/kueue-controller-manager"

QUEUES = """
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: a100}
spec:
  nodeLabels: {nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: all}
spec:
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [nvidia.com/gpu]
      flavors: [{name: a100, resources: [{name: nvidia.com/gpu, nominalQuota: 8}]}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: main, namespace: default}
spec: {clusterQueue: all}
"""


@pytest.fixture(scope="module")
def box(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Sandbox]:
    with Sandbox(
        tmp_path_factory.mktemp("sandbox"), operators=["jobset"], visibility=Sandbox.visibility_works()
    ) as box:
        box.add_nodes(fleet.mixed())
        box.install_kueue()
        box.kubectl("apply", "-f", "-", input=QUEUES)
        yield box


def queued(name: str) -> dict[str, Any]:
    return {"name": name, "labels": {"kueue.x-k8s.io/queue-name": "main"}}


def job_spec() -> dict[str, Any]:
    container = {"name": "main", "image": "none", "resources": {"limits": {"nvidia.com/gpu": 2}}}
    return {"template": {"spec": {"restartPolicy": "Never", "containers": [container]}}}


def running_pod(box: Sandbox, selector: str) -> dict[str, Any]:
    query = {"labelSelector": selector, "fieldSelector": "status.phase=Running"}
    return wait_for(f"a running pod with {selector}", lambda: box.api.list(PODS, **query))[0]


def alive(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def test_a_job_is_admitted_placed_and_completed(box: Sandbox) -> None:
    created = box.api.create(JOBS, {"metadata": queued("train"), "spec": job_spec()})
    assert created["spec"]["suspend"], "Kueue's webhook suspends a queued Job"

    pod = running_pod(box, "job-name=train")
    assert pod["spec"]["nodeName"].startswith("a100-")

    box.complete_pod("default", pod["metadata"]["name"])
    wait_for("the Job to succeed", lambda: box.api.get(f"{JOBS}/train")["status"].get("succeeded"))


def test_a_jobset_runs_and_a_deleted_pod_goes(box: Sandbox) -> None:
    path = "/apis/jobset.x-k8s.io/v1alpha2/namespaces/default/jobsets"
    spec = {"replicatedJobs": [{"name": "workers", "template": {"spec": job_spec()}}]}
    box.api.create(
        path, {"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "metadata": queued("set"), "spec": spec}
    )
    pod = running_pod(box, "jobset.sigs.k8s.io/jobset-name=set")

    box.api.delete(f"{PODS}/{pod['metadata']['name']}")
    wait_for("the pod to go", lambda: box.api.get(f"{PODS}/{pod['metadata']['name']}") is None)


def test_the_visibility_api_answers(box: Sandbox) -> None:
    if not box.settings.visibility:
        pytest.skip("this machine allows no user namespaces")
    box.kubectl("wait", "--for=condition=Available", "apiservice/v1beta2.visibility.kueue.x-k8s.io")
    assert box.api.get("/apis/visibility.kueue.x-k8s.io/v1beta2/clusterqueues/all/pendingworkloads")


def test_the_audit_log_holds_only_the_requests_under_test(box: Sandbox) -> None:
    mark = box.audit.mark()
    box.api.create("/api/v1/namespaces", {"metadata": {"name": "by-tester"}})
    box.kubectl("--kubeconfig", box.kubeconfig, "create", "namespace", "by-admin", "--dry-run=server")
    box.kubectl("--kubeconfig", box.kubeconfig_for("ada", ["vision"]), "auth", "whoami")

    writes = box.audit.writes_since(mark)
    assert [(event.resource, event.dry_run, event.code) for event in writes] == [("namespaces", True, 201)]
    assert {event.user for event in box.audit.since(mark, user=None)} == {"gpufleet-admin", "ada"}


def test_a_held_kueue_refuses_and_a_broken_template_never_rolls_out(box: Sandbox) -> None:
    containers = box.api.get(DEPLOYMENT)["spec"]["template"]["spec"]["containers"]
    starts = box.kueue_starts()

    box.hold_kueue()
    assert "availableReplicas" not in box.api.get(DEPLOYMENT)["status"]
    with pytest.raises(ApiError, match="failed calling webhook"):
        box.api.create(JOBS, {"metadata": queued("refused"), "spec": job_spec()})

    broken = [{**containers[0], "args": [*containers[0]["args"], "--no-such-flag"]}]
    box.api.patch(DEPLOYMENT, {"spec": {"template": {"spec": {"containers": broken}}}})
    box.release_kueue()
    wait_for("Kueue to crash and start again", lambda: box.kueue_starts() >= starts + 2)
    deployment = box.api.get(DEPLOYMENT)
    assert deployment["status"]["observedGeneration"] == deployment["metadata"]["generation"]
    assert "availableReplicas" not in deployment["status"]

    box.api.patch(DEPLOYMENT, {"spec": {"template": {"spec": {"containers": containers}}}})
    box.wait_for_kueue()


def test_everything_listens_on_loopback_only(box: Sandbox) -> None:
    pids = box.status()["pids"].values()
    # realpath, unlike readlink, does not mind a descriptor that has just been closed.
    ours = {Path(os.path.realpath(fd)).name for pid in pids for fd in Path(f"/proc/{pid}/fd").iterdir()}
    rows = [line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()[1:]]
    listening = {row[1].partition(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in ours}
    assert listening == {"0100007F"}


@pytest.mark.parametrize("ending", ["stop", "parent killed", "supervisor killed"])
def test_no_process_is_left(tmp_path: Path, ending: str) -> None:
    script = (
        "import sys; from tools.sandbox import Sandbox;"
        "box = Sandbox(sys.argv[1], kueue=False, scheduler=False, controller_manager=False).start();"
        "print(flush=True); sys.stdin.read()"
    )
    command = [sys.executable, "-c", script, tmp_path]
    root = Path(__file__).parents[2]
    with subprocess.Popen(command, cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        box = Sandbox.attach(tmp_path)
        pids = box.status()["pids"]
        assert set(pids) == {"supervisor", "etcd", "kube-apiserver"}

        if ending == "stop":
            box.stop()
        else:
            os.kill(parent.pid if ending == "parent killed" else pids["supervisor"], signal.SIGKILL)
        wait_for("every process to end", lambda: not (box.running or any(map(alive, pids.values()))), timeout=10)
