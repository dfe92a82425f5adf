"""The entries that describe an organisation: departments, teams, priority classes and reservations."""

from __future__ import annotations

import re
from datetime import datetime
from typing import Any

from .._kube.limits import MAX_FURTHER_QUEUES
from .budgets import BUDGET
from .durations import Duration
from .fields import (
    AnyMapping,
    Boolean,
    Choice,
    ListOf,
    MapOf,
    Names,
    Number,
    Option,
    Record,
    Text,
    as_boolean,
    as_structure,
    child,
    is_empty,
)
from .instants import Instant
from .kubernetes_fields import (
    DNS_LABEL,
    NAME_IN_LABEL,
    NAME_IN_NAMESPACE,
    OBJECT_NAME,
    Amount,
    Resources,
    bad_dns_label,
    bad_subdomain,
)
from .portions import BorrowWeight, PerPool, PortionField, SwitchOr
from .problems import Problems
from .settings import (
    Department,
    Members,
    NamespaceLimits,
    PriorityClass,
    Reservation,
    Team,
    TeamQueue,
)
from .workload_defaults import MULTI_NODE, WORKLOAD_DEFAULTS

_ROLE_PATTERN = r"[A-Za-z0-9][A-Za-z0-9:._-]{0,200}"
ADMISSION_MODE = Choice(("deny", "warn", "audit", "disabled"), booleans={False: "disabled"})


def _bad_service_account(text: str) -> str | None:
    namespace, slash, name = text.rpartition("/")
    if text.startswith("system:serviceaccount:"):
        return "is a user name. Write namespace/name, or list it under users."
    return bad_subdomain(name) or (bad_dns_label(namespace) if slash else None)


def _bad_role_name(text: str) -> str | None:
    return None if re.fullmatch(_ROLE_PATTERN, text) else "is not the name of a ClusterRole."


_SERVICE_ACCOUNT = Text(_bad_service_account, NAME_IN_NAMESPACE, "a name or namespace/name")
_ROLE_NAME = Text(_bad_role_name, _ROLE_PATTERN, "the name of a ClusterRole")


_CAPS = SwitchOr(PerPool(Text(), SwitchOr(PortionField())))

_MEMBERS = Record(
    {
        "users": Option(Names(), "User names, as the cluster authenticates them."),
        "groups": Option(Names(), "Group names."),
        "service_accounts": Option(
            ListOf(_SERVICE_ACCOUNT, words=True),
            "A name is created in each of the team's namespaces. `namespace/name` is an account that exists elsewhere.",
        ),
        "access": Option(
            Choice(("jobs", "interactive")), "With interactive, they can also run and enter pods, and manage services."
        ),
        "cluster_roles": Option(ListOf(_ROLE_NAME), "Further ClusterRoles for them there, such as edit."),
    },
    Members,
)

_LIMITS = Record(
    {
        "objects": Option(
            MapOf(OBJECT_NAME, Number(0, 2**31 - 1)), "Most objects of each resource, such as jobs or secrets."
        ),
        "storage": Option(Amount("storage"), "Most storage that its PersistentVolumeClaims may request in all."),
        "default_requests": Option(Resources(), "Requests for containers that state none."),
    },
    NamespaceLimits,
)

_OWED = {
    "department": Option(DNS_LABEL, "The department that it belongs to, of whose quota it gets a part."),
    "quota": Option(PerPool(Text(), PortionField()), "What it is owed in each pool."),
    "share": Option(Number(0, 10**6, whole=False), "Its weight in what fixed quotas leave over."),
    "borrow": Option(_CAPS, "Whether it may use idle quota of others, or how much in each pool."),
    "borrow_weight": Option(
        BorrowWeight(0, 10**6, whole=False), "Its weight when spare GPUs are shared fairly. 1 by default."
    ),
    "lend": Option(_CAPS, "Whether others may use its idle quota, or how much in each pool."),
}

_RUNTIME = Duration(1, 3650 * 86_400)
_RULES = {
    "preemptible": Option(Boolean(), "With false, no other job ever evicts its work, and so it does not borrow."),
    "max_gpus": Option(Number(0, 10**6), "Most accelerators that one job may ask for."),
    "max_runtime": Option(_RUNTIME, "Its jobs need a time limit of at most this."),
    "default_runtime": Option(_RUNTIME, "The time limit for its jobs that state none."),
    "max_idle": Option(
        Duration(600, 7 * 86_400), "After this long without using its GPUs, a job gives way to one that waits."
    ),
    "spec": Option(AnyMapping(), "Merged over its ClusterQueue's spec, for what has no key of its own."),
}


