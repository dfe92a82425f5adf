"""Puts a team's rules into annotations of its namespaces, and gives the policies CEL that reads them."""

from __future__ import annotations

from collections.abc import Callable, Collection

from ..._inventory.organisation import Organisation, user_queue
from ..._inventory.settings import Settings, Team, TeamQueue
from ..._kube.names import (
    DEFAULT_PRIORITY_ANNOTATION,
    DEFAULT_RUNTIMES_ANNOTATION,
    DENIED_PRIORITIES_ANNOTATION,
    HIGHEST_PRIORITY_ANNOTATION,
    HOST_ACCESS_ANNOTATION,
    MAX_GPUS_ANNOTATION,
    MAX_RUNTIMES_ANNOTATION,
    QUEUE_SUFFIXES,
    SHARED_QUEUES_ANNOTATION,
    USERS_PREFIX,
)
from ..._kube.objects import Obj, dig
from ..._model.integrations import Integrations
from ..._policy.cel import TRUSTED
from .pod_specs import outermost

_OWN_RULES = (
    *(HOST_ACCESS_ANNOTATION, SHARED_QUEUES_ANNOTATION),
    *(MAX_GPUS_ANNOTATION, MAX_RUNTIMES_ANNOTATION, DEFAULT_RUNTIMES_ANNOTATION),
)


class TeamRules:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._organisation = settings, Organisation(settings)
        self._teams = {team.name: team for team in settings.teams}

    def annotations(self, team_name: str | None, local_queues: dict[str, Obj], live: dict[str, str]) -> dict[str, str]:
        """Return a namespace's annotations, given its team if any, its LocalQueues by name, and those it has now."""
        team = self._teams.get(team_name or "")
        found = self._priorities(self._organisation.lineage(team.name) if team else [])
        if team:
            targets = {name: dig(queue, "spec", "clusterQueue") for name, queue in sorted(local_queues.items())}
            found |= {**_limits(team, targets), **_users(team, targets)}
            found[HOST_ACCESS_ANNOTATION] = "" if team.pod_security == "privileged" else "refused"
        elif team_name and not self._settings.prune:
            # A team that has left the inventory but keeps its queues must not be freed of its rules.
            found |= {key: text for key, text in live.items() if key in _OWN_RULES or key.startswith(USERS_PREFIX)}
        return {key: text for key, text in found.items() if text}

    def _priorities(self, lineage: Collection[str]) -> dict[str, str]:
        classes = self._settings.priority_classes
        allowed = [each for each in classes if each.teams is None or not set(each.teams).isdisjoint(lineage)]
        denied = [each for each in classes if each not in allowed]
        # A job that names no class has the priority 0.
        highest = max([0, *(each.value for each in allowed)])
        return {
            DENIED_PRIORITIES_ANNOTATION: ",".join(sorted(each.name for each in denied)),
            HIGHEST_PRIORITY_ANNOTATION: str(highest) if any(each.value > highest for each in denied) else "",
            DEFAULT_PRIORITY_ANNOTATION: next((each.name for each in allowed if each.default), ""),
        }


def _limits(team: Team, targets: dict[str, str]) -> dict[str, str]:
    queues = {queue.key + suffix: queue for queue in team.all_queues for suffix in QUEUE_SUFFIXES}
    # A further queue that is no longer listed, but is not pruned, follows the team.
    reached = {
        name: queues.get(target, team.all_queues[0])
        for name, target in targets.items()
        if target in queues or (target or "").startswith(f"{team.name}.")
    }

    def listed(limit: Callable[[TeamQueue], int | None]) -> str:
        limits = {name: limit(queue) for name, queue in reached.items()}
        return ",".join(f"{name}={value}" for name, value in limits.items() if value is not None)

    return {
        MAX_GPUS_ANNOTATION: listed(lambda queue: queue.max_gpus),
        MAX_RUNTIMES_ANNOTATION: listed(lambda queue: queue.max_runtime),
        DEFAULT_RUNTIMES_ANNOTATION: listed(lambda queue: queue.default_runtime),
    }


def _users(team: Team, targets: dict[str, str]) -> dict[str, str]:
    if not team.per_user:
        return {}
    users = {user_queue(user): user for user in team.members.users if user_queue(user) in targets}
    shared = [name for name, target in targets.items() if target == team.name and name not in users]
    return {SHARED_QUEUES_ANNOTATION: ",".join(shared), **{USERS_PREFIX + name: user for name, user in users.items()}}


def annotation(key: str) -> str:
    return f"namespaceObject.metadata.?annotations[?'{key}'].orValue('')"


def of_queue(key: str) -> str:
    """Return CEL for the number that an annotation lists for `variables.queue`, or for -1."""
    return f"({annotation(key)}.split(',').map(e, e.startsWith(variables.queue + '='), int(e.split('=')[1])) + [-1])[0]"


def submitted(integrations: Integrations) -> str:
    """Return CEL for whether the rules judge this object. An owner reference counts only from a real controller."""
    return f"{outermost(integrations)} || !{TRUSTED}"
