"""Checks that span several of the shared variables."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .._kube.names import KUEUE_NAMESPACE, SYSTEM_NAMESPACE
from .._kube.objects import dig
from .organisation import check_organisation
from .problems import Problems
from .settings import PoolSettings, Settings

# Kueue's webhooks fail closed, so a queue in one of these could keep Kueue or the cluster from starting.
RESERVED_NAMESPACES = ("kube-system", "kube-public", "kube-node-lease", KUEUE_NAMESPACE, SYSTEM_NAMESPACE)


def check_shared(settings: Settings, problems: Problems) -> None:
    for entries in (
        settings.pools,
        settings.priority_classes,
        settings.topologies,
        settings.resource_flavors,
        settings.cohorts,
        settings.reservations,
        [*settings.departments, *settings.teams, *settings.cluster_queues],
    ):
        check_unique_names(entries, problems)
    check_organisation(settings, problems)
    _check_further_queues(settings, problems)
    _check_namespaces(settings, problems)
    _check_former_names(settings, problems)
    for pool in settings.pools:
        _check_pool(pool, problems)
    _check_selector(settings.exclude_nodes, "gpufleet_exclude_nodes", problems)


def check_unique_names(entries: Iterable[Any], problems: Problems) -> None:
    first: dict[str, str] = {}
    for entry in entries:
        if first.setdefault(entry.name, entry.path) != entry.path:
            problems.error(f"{entry.path}.name", f"duplicate: '{entry.name}' is also the name of {first[entry.name]}.")


def _check_further_queues(settings: Settings, problems: Problems) -> None:
    paths = {queue.key: queue.path for team in settings.teams for queue in team.all_queues[1:]}
    for written in settings.cluster_queues:
        if written.name in paths:
            problems.error(
                f"{written.path}.name", f"'{written.name}' is also the ClusterQueue of {paths[written.name]}."
            )


def _check_former_names(settings: Settings, problems: Problems) -> None:
    taken = {queue.name: f"the name of {queue.path}" for queue in settings.cluster_queues}
    taken |= {team.name: f"the name of {team.path}" for team in settings.teams}
    for team in settings.teams:
        if team.renamed_from in taken:
            problems.error(f"{team.path}.renamed_from", f"'{team.renamed_from}' is also {taken[team.renamed_from]}.")
        elif team.renamed_from:
            taken[team.renamed_from] = f"the former name of {team.path}"


def _check_namespaces(settings: Settings, problems: Problems) -> None:
    team_of: dict[str, str] = {}
    local_queues: list[tuple[str, str, str, str]] = []
    for team in settings.teams:
        path = f"{team.path}.namespaces"
        for namespace in team.namespaces:
            if team_of.setdefault(namespace, team.name) != team.name:
                problems.error(path, f"'{namespace}' already belongs to the team '{team_of[namespace]}'.")
            names = filter(None, [team.name, team.renamed_from, "default" if team.default_queue else None])
            local_queues += [(path, namespace, name, team.name) for name in names]
            local_queues += [(path, namespace, queue.name, queue.key) for queue in team.all_queues[1:]]
    for queue in settings.cluster_queues:
        local_queues += [(n.path, n.name, n.local_queue or queue.name, queue.name) for n in queue.namespaces]

    target_of: dict[tuple[str, str], str] = {}
    for path, namespace, name, cluster_queue in local_queues:
        if namespace in RESERVED_NAMESPACES:
            problems.error(path, f"'{namespace}' is a system namespace, which must keep working while Kueue is down.")
        if (other := target_of.setdefault((namespace, name), cluster_queue)) != cluster_queue:
            problems.error(path, f"the LocalQueue {namespace}/{name} already leads to '{other}'.")
        if len(name) > 63:
            problems.error(path, f"jobs cannot name '{name}' in a label. Set a local_queue of at most 63 characters.")


def _check_selector(selector: Any, path: str, problems: Problems) -> None:
    requirements = dig(selector, "matchExpressions") or []
    for key in (*(dig(selector, "matchLabels") or ()), *(requirement["key"] for requirement in requirements)):
        if key.startswith("gpufleet/"):
            problems.error(path, f"selects by {key}, which follows from this very selector. Use the nodes' own labels.")


def _check_pool(pool: PoolSettings, problems: Problems) -> None:
    _check_selector(pool.selector, f"{pool.path}.selector", problems)
    for option, keys in (("labels", list(pool.labels)), ("taints", [taint["key"] for taint in pool.taints])):
        for key in keys:
            if key.startswith("gpufleet/"):
                problems.error(f"{pool.path}.{option}", f"'{key}' has the prefix gpufleet/, which is reserved.")
    if len({(taint["key"], taint["effect"]) for taint in pool.taints}) < len(pool.taints):
        problems.error(f"{pool.path}.taints", "lists the same key and effect twice.")
