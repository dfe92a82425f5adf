"""The tree of departments, teams and their queues, and the checks on it."""

from __future__ import annotations

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator

from .._kube.limits import MAX_DEPARTMENT_LEVELS
from .._kube.names import COHORT, DEFAULT_QUEUE, QUEUE_SUFFIXES, RENAMED_SUFFIX, USER_QUEUE_PREFIX
from .problems import Problems
from .settings import Owner, Settings, Team
from .wording import suggest

_LONGEST_LABEL_VALUE = 63
_RESERVED_QUEUES = (DEFAULT_QUEUE, *(n.strip(".") for n in (*QUEUE_SUFFIXES[1:], RENAMED_SUFFIX, USER_QUEUE_PREFIX)))


class Organisation:
    """Owners by their keys. What a faulty `department` cuts off stands at the top, as the run stops anyway."""

    def __init__(self, settings: Settings) -> None:
        self.parent: dict[str, str | None] = {}
        self.children: dict[str | None, list[Owner]] = defaultdict(list)
        is_tree = "departments" not in settings.invalid
        for owner in (*settings.departments, *settings.teams):
            if owner.key not in self.parent:
                self._add(owner, owner.department if is_tree else None)
                for queue in owner.all_queues[1:] if isinstance(owner, Team) else ():
                    self._add(queue, owner.key)
        # Each comes after its parent.
        self.owners = list(self.below(None))

    def _add(self, owner: Owner, parent: str | None) -> None:
        self.parent[owner.key] = parent
        self.children[parent].append(owner)

    def below(self, key: str | None) -> Iterator[Owner]:
        for owner in self.children.get(key, ()):
            yield owner
            yield from self.below(owner.key)

    def lineage(self, key: str | None) -> list[str]:
        """Return an owner's key and the keys above it."""
        return [] if key is None else [key, *self.lineage(self.parent[key])]


def user_queue(user: str) -> str:
    """Return the name of a user's LocalQueue, which is as much like the user's name as a label's value can be."""
    name = USER_QUEUE_PREFIX + re.sub(r"[^a-z0-9]+", "-", user.lower()).strip("-")
    if name != USER_QUEUE_PREFIX and len(name) <= _LONGEST_LABEL_VALUE and user.isascii():
        return name
    return f"{name[:54]}{hashlib.sha256(user.encode()).hexdigest()[:8]}"


def check_organisation(settings: Settings, problems: Problems) -> None:
    _check_tree(settings, problems)
    cohorts = {
        COHORT: "the cohort of all teams",
        **{each.name: f"the name of {each.path}" for each in settings.cohorts},
    }
    for owner in (*settings.departments, *(team for team in settings.teams if team.queues)):
        if owner.name in cohorts:
            problems.error(f"{owner.path}.name", f"needs a cohort '{owner.name}', which is also {cohorts[owner.name]}.")
    for team in settings.teams:
        _check_queues(team, problems)
        _check_users(team, problems)
    _check_priority_classes(settings, problems)
    _check_reservations(settings, problems)


def _check_tree(settings: Settings, problems: Problems) -> None:
    parents = {each.name: each.department for each in settings.departments}
    for owner in (*settings.departments, *settings.teams):
        if owner.department and owner.department not in parents and "departments" not in settings.invalid:
            hint = suggest(owner.department, parents) if parents else "List it in gpufleet_departments."
            problems.error(f"{owner.path}.department", f"unknown department '{owner.department}'. {hint}")
    for department in settings.departments:
        names = [department.name]
        while (above := parents.get(names[-1])) and above not in names and len(names) <= MAX_DEPARTMENT_LEVELS:
            names.append(above)
        if above == department.name:
            cycle = " > ".join([*names, department.name])
            problems.error(f"{department.path}.department", f"makes '{department.name}' its own ancestor: {cycle}.")
        elif len(names) > MAX_DEPARTMENT_LEVELS:
            cause = f"has more than {MAX_DEPARTMENT_LEVELS} levels of departments, or a cycle, above it."
            problems.error(f"{department.path}.department", cause)
    if settings.departments and not settings.teams and "teams" not in settings.invalid:
        problems.error("gpufleet_departments", "has no effect without gpufleet_teams.")
    elif not (settings.invalid or problems.has_error_at("gpufleet_departments", "gpufleet_teams")):
        _check_empty_departments(settings, problems)


