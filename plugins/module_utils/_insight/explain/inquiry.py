"""What the module `job_explain` does: validate, read and answer."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from ..._cluster.reader import Listing, Reader
from ..._inventory.fields import Number, Text
from ..._inventory.kubernetes_fields import DNS_LABEL, bad_dns_label, bad_subdomain
from ..._inventory.problems import Problems
from ..._inventory.wording import suggest
from ..._kube.client import ApiError, Client, concurrently, ignoring_forbidden
from ..._kube.connection import context_namespace
from ..._kube.failure import Failure
from ..._kube.kinds import KNOWN_KINDS, KindInfo
from ..._kube.objects import dig
from ..._kube.packing import unpack
from ..._model.integrations import Integrations
from ..._model.kueue import Kueue
from ..._stages.autoscaling.kinds import NODE_CLAIM_KIND, NODE_POOL_KIND
from ..._stages.registry import read_settings
from ..report.live import Live, read_live, read_pods
from ..report.records import Job
from ..report.workers import Workers, read_connections
from .absent_nodes import unlabelled_nodes
from .answer import answer, answer_lines
from .following import follow_to_workers
from .lookups import Lookups
from .member import read_as_member
from .subjects import gather

# Each option, and the variable that it defaults to.
OPTIONS = {name: f"gpufleet_explain_{name}" for name in ("job", "namespace", "limit")}
DEFAULT_LIMIT = 20


def job_explain(params: Mapping[str, Any], connect: Callable[[], Client], problems: Problems) -> dict[str, Any]:
    job = Text(_bad_job).read(params.get("job"), OPTIONS["job"], problems) or ""
    namespace = DNS_LABEL.read(params.get("namespace"), OPTIONS["namespace"], problems) or ""
    limit = Number(1, 10_000).read(params.get("limit"), OPTIONS["limit"], problems) or DEFAULT_LIMIT
    prefix, _, name = job.rpartition("/")
    if prefix and namespace not in ("", prefix):
        problems.error(OPTIONS["job"], f"names the namespace '{prefix}', but {OPTIONS['namespace']} is '{namespace}'.")
    problems.raise_errors()
    namespace = namespace or prefix

    client = connect()
    try:
        live = _read_cluster(Reader(client), namespace)
    except ApiError as forbidden:
        if forbidden.status != 403:
            raise
        namespace = namespace or context_namespace(dict(params))
        live = _read_team(client, namespace, forbidden)
    # A faulty inventory is for site.yml to report.
    settings = read_settings(unpack(params["_pooling"]) if params.get("_pooling") else {}, Problems())
    live.unlabelled, jobs = unlabelled_nodes(live.cluster, settings), _read_jobs(client, live, namespace)
    if (
        name
        and params.get("_is_worker")
        and not any(ref.name == name for s in gather(live, jobs, namespace) for ref in s.refs)
    ):
        # The manager answers for a job that it has not sent here.
        data = {**answer(live, [], namespace, "", 0, Lookups(client)), "causes": {}, "waiting": 0}
        return {"changed": False, "explanation": data, "lines": [f"This worker has no job '{name}'."]}
    data = answer(live, jobs, namespace, name, limit, Lookups(client))
    if live.is_manager:
        follow_to_workers(data, Workers(params, lambda each: _read_cluster(each, namespace)), read_connections(client))
    return {"changed": False, "explanation": data, "lines": answer_lines(data, namespace, name)}


def _read_team(client: Client, namespace: str, forbidden: ApiError) -> Live:
    if not namespace:
        raise Failure(f"{forbidden} A team's member must name a namespace of the team in {OPTIONS['namespace']}.")
    try:
        return read_as_member(client, namespace)
    except ApiError as error:
        if error.status != 403:
            raise
        raise Failure(
            f"This account may read neither the cluster nor a team's queues in the namespace {namespace}. A member "
            f"gets those rights from site.yml, and names the namespace in {OPTIONS['namespace']}. {error} "
            f"For the whole cluster: {forbidden}"
        ) from error


def _read_cluster(reader: Reader, namespace: str) -> Live:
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


def _bad_job(text: str) -> str | None:
    namespace, slash, name = text.rpartition("/")
    return bad_subdomain(name) or (bad_dns_label(namespace) if slash else None)


def _nodes_matter(live: Live, namespace: str) -> bool:
    """Tell whether the answer depends on how full the nodes are, which needs the costly listing of all pods."""
    waits = any(workload.ref.namespace == namespace and not workload.cluster_queue for workload in live.unfinished)
    is_placed_by_kueue = waits and bool(live.cluster.objects.of("Topology"))
    return is_placed_by_kueue or any(pod.pending and not pod.node and not pod.gates for pod in live.pods)


def _read_jobs(client: Client, live: Live, namespace: str) -> list[Job]:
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
