"""A cluster's settings as its place in a MultiKueue fleet changes them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from .._inventory.problems import Problems
from .._inventory.settings import Membership, Settings
from .._inventory.variables import MEMBERSHIP, WORKERS
from .._inventory.wording import join_truncated
from .worker import with_managers_teams

# These are about nodes. A manager gets them from a group that it shares with its workers, and pools no node itself.
_OF_NODES = ("gpufleet_pools", "gpufleet_node_overlays", "gpufleet_label_new_nodes", "gpufleet_kai_")
_EVERY_NODE: dict[str, Any] = {"matchLabels": {}}


def settings_in_fleet(
    variables: dict[str, Any], read: Callable[[dict[str, Any], Problems], Settings], problems: Problems
) -> Settings:
    given = variables.get(MEMBERSHIP) or {}
    is_manager = bool(WORKERS.read(variables.get("gpufleet_workers"), "", Problems()))
    own = {n: v for n, v in variables.items() if n != MEMBERSHIP and not (is_manager and n.startswith(_OF_NODES))}
    settings = replace(read(own, problems), membership=Membership(**given))
    if is_manager:
        if twice := [host for host, times in Counter(settings.workers).items() if times > 1]:
            problems.error("gpufleet_workers", f"lists {join_truncated(twice)} twice.")
        if settings.cluster_queues:
            problems.error("gpufleet_cluster_queues", "cannot be used on a manager, whose queues are the teams'.")
        return replace(settings, exclude_nodes=_EVERY_NODE)
    if not (manager := settings.membership.manager):
        return settings
    theirs = Problems()
    managers = read(dict(settings.membership.variables), theirs)
    for error in (error for error in theirs.errors if error.path.startswith(("gpufleet_teams", "gpufleet_priority"))):
        problems.error(f"{error.path} of {manager}", error.message)
    return with_managers_teams(settings, managers, problems)
