"""A sandbox together with the ways in which tests and tools run the collection against it."""

import builtins
import json
import sys
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import yaml
from ansible_collections.gpufleet.kueue.plugins.module_utils._engine.encoding import pack_steps
from ansible_collections.gpufleet.kueue.plugins.module_utils._engine.lock import run_locked
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.client import Client
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.connection import connect
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.kinds import (
    KNOWN_KINDS,
    KUEUE_KINDS,
    KindInfo,
    by_name,
)
from ansible_collections.gpufleet.kueue.plugins.module_utils._run.pipeline import plan_run, ticket_for
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.autoscaling.kinds import (
    KARPENTER_KINDS,
    NODE_CLAIM_KIND,
)
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.kai.api import KAI_KINDS, POD_GROUP_KIND
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.registry import STAGE_NAMES
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.step_types import unpack_steps

from tools.sandbox import Sandbox, programs, wait_for
from tools.sandbox.api import Api, Object

from .ansible import Run, run_playbook
from .jobs import GPU

Variables = dict[str, Any]

KINDS = {**KNOWN_KINDS, **by_name(*KAI_KINDS, POD_GROUP_KIND, *KARPENTER_KINDS, NODE_CLAIM_KIND)}


@dataclass
class Outcome:
    changes: list[str]
    warnings: list[str]
    stages: Any


