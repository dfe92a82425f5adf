"""The CPU time of one forecast on a large, full cluster in which half of the teams borrow."""

import time
from collections.abc import Iterator
from dataclasses import replace
from random import Random

from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.kueue_api import KueueApi
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.node import Node
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.objects import Objects
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.kueue import Kueue
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.scheduling.exposure import Exposed, exposure
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.scheduling.lines import Job
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.scheduling.situation import Situation
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.scheduling.workload import Workload

from tools.driver.jobs import GPU, pod_spec
from tools.sandbox.api import Object

from .worlds import kueue_object

_HOSTNAME = "kubernetes.io/hostname"


def forecast_seconds(workloads: int, is_fair: bool, places_pods: bool) -> tuple[float, int, list[Exposed]]:
    """Return the CPU time of an edit that moves quota between a tenth of the teams, the running jobs, and its result.

    There are 20 Workloads for each node and 100 for each team. Of every ten teams, which are a department, two idle.
    """
    teams, random = workloads // 100, Random(workloads)
    room = {GPU: 8, "cpu": 128_000, "memory": 2**41, "pods": 110}
    nodes = [Node(f"node-{n}", {_HOSTNAME: f"node-{n}"}, allocatable=room) for n in range(teams * 5)]
    kueue = Kueue(KueueApi(), config={"fairSharing": {}} if is_fair else {})
    before = Situation(kueue, Objects(_queues([40] * teams, places_pods)), Objects(), nodes, {})
    scheduler, busy = before.scheduler([]), [number for number in range(teams) if number % 10 < 8]
    for number in range(workloads):
        scheduler.submit(_workload(number, random.choice(busy), random))
    scheduler.settle()
    settled = list(map(_as_settled, scheduler.jobs.values()))
    quotas = [40 + {0: 16, 11: -16}.get(number % 20, 0) for number in range(teams)]
    started = time.process_time()
    exposed = exposure(settled, before, replace(before, objects=Objects(_queues(quotas, places_pods))))
    return time.process_time() - started, sum(bool(each.cluster_queue) for each in settled), exposed


def _queues(quotas: list[int], places_pods: bool) -> Iterator[Object]:
    yield kueue_object("Topology", "nodes", spec={"levels": [{"nodeLabel": _HOSTNAME}]})
    yield kueue_object("ResourceFlavor", "h100", spec={"topologyName": "nodes"} if places_pods else {})
    for number, gpus in enumerate(quotas):
        amounts = {GPU: gpus, "cpu": 16 * gpus, "memory": gpus * 2**38}
        flavor = {"name": "h100", "resources": [{"name": name, "nominalQuota": n} for name, n in amounts.items()]}
        spec = {
            "cohortName": f"department-{number // 10}",
            "preemption": {"reclaimWithinCohort": "Any"},
            "resourceGroups": [{"coveredResources": list(amounts), "flavors": [flavor]}],
        }
        yield kueue_object("Cohort", f"department-{number // 10}", spec={"parentName": "all"})
        yield kueue_object("ClusterQueue", f"team-{number}", spec=spec)
        yield kueue_object("LocalQueue", "main", f"team-{number}", spec={"clusterQueue": f"team-{number}"})


def _workload(number: int, team: int, random: Random) -> Workload:
    gpus, pods = random.choice([(1, 1)] * 12 + [(2, 1)] * 3 + [(4, 1), (4, 1), (8, 1), (8, 2)])
    template = {
        "spec": pod_spec(
            {GPU: gpus, "cpu": gpus * random.choice([4, 8]), "memory": f"{random.randrange(8, 72, 8) * gpus}Gi"}
        )
    }
    spec = {"queueName": "main", "podSets": [{"count": pods, "template": template}]}
    obj = kueue_object("Workload", f"job-{number}", f"team-{team}", spec=spec)
    obj["metadata"] |= {"creationTimestamp": f"{number:09}", "uid": str(random.random())}
    return Workload.from_object(obj)


def _as_settled(job: Job) -> Workload:
    if job.held is None:
        return job.workload
    domains = tuple((leaf.name, pods) for leaf, _, pods in job.placement)
    pod_sets = (replace(job.workload.pod_sets[0], domains=domains),)
    return replace(job.workload, cluster_queue=job.line.account.name, held=job.held, pod_sets=pod_sets)
