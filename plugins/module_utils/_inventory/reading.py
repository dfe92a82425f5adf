"""Turns variables into Settings, with the checks that span several of them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from .._kube.names import KUEUE_NAMESPACE, SYSTEM_NAMESPACE
from .._kube.objects import dig
from .._stages.autoscaling.checks import check_neighbours, with_implied_selector
from .fields import Record
from .problems import Problems
from .settings import PoolSettings, Settings
from .variables import PREFIX, VARIABLES

# Kueue's webhooks fail closed, so a queue in one of these could keep Kueue or the cluster from starting.
RESERVED_NAMESPACES = ("kube-system", "kube-public", "kube-node-lease", KUEUE_NAMESPACE, SYSTEM_NAMESPACE)

# An error at one of these places leaves out a whole entry, or changes which nodes a pool has.
_LOSES_AN_ENTRY = re.compile(
    r"gpufleet_(pools|teams|topologies|resource_flavors|cohorts|cluster_queues)"
    r"(?:\[\d+\](?:\.name|\.selector[^:]*|\.spec|\.scheduler|\.autoscale[^:]*)?)?:"
    r"|gpufleet_(exclude_nodes|kueue_(?:install|version|manifest|checksum))\b"
)


def read_settings(variables: dict[str, Any], problems: Problems) -> Settings:
    """Read what can be read, so that errors which need the cluster can join the same message."""
    values = Record(VARIABLES, noun="variable").convert(variables, "", problems)
    settings = Settings(
        **{name.removeprefix(PREFIX): value for name, value in values.items()},
        damaged=frozenset(match[1] or match[2] for match in map(_LOSES_AN_ENTRY.match, problems.errors) if match),
    )
    for entries in (
        settings.pools,
        settings.priority_classes,
        settings.topologies,
        settings.resource_flavors,
        settings.cohorts,
        settings.node_overlays,
        [*settings.teams, *settings.cluster_queues],
    ):
        _check_unique_names(entries, problems)
    _check_namespaces(settings, problems)
    for pool in settings.pools:
        _check_pool(pool, problems)
    _check_selector(settings.exclude_nodes, "gpufleet_exclude_nodes", problems)
    check_neighbours(settings, problems)
    return replace(settings, pools=[with_implied_selector(pool) for pool in settings.pools])


def _check_unique_names(entries: Iterable[Any], problems: Problems) -> None:
    first: dict[str, str] = {}
    for entry in entries:
        if first.setdefault(entry.name, entry.place) != entry.place:
            problems.error(f"{entry.place}.name", f"duplicate: '{entry.name}' is also the name of {first[entry.name]}.")


def _check_namespaces(settings: Settings, problems: Problems) -> None:
    team_of: dict[str, str] = {}
    local_queues: list[tuple[str, str, str, str]] = []
    for team in settings.teams:
        place = f"{team.place}.namespaces"
        for namespace in team.namespaces:
            if team_of.setdefault(namespace, team.name) != team.name:
                problems.error(place, f"'{namespace}' already belongs to the team '{team_of[namespace]}'.")
            names = [team.name, "default"] if team.default_queue else [team.name]
            local_queues += [(place, namespace, name, team.name) for name in names]
    for queue in settings.cluster_queues:
        local_queues += [(n.place, n.name, n.local_queue or queue.name, queue.name) for n in queue.namespaces]

    target_of: dict[tuple[str, str], str] = {}
    for place, namespace, name, cluster_queue in local_queues:
        if namespace in RESERVED_NAMESPACES:
            problems.error(place, f"'{namespace}' is a system namespace, which must keep working while Kueue is down.")
        if (other := target_of.setdefault((namespace, name), cluster_queue)) != cluster_queue:
            problems.error(place, f"the LocalQueue {namespace}/{name} already leads to '{other}'.")
        if len(name) > 63:
            problems.error(place, f"jobs cannot name '{name}' in a label. Set a local_queue of at most 63 characters.")


def _check_selector(selector: Any, place: str, problems: Problems) -> None:
    requirements = dig(selector, "matchExpressions") or []
    for key in (*(dig(selector, "matchLabels") or ()), *(requirement["key"] for requirement in requirements)):
        if key.startswith("gpufleet/"):
            problems.error(
                place, f"selects by {key}, which follows from this very selector. Use the nodes' own labels."
            )


def _check_pool(pool: PoolSettings, problems: Problems) -> None:
    _check_selector(pool.selector, f"{pool.place}.selector", problems)
    for option, keys in (("labels", list(pool.labels)), ("taints", [taint["key"] for taint in pool.taints])):
        for key in keys:
            if key.startswith("gpufleet/"):
                problems.error(f"{pool.place}.{option}", f"'{key}' has the prefix gpufleet/, which is reserved.")
    if len({(taint["key"], taint["effect"]) for taint in pool.taints}) < len(pool.taints):
        problems.error(f"{pool.place}.taints", "lists the same key and effect twice.")
