"""A sandbox that site.yml has set up, and what a job needs to join its queues."""

import json
from collections import Counter

from tools.driver.ansible import start_playbook
from tools.sandbox import Sandbox, programs, wait_for
from tools.sandbox.api import Object

from .model import Job, Pool, ReplayError

KUEUE = "/apis/kueue.x-k8s.io/v1beta2"
RUN_LABEL, INDEX_LABEL = "replay/run", "replay/index"
_POOL_LABEL, _TEAM_LABEL = "gpufleet/pool", "gpufleet/team"
_GPU_RESOURCES = ("nvidia.com/gpu", "amd.com/gpu")
# Compressed time multiplies the rate of requests. The sandbox gives Kubernetes' controllers the same limits.
_CLIENT_LIMITS = {"qps": 1000, "burst": 2000}


class Rig:
    pool: Pool
    uses_kai: bool

    def __init__(self, box: Sandbox) -> None:
        self.box, self.api = box, box.api

    def apply(self, scheduler: str) -> None:
        pool = {"name": "h100", "selector": "nvidia.com/gpu.family=hopper", "scheduler": scheduler}
        self._run_site({"gpufleet_pools": [pool], "gpufleet_teams": ["a", "b", "c", "d"]})
        self.read_pool("h100")

    def manifest(self, job: Job, name: str, labels: dict[str, str]) -> Object:
        pods, gpus = self.pool.pods(job.gpus)
        # Little CPU and memory, so that GPUs alone decide.
        limits = {self._resource: str(gpus), "cpu": f"{100 * gpus}m", "memory": f"{128 * gpus}Mi"}
        pod = {
            "restartPolicy": "Never",
            "nodeSelector": {_POOL_LABEL: self.pool.name},
            "containers": [{"name": "main", "image": "example.invalid/work", "resources": {"limits": limits}}],
        }
        metadata: Object = {"name": name, "namespace": self._namespaces[job.team]}
        if self.uses_kai:
            pod |= {"schedulerName": "kai-scheduler", "tolerations": [{"operator": "Exists"}]}
            route = {"kai.scheduler/queue": f"{job.team}-{self.pool.name}", "kai.scheduler/node-pool": self.pool.name}
            # Without this, KAI places a Job's pods one by one.
            metadata["annotations"] = {"kai.scheduler/batch-min-member": str(pods)}
        else:
            route = {"kueue.x-k8s.io/queue-name": job.team}
        template = {"metadata": {"labels": labels}, "spec": pod}
        spec = {"parallelism": pods, "completions": pods, "template": template}
        return {
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": metadata | {"labels": labels | route},
            "spec": spec,
        }

    def clear(self) -> None:
        """Pods and Workloads are deleted here too, as the garbage collector is slow to learn of new CRDs."""
        collections = [
            ("/apis/batch/v1", "jobs", RUN_LABEL),
            (KUEUE, "workloads", None),
            ("/api/v1", "pods", RUN_LABEL),
        ]

        def empty() -> bool:
            found = False
            for api, plural, label in collections:
                left = self.api.list(f"{api}/{plural}", labelSelector=label)
                found |= bool(left)
                for namespace in {item["metadata"]["namespace"] for item in left}:
                    path = f"{api}/namespaces/{namespace}/{plural}"
                    self.api.request("DELETE", path, {"propagationPolicy": "Background"}, labelSelector=label)
            return not found

        wait_for("the replayed jobs to be gone", empty, 180)

    def _run_site(self, variables: Object) -> None:
        host = variables | {
            "ansible_connection": "local",
            "gpufleet_kubeconfig": str(self.box.kubeconfig),
            "gpufleet_kueue_manifest": str(programs.kueue_release().manifest),
            "gpufleet_kueue_config": {"clientConnection": _CLIENT_LIMITS},
        }
        if self.box.settings.kai:
            host["gpufleet_kai_chart"] = str(programs.kai_chart())
            host["gpufleet_kueue_helm_binary"] = str(programs.binary("helm"))
        inventory = self.box.directory / "inventory.json"
        inventory.write_text(json.dumps({"gpu_clusters": {"hosts": {"sandbox": host}}}))
        process = start_playbook("site.yml", "--inventory", inventory)
        output = process.communicate()[0]
        if process.returncode:
            raise ReplayError(f"site.yml failed:\n{output[-3000:]}")

    def read_pool(self, name: str) -> None:
        nodes = self.api.list("/api/v1/nodes", labelSelector=f"{_POOL_LABEL}={name}")
        shapes = Counter(
            (resource, gpus)
            for node in nodes
            for resource in _GPU_RESOURCES
            if (gpus := int(node["status"]["allocatable"].get(resource, 0)))
        )
        [((self._resource, node_gpus), count)] = shapes.items()
        self._namespaces = {
            queue["metadata"]["name"]: queue["metadata"]["namespace"] for queue in self.api.list(f"{KUEUE}/localqueues")
        }
        kai_quotas = self._kai_quotas(name)
        self.uses_kai = bool(kai_quotas)
        quotas = kai_quotas or self._kueue_quotas(name)
        if not any(quotas.values()):
            raise ReplayError(f"No team has quota in the pool {name}.")
        self.pool = Pool(name, count * node_gpus, node_gpus, quotas)

    def _kai_quotas(self, pool: str) -> dict[str, float]:
        if not self.box.settings.kai:
            return {}
        queues = self.api.list("/apis/scheduling.run.ai/v2/queues", labelSelector=f"{_POOL_LABEL}={pool},{_TEAM_LABEL}")
        quotas = {q["metadata"]["labels"][_TEAM_LABEL]: float(q["spec"]["resources"]["gpu"]["quota"]) for q in queues}
        self._namespaces = {team: team for team in quotas} | self._namespaces
        return quotas

    def _kueue_quotas(self, pool: str) -> dict[str, float]:
        return {
            queue["metadata"]["name"]: float(quota["nominalQuota"].replace("k", "e3"))
            for queue in self.api.list(f"{KUEUE}/clusterqueues")
            for group in queue["spec"].get("resourceGroups", [])
            for flavor in group["flavors"]
            for quota in flavor["resources"]
            if (flavor["name"], quota["name"]) == (pool, self._resource)
            and queue["metadata"]["name"] in self._namespaces
        }
