"""Large fleets: nodes of realistic size in four pools, and teams with every kind of quota."""

import hashlib
from concurrent.futures import ThreadPoolExecutor

from tools.driver.cluster import Cluster
from tools.driver.jobs import pod_spec
from tools.sandbox import fleet, wait_for
from tools.sandbox.api import Object

H100 = {"nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3"}
_MAKERS = (fleet.h100, fleet.a100, fleet.mi300x, fleet.node)


def _realistic(node: Object) -> Object:
    """About 15 kB once stored, most of it feature labels and cached images, as on real GPU nodes."""
    node["metadata"]["labels"] |= {f"feature.node.kubernetes.io/cpu-cpuid.FLAG{n:02}": "true" for n in range(60)}
    node["status"]["images"] = [
        {
            "names": [
                f"registry.example/team/image-{n}@sha256:{hashlib.sha256(str(n).encode()).hexdigest()}",
                f"registry.example/team/image-{n}:v1.{n}.0",
            ],
            "sizeBytes": 10**9 + n,
        }
        for n in range(38)
    ]
    return node


def nodes(count: int) -> list[Object]:
    return [_realistic(_MAKERS[number % 4](f"node-{number:04}")) for number in range(count)]


def team_name(number: int) -> str:
    return f"team-{number:04}"


def variables(teams: int, first_quota: int = 4) -> Object:
    """One team in four has fixed quotas, and the others share. The last has no policies, to measure their cost."""
    entries = []
    for number in range(teams):
        entry: Object = {"name": team_name(number), "members": {"groups": [team_name(number)]}}
        if number % 4 == 0:
            entry |= {"quota": {"h100": 4 if number else first_quota, "a100": 2}, "borrow": {"h100": 8}}
        else:
            entry["share"] = number % 4
        entries.append(entry)
    entries[-1]["admission_mode"] = "disabled"
    return {
        "gpufleet_pools": [
            {"name": "h100", "selector": H100},
            {"name": "a100", "selector": {"nvidia.com/gpu.product": "NVIDIA-A100-SXM4-80GB"}},
        ],
        "gpufleet_teams": entries,
        "gpufleet_wait_timeout": 1800,
    }


def in_departments(flat: Object) -> Object:
    """The same teams, ten to a department."""
    teams = [{**team, "department": f"department-{n // 10:03}"} for n, team in enumerate(flat["gpufleet_teams"])]
    return {**flat, "gpufleet_teams": teams, "gpufleet_departments": sorted({team["department"] for team in teams})}


def with_defaults(plain: Object) -> Object:
    """The same teams, with defaults of every sort that needs no other object, and rules that check them."""
    rules = {
        "max_gpus": 64,
        "max_runtime": "48h",
        "default_runtime": "8h",
        "multi_node": {"prefer": "kubernetes.io/hostname"},
    }
    return {
        **plain,
        "gpufleet_teams": [{**team, **rules} for team in plain["gpufleet_teams"]],
        "gpufleet_priority_classes": [{"name": "normal", "value": 100, "default": True}],
        "gpufleet_workload_defaults": {
            "scheduler_name": "packing",
            "per_gpu": "auto",
            "shared_memory": "16Gi",
            "env": {"NCCL_DEBUG": "WARN", "HF_HUB_OFFLINE": "1"},
        },
    }


def run_pods(cluster: Cluster, count: int, node_count: int) -> None:
    """Bind pods straight to the nodes, and wait until all of them run."""
    cluster.create("Namespace", "load")
    wait_for("the namespace's service account", lambda: cluster.get("ServiceAccount", "default", "load"))

    def create(number: int) -> None:
        spec = {**pod_spec({"cpu": "100m"}), "nodeName": f"node-{number % node_count:04}"}
        cluster.create("Pod", f"pod-{number}", "load", spec=spec)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(create, range(count)))
    path = cluster.path("Pod", "", "load")
    wait_for(
        "the pods to run",
        lambda: not cluster.api.request("GET", path, fieldSelector="status.phase!=Running", limit=1)["items"],
        3600,
    )
