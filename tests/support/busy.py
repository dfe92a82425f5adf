"""A cluster in use, built from objects without a server, as the report and the explanation read it."""

from datetime import UTC, datetime

from ansible_collections.gpufleet.kueue.plugins.module_utils._cluster.cluster import Cluster, Installation
from ansible_collections.gpufleet.kueue.plugins.module_utils._insight.report.live import Live
from ansible_collections.gpufleet.kueue.plugins.module_utils._insight.report.records import Pod
from ansible_collections.gpufleet.kueue.plugins.module_utils._insight.report.sheet import balance_sheet
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.kinds import KindInfo
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.kueue_api import KueueApi, canonical
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.node import Node
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.objects import Objects, new_object
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.scheduling.workload import Workload
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.registry import read_settings

from tools.driver.jobs import GPU, pod_spec
from tools.sandbox import fleet

CREATED = "2026-12-01T09:00:00Z"
# What a template engine, a terminal and a browser would each act on.
HOSTILE = "{{ 6 * 7 }} \x1b[2J \u202e <img src=x onerror=alert(1)>"


def gpu_node(name, pool, gpus=8, **options):
    labels = {**fleet.nvidia_labels(f"NVIDIA-{pool.upper()}", gpus), "gpufleet/pool": pool}
    return fleet.node(name, labels, {GPU: gpus}, **options)


def flavor(name, labels=None, **spec):
    labels = {"gpufleet/pool": name} if labels is None else labels
    return new_object("ResourceFlavor", name, spec={"nodeLabels": labels, **spec})


def quota_spec(gpus, **limits):
    """`gpus` by flavor, with plenty of CPU and memory."""
    plenty = [{"name": "cpu", "nominalQuota": 16}, {"name": "memory", "nominalQuota": "64Gi"}]
    flavors = [{"name": f, "resources": [*plenty, {"name": GPU, "nominalQuota": n, **limits}]} for f, n in gpus.items()]
    return {"resourceGroups": [{"coveredResources": ["cpu", "memory", GPU], "flavors": flavors}]}


def team(name, gpus, cohort="all", spec=None, **limits):
    queue = {"cohortName": cohort, "namespaceSelector": {}, **quota_spec(gpus, **limits), **(spec or {})}
    active = {"conditions": [{"type": "Active", "status": "True", "reason": "Ready"}]}
    return [
        new_object("ClusterQueue", name, spec=queue, status=active),
        new_object("LocalQueue", name, name, spec={"clusterQueue": name}),
    ]


def _of_job(kind, name, namespace, **fields):
    obj = new_object(kind, f"{name}-x", namespace, **fields)
    obj["metadata"] |= {"creationTimestamp": CREATED, "ownerReferences": [{"kind": "Job", "name": name}]}
    return obj


def workload(name, queue, gpus, admitted_to=None, pods=1, status=None, **pod_set):
    """`gpus` are those of one pod."""
    pod_sets = [{"name": "main", "count": pods, "template": {"spec": pod_spec({GPU: gpus})}, **pod_set}]
    held = {}
    if admitted_to:
        assigned = {"name": "main", "count": pods, "flavors": {GPU: admitted_to}, "resourceUsage": {GPU: gpus * pods}}
        held["admission"] = {"clusterQueue": queue, "podSetAssignments": [assigned]}
        held["conditions"] = [{"type": "Admitted", "status": "True"}]
    spec = {"queueName": queue, "podSets": pod_sets}
    return _of_job("Workload", name, queue, spec=spec, status={**held, **(status or {})})


def pod(job, namespace, node, gpus, status=None):
    spec = {**pod_spec({GPU: gpus}), "nodeName": node}
    return _of_job("Pod", job, namespace, spec=spec, status=status or {"phase": "Running"})


def live(objects, config=None):
    def of(kind):
        return [obj for obj in objects if obj["kind"] == kind]

    cluster = Cluster(
        nodes=list(map(Node.from_object, of("Node"))),
        daemon_sets=of("DaemonSet"),
        objects=Objects(canonical(obj) for obj in objects if obj["kind"] not in ("Node", "Pod", "Workload")),
        api=KueueApi({"Workload": KindInfo("Workload", "kueue.x-k8s.io/v1beta2", "workloads", True)}),
        installation=Installation({"status": {"availableReplicas": 1}}, None, config),
    )
    workloads, pods = list(map(Workload.from_object, of("Workload"))), list(map(Pod.from_object, of("Pod")))
    return Live(cluster, workloads, pods, datetime(2026, 12, 1, 9, 30, tzinfo=UTC))


def sheet(objects, variables=None):
    return balance_sheet(live(objects), read_settings(variables or {}, Problems()))


def three_teams():
    return [
        *(gpu_node(f"h100-{n}", "h100") for n in range(8)),
        *(gpu_node(f"a100-{n}", "a100", 4, unschedulable=n == 5) for n in range(6)),
        *map(flavor, ("h100", "a100")),
        *team("vision", {"h100": 32, "a100": 4}),
        *team("speech", {"h100": 16, "a100": 4}),
        *team("research", {"h100": 8, "a100": 10}),
        workload("pretrain", "vision", 8, "h100", pods=5),
        workload("sweep", "vision", 8, pods=2),
        workload("asr", "speech", 6, "h100"),
        workload("ablation", "research", 8, "h100"),
        workload("eval", "research", 2, "a100", pods=3),
        workload("tts", "speech", 2, "a100", pods=4),
        pod("notebook", "default", "h100-7", 2),
    ]


def many_teams(teams, nodes, random):
    objects = [*(gpu_node(f"n-{n}", ("h100", "a100")[n % 2]) for n in range(nodes)), *map(flavor, ("h100", "a100"))]
    each = 4 * nodes // teams
    for number in range(teams):
        name = f"team-{number}" if number % 40 else f"applied-multimodal-foundation-models-evaluation-group-{number}"
        objects += team(name, {"h100": random.randint(0, each), "a100": random.randint(1, each)})
        objects += [workload(pool, name, random.randint(1, each), pool) for pool in ("h100", "a100")]
        objects += [workload("next", name, 8, pods=random.randint(1, 4))] if number % 3 == 0 else []
    return objects
