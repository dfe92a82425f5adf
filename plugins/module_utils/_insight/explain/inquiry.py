"""What the module `job_explain` does: validate, read and answer."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ..._cluster.reader import Reader
from ..._inventory.fields import Number, Text
from ..._inventory.kubernetes_fields import DNS_LABEL, bad_dns_label, bad_subdomain
from ..._inventory.problems import Problems
from ..._kube.client import ApiError, Client
from ..._kube.connection import context_namespace
from ..._kube.failure import Failure
from ..._kube.packing import unpack
from ..._stages.registry import read_settings
from ..report.live import Live
from ..report.workers import Workers, read_connections
from .absent_nodes import unlabelled_nodes
from .answer import answer, answer_lines
from .following import follow_to_workers
from .lookups import Lookups
from .member import read_as_member
from .reading import read_cluster, read_jobs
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
        live = read_cluster(Reader(client), namespace)
    except ApiError as forbidden:
        if forbidden.status != 403:
            raise
        namespace = namespace or context_namespace(dict(params))
        live = _read_team(client, namespace, forbidden)
    # A faulty inventory is for site.yml to report.
    settings = read_settings(unpack(params["_pooling"]) if params.get("_pooling") else {}, Problems())
    live.unlabelled, jobs = unlabelled_nodes(live.cluster, settings), read_jobs(client, live, namespace)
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
        follow_to_workers(data, Workers(params, lambda each: read_cluster(each, namespace)), read_connections(client))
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


def _bad_job(text: str) -> str | None:
    namespace, slash, name = text.rpartition("/")
    return bad_subdomain(name) or (bad_dns_label(namespace) if slash else None)
