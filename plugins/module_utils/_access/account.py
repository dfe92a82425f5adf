"""Finds the service account of a team that a kubeconfig is for."""

from __future__ import annotations

from .._inventory.wording import join_truncated, suggest
from .._kube.client import Client
from .._kube.failure import Failure
from .._kube.kinds import KNOWN_KINDS
from .._kube.names import MEMBERS_BINDING, TEAM_LABEL
from .._kube.objects import labels_of


def find_account(client: Client, team: str, namespace: str | None, name: str | None) -> tuple[str, str]:
    """Return the service account's namespace and name. It must be a member of the team."""
    team_of = {
        obj["metadata"]["name"]: labels_of(obj)[TEAM_LABEL]
        for obj in client.list_objects(KNOWN_KINDS["Namespace"], selector=TEAM_LABEL)
    }
    namespaces = sorted(each for each, owner in team_of.items() if owner == team)
    if not namespaces:
        raise Failure(f"team: the cluster has no team '{team}'. {suggest(team, set(team_of.values()))}")
    if namespace and namespace not in namespaces:
        raise Failure(f"namespace: '{namespace}' does not belong to {team}. {suggest(namespace, namespaces)}")
    namespace = namespace or namespaces[0]

    binding = client.get(KNOWN_KINDS["RoleBinding"].path(namespace, MEMBERS_BINDING)) or {}
    subjects = binding.get("subjects") or []
    accounts = [s["name"] for s in subjects if s["kind"] == "ServiceAccount" and s.get("namespace") == namespace]
    if not accounts:
        raise Failure(f"{team} has no service account. List one under members.service_accounts, and run site.yml.")
    if name and name not in accounts:
        raise Failure(f"service_account: '{name}' is not a member of {team}. {suggest(name, accounts)}")
    if not name and len(accounts) > 1:
        raise Failure(f"service_account: {team} has several ({join_truncated(accounts, 20)}). Name one.")
    return namespace, name or accounts[0]