class Cluster:
    def __init__(self, box: Sandbox) -> None:
        self.box, self.api = box, box.api
        self.kueue_version = "v1beta2"
        # Variables that every run gets, unless the test gives its own.
        self.base: Variables = {
            "gpufleet_kubeconfig": str(box.kubeconfig),
            "gpufleet_kueue_manifest": str(programs.kueue_release(box.settings.kueue_version).manifest),
            "gpufleet_wait_timeout": 180,
        }
        self._numbers = count()

    # Through ansible-playbook

    def inventory(self, variables: Variables | None = None) -> Path:
        host = {"ansible_connection": "local", **self.base, **(variables or {})}
        return self.write("inventory.yml", yaml.safe_dump({"gpu_clusters": {"hosts": {"sandbox": host}}}))

    def write(self, name: str, text: str) -> Path:
        path = self.box.directory / f"{next(self._numbers)}-{name}"
        path.write_text(text)
        return path

    def playbook(
        self,
        playbook: str | Path,
        variables: Variables | None = None,
        *arguments: object,
        ok: bool | None = True,
        env: Mapping[str, object] | None = None,
    ) -> Run:
        return self.run(playbook, "-i", self.inventory(variables), *arguments, ok=ok, env=env)

    def site(self, variables: Variables | None = None, *arguments: object, **options: Any) -> Run:
        return self.playbook("site.yml", variables, *arguments, **options)

    def example(self, name: str, *arguments: object, **options: Any) -> Run:
        """Run site.yml with one of the inventories that the project ships."""
        return self.run("site.yml", "-i", f"inventories/{name}", "-e", json.dumps(self.base), *arguments, **options)

    def tasks(
        self, tasks: Sequence[Object], variables: Variables | None = None, *arguments: object, **options: Any
    ) -> Run:
        python = {"ansible_python_interpreter": sys.executable}
        play = [{"hosts": "gpu_clusters", "gather_facts": False, "vars": python, "tasks": tasks}]
        return self.playbook(self.write("play.yml", yaml.safe_dump(play)), variables, *arguments, **options)

    def run(self, *arguments: object, **options: Any) -> Run:
        mark = self.box.audit.mark()
        run = run_playbook(*arguments, **options)
        run.requests, run.writes = self.box.audit.since(mark), self.box.audit.writes_since(mark)
        return run

    # The same code in this process, which saves the seconds that Ansible takes to start

    def converge(
        self, variables: Variables | None = None, stages: Sequence[str] = STAGE_NAMES, check: bool = False
    ) -> Outcome:
        variables, problems = {**self.base, **(variables or {})}, Problems()
        timeout = int(variables["gpufleet_wait_timeout"])
        client = Client(connect({"kubeconfig": variables["gpufleet_kubeconfig"]}), timeout)
        plan, planned = plan_run(variables, stages, lambda: client, problems)
        ticket = ticket_for(plan.context)
        for stage in () if check else stages:
            run_locked(client, ticket, unpack_steps(pack_steps(planned[stage].ordered)), timeout)
        changes = [f"{change.action} {change.ref}" for stage in stages for change in planned[stage].changes]
        return Outcome(changes, problems.warnings, planned)

    def refusal(self, variables: Variables | None = None, stages: Sequence[str] = STAGE_NAMES) -> str:
        """Return the message of a run that must stop before its first write."""
        with self.no_writes():
            try:
                outcome = self.converge(variables, stages)
            except Failure as failure:
                return str(failure)
            raise AssertionError(f"The run was not refused: {outcome.changes}")

    def assert_converged(self, variables: Variables | None = None, stages: Sequence[str] = STAGE_NAMES) -> None:
        with self.no_writes():
            assert self.converge(variables, stages).changes == []

    @contextmanager
    def no_writes(self) -> Iterator[None]:
        mark = self.box.audit.mark()
        yield
        assert [event for event in self.box.audit.since(mark) if event.is_write] == []

    # Objects, as the tester

    def path(self, kind: str, name: str = "", namespace: str = "") -> str:
        if kind in KINDS:
            return KINDS[kind].path(namespace, name)
        served = KindInfo(kind, f"kueue.x-k8s.io/{self.kueue_version}", KUEUE_KINDS[kind].plural, bool(namespace))
        return served.path(namespace, name)

    def get(self, kind: str, name: str, namespace: str = "") -> Object | None:
        return self.api.get(self.path(kind, name, namespace))

    def list(self, kind: str, namespace: str = "", **query: Any) -> builtins.list[Object]:
        return self.api.list(self.path(kind, "", namespace), **query)

    def names(self, kind: str, namespace: str = "") -> builtins.list[str]:
        return sorted(obj["metadata"]["name"] for obj in self.list(kind, namespace))

    def create(
        self, kind: str, name: str, namespace: str = "", labels: Mapping[str, str] | None = None, **fields: Any
    ) -> Object:
        api_version = KINDS[kind].api_version if kind in KINDS else f"kueue.x-k8s.io/{self.kueue_version}"
        body = {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "labels": labels or {}}, **fields}
        return self.api.create(self.path(kind, "", namespace), body)

    def patch(self, kind: str, name: str, patch: Object, namespace: str = "") -> Object:
        return self.api.patch(self.path(kind, name, namespace), patch)

    def delete(self, kind: str, name: str, namespace: str = "") -> Object | None:
        return self.api.delete(self.path(kind, name, namespace))

    def quota(
        self, queue: str, flavor: str, resource: str, field: str = "nominalQuota", kind: str = "ClusterQueue"
    ) -> str | None:
        groups = self.api.request("GET", self.path(kind, queue))["spec"].get("resourceGroups", [])
        flavors = [item for group in groups for item in group["flavors"] if item["name"] == flavor]
        return next((q.get(field) for item in flavors for q in item["resources"] if q["name"] == resource), None)

    # Jobs

    def submit(self, job: Object, api: Api | None = None) -> Object:
        return (api or self.api).create(self.path("Job", "", job["metadata"]["namespace"]), job)

    def workload(self, job: Object) -> Object | None:
        uid, namespace = job["metadata"]["uid"], job["metadata"]["namespace"]
        return next(iter(self.list("Workload", namespace, labelSelector=f"kueue.x-k8s.io/job-uid={uid}")), None)

    def flavor(self, job: Object) -> str | None:
        """The flavor that the job is admitted into, or None."""
        admission = (self.workload(job) or {}).get("status", {}).get("admission")
        return admission and next(iter(admission["podSetAssignments"][0]["flavors"].values()))

    def pods(self, job: Object) -> builtins.list[Object]:
        selector = f"batch.kubernetes.io/controller-uid={job['metadata']['uid']}"
        pods = self.list("Pod", job["metadata"]["namespace"], labelSelector=selector)
        return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]

    def wait_running(self, job: Object) -> builtins.list[str]:
        """Return the nodes of the job's pods, once all of them run."""

        def nodes() -> list[str] | None:
            running = [pod["spec"]["nodeName"] for pod in self.pods(job) if pod["status"]["phase"] == "Running"]
            return sorted(running) if len(running) == job["spec"]["parallelism"] else None

        return wait_for(f"the pods of {job['metadata']['name']} to run", nodes, 90)

    def wait_pending(self, job: Object) -> str:
        """Return Kueue's reason, once it has declined to admit the job."""
        since = time.monotonic()

        def reason() -> str | None:
            workload = self.workload(job)
            conditions = (workload or {}).get("status", {}).get("conditions", [])
            # Kueue skips a job that is like one which it has declined, and gives it no condition.
            if workload and not self.flavor(job) and time.monotonic() - since > 5:
                return "Kueue has skipped it"
            return next(
                (c["message"] for c in conditions if c["type"] == "QuotaReserved" and c["status"] == "False"), None
            )

        return wait_for(f"Kueue to hold back {job['metadata']['name']}", reason, 90)

    def clear_jobs(self) -> None:
        """Also deletes Workloads, which the garbage collector ignores for the first 30 s of their CRD."""
        of_jobs = {"labelSelector": "batch.kubernetes.io/job-name"}
        for kind in ("Job", "Workload", "Pod"):
            for obj in self.list(kind):
                self.delete(kind, obj["metadata"]["name"], obj["metadata"]["namespace"])

        def gone() -> bool:
            workloads = self.list("Workload")
            for workload in workloads:
                self.delete("Workload", workload["metadata"]["name"], workload["metadata"]["namespace"])
            return not workloads and not self.list("Pod", **of_jobs)

        wait_for("the jobs to be gone", gone, 90)


def held_gpus(cluster: Cluster) -> dict[str, int]:
    """The GPUs of each team's running pods."""
    held: Counter[str] = Counter()
    for pod in cluster.list("Pod", fieldSelector="status.phase=Running"):
        if "deletionTimestamp" not in pod["metadata"]:
            held[pod["metadata"]["namespace"]] += int(
                pod["spec"]["containers"][0]["resources"].get("limits", {}).get(GPU, 0)
            )
    return dict(+held)
