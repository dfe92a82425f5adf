"""docs/adoption.md, followed on a busy cluster that has never had Kueue."""

import re

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._import.importing import import_inventory
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._kubectl.preview import preview
from ansible_collections.gpufleet.kueue.plugins.module_utils._run.pipeline import plan_removal, run_removal

from tests.support.admission import create, pod, refusal, service
from tests.support.cluster import started
from tests.support.contention import finish, h100_nodes
from tests.support.importing import variables_in
from tests.support.insight import client_of, report, shell
from tools.driver.ansible import ROOT
from tools.driver.cluster import held_gpus
from tools.driver.jobs import GPU, job
from tools.sandbox import wait_for

pytestmark = pytest.mark.extended

POOL = "nvidia-h100-80gb-hbm3"
HELD = {"vision": 32, "speech": 24, "serving": 14, "gpu-operator": 2}


def pods(cluster):
    return {each["metadata"]["uid"] for each in cluster.list("Pod") if "deletionTimestamp" not in each["metadata"]}


def outside(cluster):
    return {row["name"]: (row["team"], row["gpus"], *row["refused"]) for row in report(cluster)["report"]["outside"]}


def test_from_a_busy_cluster_to_enforced_queues_and_back(tmp_path_factory):
    with started(tmp_path_factory, [{**node, "spec": {}} for node in h100_nodes(12)]) as cluster:
        kubectl, client = cluster.box.kubectl, client_of(cluster)
        for namespace in HELD:
            cluster.create("Namespace", namespace)
            wait_for("its account", lambda namespace=namespace: cluster.get("ServiceAccount", "default", namespace))
        kubectl("-nvision", "create", "rolebinding", "editors", "--clusterrole=cluster-admin", "--group=vision")
        kubectl("-nvision", "create", "rolebinding", "viewers", "--clusterrole=view", "--user=auditor")
        kubectl("-nspeech", "create", "quota", "gpus", f"--hard=requests.{GPU}=40")
        train = cluster.submit(job("train", "vision", None, {GPU: 8}, pods=4))
        cluster.submit(job("asr", "speech", None, {GPU: 8}, pods=2))
        logs = service("Deployment", "logs", "speech", gpus=0)
        logs["spec"]["template"]["spec"]["hostPID"] = True
        for obj in (
            *(pod("notebook", "speech", gpus=8), pod("validator", "gpu-operator", gpus=2), logs),
            *(service("Deployment", "api", "serving", gpus=8), service("StatefulSet", "model", "serving", gpus=6)),
        ):
            create(cluster.api, obj)
        wait_for("72 GPUs to be held", lambda: held_gpus(cluster) == HELD)
        before = pods(cluster)

        with cluster.no_writes():
            imported = import_inventory([], lambda: client, Problems())
        variables = variables_in(imported["content"])
        assert variables["gpufleet_teams"] == [
            {"name": "serving", "quota": {POOL: 14}},
            {"name": "speech", "quota": {POOL: 40}},
            {"name": "vision", "quota": {POOL: 32}, "members": {"groups": ["vision"]}},
        ]
        assert "  # quota: from the ResourceQuota gpus, which allows 40 nvidia.com/gpu." in imported["content"]
        assert imported["not_carried"] == ["System namespaces that use GPUs, and get no team: gpu-operator."]

        cluster.converge(variables)
        cluster.assert_converged(variables)
        assert pods(cluster) == before
        cluster.wait_running(as_before := cluster.submit(job("as-before", "vision", None, {GPU: 8})))
        finish(cluster, as_before)
        cluster.wait_running(cluster.submit(job("prepare", "vision", None, {"cpu": 1})))
        [judged] = preview(client, [job("large", "vision", "vision", {GPU: 8}, pods=4)], "vision").data["jobs"]
        assert judged["verdict"] == "waits"
        again, unqueued = "its like when submitted again, as it names no queue", "use accelerators outside a queue"
        found = outside(cluster)
        assert "hostPID" in found.pop("logs")[2]
        assert found == {
            "api": ("serving", 8, f"its next pods, as they {unqueued}"),
            "model": ("serving", 6, f"its next pods, as they {unqueued}"),
            "asr": ("speech", 16, again),
            "notebook": ("speech", 8, again),
            "prepare": ("vision", 0, again),
            "train": ("vision", 32, again),
        }
        denying = {**variables, "gpufleet_admission_mode": None}
        assert "would refuse the next pods of Deployment serving/api" in cluster.refusal(denying)

        page = (ROOT / "docs/adoption.md").read_text()
        [command] = re.findall("^kubectl .* patch deployment .*", page, re.MULTILINE)
        for target in ("deployment api", "statefulset model"):
            shell(cluster, None, command.replace("deployment api", target))
        cluster.delete("Deployment", "logs", "speech")
        cluster.delete("Job", "prepare", "vision")
        wait_for("the services to be queued", lambda: outside(cluster).keys() == {"asr", "notebook", "train"}, 90)
        cluster.converge(denying)
        assert "queue" in refusal(cluster.api, job("unqueued", "vision", None, {GPU: 1}))
        assert cluster.wait_running(train)

        [lift] = re.findall("kubectl .*", " ".join(imported["notes"]))
        shell(cluster, None, lift)
        finish(cluster, train)
        assert cluster.wait_running(cluster.submit(job("borrowing", "speech", "speech", {GPU: 8}, pods=4)))

        cluster.converge(variables)
        assert cluster.submit(job("unqueued", "vision", None, {GPU: 1}))
        cluster.delete("Job", "borrowing", "speech")
        [undo] = re.findall("^kubectl .* rollout undo .*", page, re.MULTILINE)
        for target in ("deployment api", "statefulset model"):
            shell(cluster, None, undo.replace("deployment api", target))
        wait_for("the services to leave", lambda: {"api", "model"} <= outside(cluster).keys(), 90)
        wait_for("their Workloads to go", lambda: not cluster.list("Workload"), 90)
        before = pods(cluster)
        run_removal(client, *plan_removal(cluster.base, lambda: client, Problems()))
        assert pods(cluster) == before
