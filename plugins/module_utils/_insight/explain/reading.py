"""Reads what an explanation needs of a whole cluster."""

from __future__ import annotations

from dataclasses import replace

from ..._cluster.reader import Listing, Reader
from ..._inventory.wording import suggest
from ..._kube.client import ApiError, Client, concurrently, ignoring_forbidden
from ..._kube.failure import Failure
from ..._kube.kinds import KNOWN_KINDS, KindInfo
from ..._kube.objects import dig
from ..._model.integrations import Integrations
from ..._model.kueue import Kueue
from ..._stages.autoscaling.kinds import NODE_CLAIM_KIND, NODE_POOL_KIND
from ..report.live import Live, read_live, read_pods
from ..report.records import Job


def read_cluster(reader: Reader, namespace: str) -> Live:
    live = read_live(reader, namespace)
    reader.list_all([Listing(KNOWN_KINDS["Namespace"])])
    if namespace and namespace not in (names := reader.cluster.objects.names("Namespace")):
        raise Failure(f"There is no namespace '{namespace}'. {suggest(namespace, names)}")
    if namespace and _nodes_matter(live, namespace):
        live.pods = read_pods(reader.client)
    if any(autoscale_limits.provider == "karpenter" for autoscale_limits in live.autoscale_limits.values()):
        with ignoring_forbidden():
            reader.list_all(map(Listing, (NODE_POOL_KIND, NODE_CLAIM_KIND)))
    return replace(live, cluster=reader.cluster)


def _nodes_matter(live: Live, namespace: str) -> bool:
    """Tell whether the answer depends on how full the nodes are, which needs the costly listing of all pods."""
    waits = any(workload.ref.namespace == namespace and not workload.cluster_queue for workload in live.unfinished)
    is_placed_by_kueue = waits and bool(live.cluster.objects.of("Topology"))
    return is_placed_by_kueue or any(pod.pending and not pod.node and not pod.gates for pod in live.pods)


def read_jobs(client: Client, live: Live, namespace: str) -> list[Job]:
    """List the jobs of every kind that Kueue can queue, enabled or not, and Deployments whose pods are refused."""
    wanted = {*Integrations.of(Kueue(live.cluster.api)).jobs, *Integrations.of(live.kueue).jobs}
    kinds: dict[str, KindInfo] = {}
    for group in sorted({name.partition("/")[0] for name in wanted}):
        for version in live.cluster.groups.get(group, []):
            for item in dig(client.get(f"/apis/{group}/{version}"), "resources") or []:
                if "/" not in item["name"] and (name := f"{group}/{item['kind'].lower()}") in wanted:
                    kinds.setdefault(name, KindInfo(item["kind"], f"{group}/{version}", item["name"], True))

    def read(kind: KindInfo) -> list[Job]:
        try:
            return client.list_as(kind, Job.from_object, namespace)
        except ApiError as error:
            if error.status != 403:
                raise
            # A member cannot submit such a kind either.
            if not live.is_one_teams:
                live.notes.append(f"Listing {kind.plural} is forbidden, so those without a Workload are left out.")
            return []

    listed = concurrently(read, [*kinds.values(), KNOWN_KINDS["Deployment"]])
    # A Deployment's pods are explained one by one, unless it has none to show for it.
    return [job for jobs in listed for job in jobs if job.refusal or job.ref.kind != "Deployment"]