def _check_empty_departments(settings: Settings, problems: Problems) -> None:
    parents = {owner.department for owner in (*settings.departments, *settings.teams)}
    for each in (each for each in settings.departments if each.name not in parents):
        advice = f"Give a team `department: {each.name}`"
        if each.weight:
            problems.error(each.path, f"has no team, but would take a share. {advice}, or give this `share: 0`.")
        elif each.quota:
            problems.warn(f"{each.path} has no team, so others only borrow its quota. {advice}.")


def _check_queues(team: Team, problems: Problems) -> None:
    taken = dict.fromkeys(_RESERVED_QUEUES, "reserved") | {team.name: "the name of the team's own queue"}
    for queue in team.queues:
        if queue.name in taken:
            problems.error(f"{queue.path}.name", f"'{queue.name}' is {taken[queue.name]}. Choose another name.")
        taken[queue.name] = f"also the name of {queue.path}"
    for queue in team.all_queues:
        if queue.team and not queue.preemptible and not queue.quota:
            problems.error(f"{queue.path}.quota", "is required, as a queue that is not preemptible cannot borrow.")
    for given, most in zip([team.all_queues[0], *team.queues], team.all_queues, strict=True):
        if given.default_runtime and most.max_runtime and given.default_runtime > most.max_runtime:
            problems.error(
                f"{given.path}.default_runtime", "is longer than max_runtime, so such jobs would be refused."
            )


def _check_users(team: Team, problems: Problems) -> None:
    if team.per_user and not team.members.users:
        problems.error(f"{team.path}.per_user", "needs the users' names in members.users. Groups cannot take turns.")
    first: dict[str, str] = {}
    for user in team.members.users if team.per_user else ():
        if (other := first.setdefault(user_queue(user), user)) != user:
            cause = f"'{user}' and '{other}' would both get the queue {user_queue(user)}. List one of them in a group."
            problems.error(f"{team.path}.members.users", cause)


def _check_priority_classes(settings: Settings, problems: Problems) -> None:
    known = {owner.name for owner in (*settings.departments, *settings.teams)}
    defaults = [each for each in settings.priority_classes if each.default]
    for each in defaults[1:]:
        problems.error(f"{each.path}.default", f"'{defaults[0].name}' is the default already.")
    for each in settings.priority_classes:
        for name in sorted(set(each.teams or ()) - known) if not settings.invalid else ():
            problems.error(f"{each.path}.teams", f"unknown team or department '{name}'. {suggest(name, known)}")


def _check_reservations(settings: Settings, problems: Problems) -> None:
    teams = {team.name for team in settings.teams}
    owners = teams | {department.name for department in settings.departments}
    for each in settings.reservations:
        if each.until <= each.start:
            problems.error(f"{each.path}.until", "must be later than `from`.")
        if problems.has_error_at(each.path):
            continue
        if bool(each.maintenance) == bool(each.team or each.quota) or bool(each.team) != bool(each.quota):
            problems.error(each.path, "needs either `team` and `quota`, or `maintenance`.")
        elif each.team and each.lead_time != type(each).lead_time:
            problems.error(f"{each.path}.lead_time", "has an effect only with `maintenance`.")
        elif each.maintenance and each.taken_from:
            problems.error(f"{each.path}.taken_from", "has an effect only with `team` and `quota`.")
        elif each.team in each.taken_from:
            problems.error(f"{each.path}.taken_from", f"names '{each.team}', which the reservation is for.")
        # A team may be removed once its reservation is over.
        elif each.team and not settings.invalid and each.until > (settings.now or each.start):
            if each.team not in teams:
                problems.error(f"{each.path}.team", f"unknown team '{each.team}'. {suggest(each.team, teams)}")
            for name in sorted(set(each.taken_from) - owners):
                cause = f"unknown team or department '{name}'. {suggest(name, owners)}"
                problems.error(f"{each.path}.taken_from", cause)