class _WithRules(Record):
    """A team or a queue. Refuses keys that contradict each other, which its defaults would hide."""

    def convert(self, value: Any, path: str, problems: Problems) -> Any:
        read, given = super().convert(value, path, problems), as_structure(value)
        if read and read.preemptible is False:
            for key in ("borrow", "borrow_weight", "preempt_lower_priority", "max_idle"):
                if not is_empty(given.get(key)) and as_boolean(given[key]) is not False:
                    cause = "cannot go with `preemptible: false`, as it could get the work evicted. Remove one of them."
                    problems.error(child(path, key), cause)
        return read


_QUEUE = _WithRules(
    {
        "name": Option(DNS_LABEL, "Name of its LocalQueues, which jobs put into their label.", required=True),
        "quota": Option(PerPool(Text(), PortionField()), "Its part of the team's quota in each pool."),
        **{key: _OWED[key] for key in ("borrow", "lend")},
        **_RULES,
    },
    TeamQueue,
    shorthand="name",
    with_path=True,
)

DEPARTMENT = Record(
    {"name": Option(DNS_LABEL, "Name of the department and of its cohort.", required=True), **_OWED},
    Department,
    shorthand="name",
    with_path=True,
)

TEAM = _WithRules(
    {
        "name": Option(DNS_LABEL, "Name of the team and of its queues.", required=True),
        "namespaces": Option(ListOf(DNS_LABEL, words=True), "Its namespaces. By default one, named after the team."),
        **_OWED,
        "reclaim": Option(
            Choice(("any", "lower_priority", "never"), booleans={True: "any", False: "never"}),
            "Which borrowers are evicted when it needs its quota back. With strict_order, any means lower_priority.",
        ),
        "preempt_lower_priority": Option(Boolean(), "Let its jobs evict its own jobs of lower priority."),
        "strict_order": Option(Boolean(), "Start its jobs in order, and hold freed GPUs for the one that is next."),
        "paused": Option(
            SwitchOr(Choice(("drain",))), "Start no job in any of its queues. With drain, evict its running jobs too."
        ),
        "default_queue": Option(Boolean(), "Queue unlabelled work instead of refusing it."),
        **_RULES,
        "per_user": Option(Boolean(), "Its listed users take turns, by their recent use of GPUs."),
        "budget": Option(BUDGET, "The GPU-hours that it may use in a period."),
        "multi_node": Option(MULTI_NODE, "Keep the pods of its jobs close together, such as in one rack."),
        "workload_defaults": Option(
            SwitchOr(WORKLOAD_DEFAULTS), "Merged over gpufleet_workload_defaults. With false, it gets none."
        ),
        "queues": Option(
            ListOf(_QUEUE, words=True, most=MAX_FURTHER_QUEUES), "Further queues, carved out of its quota."
        ),
        "admission_mode": Option(ADMISSION_MODE, "Its own mode, in place of gpufleet_admission_mode."),
        "pod_security": Option(
            Choice(("privileged", "baseline", "restricted")),
            "The Pod Security level that its namespaces enforce. Only privileged lets pods reach a node's devices.",
        ),
        "renamed_from": Option(DNS_LABEL, "Its former name. Running jobs finish, and waiting ones move."),
        "members": Option(_MEMBERS, "Who may submit and watch jobs in its namespaces."),
        "limits": Option(_LIMITS, "Limits for each of its namespaces, on what Kueue does not count."),
    },
    Team,
    shorthand="name",
    with_path=True,
)

PRIORITY_CLASS = Record(
    {
        "name": Option(NAME_IN_LABEL, "Name of the WorkloadPriorityClass.", required=True),
        "value": Option(Number(-(2**31), 2**31 - 1), "Higher goes first.", required=True),
        "description": Option(Text(), "When to use it."),
        "default": Option(Boolean(), "Give it to jobs that name no class."),
        "teams": Option(ListOf(DNS_LABEL, words=True), "The teams and departments that may use it. By default, all."),
    },
    PriorityClass,
    with_path=True,
)


def _reservation(name: str, until: datetime, **rest: Any) -> Reservation:
    # Python reserves the word `from`.
    return Reservation(name, rest.pop("from"), until, **rest)


RESERVATION = Record(
    {
        "name": Option(DNS_LABEL, "Name of the reservation.", required=True),
        "from": Option(Instant(), "When it begins.", required=True),
        "until": Option(Instant(), "When it ends.", required=True),
        "team": Option(DNS_LABEL, "The team that it is for."),
        "quota": Option(PerPool(Text(), PortionField()), "The least that the team has in each pool meanwhile."),
        "taken_from": Option(
            ListOf(DNS_LABEL, words=True), "The teams and departments that give way. By default, all."
        ),
        "maintenance": Option(ListOf(DNS_LABEL, words=True), "In place of a team: the pools that admit nothing."),
        "lead_time": Option(
            Duration(0, 365 * 86_400),
            "How long before maintenance work that would run into it is held back. 24h by default.",
        ),
    },
    _reservation,
    with_path=True,
)
