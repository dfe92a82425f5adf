"""The cluster as the user of `kubectl gpufleet` may see it."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any

from .._cluster.reader import Reader
from .._insight.explain.member import read_as_member
from .._insight.explain.reading import read_cluster
from .._insight.report.live import Live
from .._kube.client import ApiError, Client
from .._kube.credentials import Connection, load_configuration
from .._kube.failure import Failure
from .._kube.kinds import KNOWN_KINDS
from .._kube.objects import Obj

try:
    from kubernetes import config
    from kubernetes.client import Configuration
except ImportError:
    # The command's package depends on the library, but Ansible's checks import this file without it.
    pass


@dataclass(frozen=True)
class View:
    """What was read for one namespace, or for all if that is empty."""

    namespace: str
    live: Live


def open_kubeconfig(path: str | None, context: str | None) -> tuple[Client, str]:
    """Return a client, and the namespace of its context."""
    files = path or os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")
    chosen: dict[str, Obj] = {"context": {}, "user": {}}

    def load() -> Any:
        configuration = Configuration()
        if "KUBERNETES_SERVICE_HOST" in os.environ and not any(map(os.path.exists, files.split(os.pathsep))):
            config.load_incluster_config(configuration)
            return configuration
        config.load_kube_config(files, context, configuration, persist_config=False)
        merged = config.kube_config.KubeConfigMerger(files).config
        named = merged["contexts"].get_with_name(context or merged["current-context"])
        chosen["context"] = named["context"].value
        user = merged["users"].get_with_name(chosen["context"].get("user"), safe=True) if "users" in merged else None
        chosen["user"] = (user and user.safe_get("user")) or {}
        return configuration

    configuration = load_configuration(load, f"Check {files}, or give --kubeconfig and --context.")
    impersonation = [("Impersonate-Group", group) for group in chosen["user"].get("as-groups", ())]
    impersonation += [("Impersonate-User", chosen["user"]["as"])] if "as" in chosen["user"] else []
    return Client(Connection(configuration, impersonation)), chosen["context"].get("namespace") or "default"


def read_views(client: Client, namespace: str) -> list[View]:
    """Without a namespace, read all that this account may."""
    try:
        client.request("GET", KNOWN_KINDS["Node"].path(), {"limit": "1"})
        return [View(namespace, read_cluster(Reader(client), namespace))]
    except ApiError as error:
        if error.status != 403:
            raise
    try:
        return [View(name, read_as_member(client, name)) for name in ([namespace] if namespace else _own(client))]
    except ApiError as error:
        if error.status != 403:
            raise
        own = _own(client)
        advice = f"Give -n with one of your teams' namespaces: {', '.join(own)}." if namespace not in own else error
        raise Failure(f"This account may not see the queues of the namespace {namespace}. {advice}") from error


def _own(client: Client) -> list[str]:
    """Return the namespaces of the account's teams, which a member may get by name."""
    review = client.create("/apis/authorization.k8s.io/v1/selfsubjectrulesreviews", {"spec": {"namespace": "default"}})
    rules = (rule for rule in review["status"]["resourceRules"] if "namespaces" in rule.get("resources", ()))
    if not (names := sorted({name for rule in rules for name in rule.get("resourceNames", ())})):
        raise Failure("This account is a member of no team. An administrator lists it under a team's `members`.")
    return names
