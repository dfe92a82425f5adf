"""The `gpufleet_*` variables that stages share: their shapes and their meanings."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from typing import Any

from .._kube.limits import MAX_POOLS, MAX_TEAMS
from .._kube.objects import Obj
from .fields import (
    NUMBER_TEXT,
    AnyMapping,
    Boolean,
    Choice,
    Field,
    Invalid,
    ListOf,
    MapOf,
    Number,
    Option,
    Record,
    Text,
    as_boolean,
    as_number,
    as_structure,
    boolean_shape,
    describe,
    trimmed,
)
from .kubernetes_fields import (
    DNS_LABEL,
    LABEL_KEY,
    LABELS,
    NAME_IN_LABEL,
    NAME_IN_NAMESPACE,
    OBJECT_NAME,
    QUANTITY_SHAPE,
    TAINT,
    Amount,
    Resources,
    Selector,
    bad_dns_label,
    bad_subdomain,
    read_amount,
)
from .problems import Problems
from .settings import (
    Members,
    NamespaceLimits,
    PoolSettings,
    Portion,
    PriorityClass,
    QueueNamespace,
    Team,
    WrittenObject,
    WrittenQueue,
)
from .shape import Shape

PREFIX = "gpufleet_"
RISKS = ("overcommit", "shrink", "drain", "replace", "adopt", "node_replacement")
_ROLE_PATTERN = r"[A-Za-z0-9][A-Za-z0-9:._-]{0,200}"
ADMISSION_MODE = Choice(("deny", "warn", "audit", "disabled"), booleans={False: "disabled"})


class PortionField(Field):
    """A quantity, a percentage, or a mapping of resource to either."""

    def __init__(self, nested: bool = False) -> None:
        self.nested = nested

    def convert(self, value: Any, path: str, problems: Problems) -> Portion:
        value = as_structure(value)
        if isinstance(value, dict) and not self.nested:
            return Portion(path, by_resource=MapOf(LABEL_KEY, PortionField(True)).convert(value, path, problems))
        if isinstance(value, str) and trimmed(value).endswith("%"):
            percent = as_number(trimmed(value)[:-1])
            if not 0 <= percent <= 100:
                raise Invalid(f"must be from 0% to 100%, not {describe(value)}.")
            return Portion(path, percent=percent)
        read_amount("", value)
        return Portion(path, quantity=value)

    def shape(self) -> Shape:
        portion = QUANTITY_SHAPE | Shape("a percentage", "raw", (rf"{NUMBER_TEXT}\s*%",))
        if self.nested:
            return portion
        by_resource = MapOf(LABEL_KEY, PortionField(True)).shape()
        return portion | replace(by_resource, summary="a mapping of resource to either")


class SwitchOr(Field):
    """True, false, or a value of another field. The numbers 0 and 1 go to that field."""

    def __init__(self, finer: Field) -> None:
        self.finer = finer

    def convert(self, value: Any, path: str, problems: Problems) -> Any:
        switch = None if trimmed(str(value)).isdigit() else as_boolean(value)
        return self.finer.convert(value, path, problems) if switch is None else switch

    def shape(self) -> Shape:
        switch = Boolean().shape()
        words = tuple(f"(?![01])(?:{text})" for text in switch.texts)
        return replace(switch, numbers=(), texts=words) | self.finer.shape()


class PerPool(MapOf):
    def convert(self, value: Any, path: str, problems: Problems) -> dict[str, Any]:
        if not isinstance(as_structure(value), dict):
            raise Invalid(f"must name the pool, as in {{h100: 8}}, not {describe(value)}.")
        return super().convert(value, path, problems)

    def shape(self) -> Shape:
        return replace(super().shape(), summary=f"a mapping of pool to {self.value.shape().summary}")


class BorrowWeight(Number):
    def convert(self, value: Any, path: str, problems: Problems) -> Fraction:
        weight = Fraction(super().convert(value, path, problems))
        if (weight * 1000).denominator != 1:
            raise Invalid(f"{describe(value)} has more than three decimals.")
        return weight


class ExcludedNodes(Selector):
    def convert(self, value: Any, path: str, problems: Problems) -> Any:
        if as_boolean(value) is True:
            raise Invalid("must be a label selector, or false to exclude no node.")
        selector: Obj | bool | None = False if as_boolean(value) is False else super().convert(value, path, problems)
        return selector

    def shape(self) -> Shape:
        return super().shape() | boolean_shape(False)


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
        "users": Option(ListOf(Text()), "User names, as the cluster authenticates them."),
        "groups": Option(ListOf(Text()), "Group names."),
        "service_accounts": Option(
            ListOf(_SERVICE_ACCOUNT, words=True),
            "A name is created in each of the team's namespaces. `namespace/name` is an account that exists elsewhere.",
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

_TEAM = Record(
    {
        "name": Option(DNS_LABEL, "Name of the team and of its queues.", required=True),
        "namespaces": Option(ListOf(DNS_LABEL, words=True), "Its namespaces. By default one, named after the team."),
        "quota": Option(PerPool(Text(), PortionField()), "What it is owed in each pool."),
        "share": Option(Number(0, 10**6, whole=False), "Its weight in what fixed quotas leave over."),
        "borrow": Option(_CAPS, "Whether it may use idle quota of others, or how much in each pool."),
        "borrow_weight": Option(
            BorrowWeight(0, 10**6, whole=False), "Its weight when spare GPUs are shared fairly. 1 by default."
        ),
        "lend": Option(_CAPS, "Whether others may use its idle quota, or how much in each pool."),
        "reclaim": Option(
            Choice(("any", "lower_priority", "never"), booleans={True: "any", False: "never"}),
            "Which borrowers are evicted when it needs its quota back. With strict_order, any means lower_priority.",
        ),
        "preempt_lower_priority": Option(Boolean(), "Let its jobs evict its own jobs of lower priority."),
        "strict_order": Option(Boolean(), "Start its jobs in order, and hold freed GPUs for the one that is next."),
        "default_queue": Option(Boolean(), "Queue unlabelled work instead of refusing it."),
        "admission_mode": Option(ADMISSION_MODE, "Its own mode, in place of gpufleet_admission_mode."),
        "pod_security": Option(
            Choice(("privileged", "baseline", "restricted")), "The Pod Security level that its namespaces enforce."
        ),
        "renamed_from": Option(DNS_LABEL, "Its former name. Running jobs finish, and waiting ones move."),
        "members": Option(_MEMBERS, "Who may submit and watch jobs in its namespaces."),
        "limits": Option(_LIMITS, "Limits for each of its namespaces, on what Kueue does not count."),
    },
    Team,
    shorthand="name",
    with_path=True,
)

_PRIORITY_CLASS = Record(
    {
        "name": Option(NAME_IN_LABEL, "Name of the WorkloadPriorityClass.", required=True),
        "value": Option(Number(-(2**31), 2**31 - 1), "Higher goes first.", required=True),
        "description": Option(Text(), "When to use it."),
    },
    PriorityClass,
    with_path=True,
)

_WRITTEN = Record(
    {
        "name": Option(OBJECT_NAME, "Name of the object.", required=True),
        "spec": Option(AnyMapping(), "Its whole spec."),
    },
    WrittenObject,
    shorthand="name",
    with_path=True,
)

_QUEUE_NAMESPACE = Record(
    {
        "name": Option(DNS_LABEL, "The namespace.", required=True),
        "local_queue": Option(NAME_IN_LABEL, "Name of its LocalQueue. By default the ClusterQueue's."),
        "spec": Option(AnyMapping(), "Further fields of that LocalQueue, such as fairSharing."),
    },
    QueueNamespace,
    shorthand="name",
    with_path=True,
)

_QUEUE = Record(
    {
        "name": Option(OBJECT_NAME, "Name of the ClusterQueue.", required=True),
        "spec": Option(AnyMapping(), "A whole ClusterQueueSpec, in either API version.", required=True),
        "namespaces": Option(ListOf(_QUEUE_NAMESPACE, words=True), "Namespaces that get a LocalQueue for it."),
    },
    WrittenQueue,
    with_path=True,
)


_POOL_OPTIONS = {
    "name": Option(DNS_LABEL, "Name of the pool and of its flavor.", required=True),
    "selector": Option(Selector(), "Its nodes. Without one, the entry configures the discovered pool of that name."),
    "taint": Option(Boolean(), "Keep unqueued pods off its nodes. The flavor carries the toleration."),
    "taints": Option(ListOf(TAINT), "Further taints for its nodes, which the flavor tolerates too."),
    "tolerate": Option(ListOf(LABEL_KEY, words=True), "Keys of other people's taints that its jobs may ignore."),
    "labels": Option(LABELS, "Further labels for its nodes."),
    "topology": Option(ListOf(LABEL_KEY, words=True), "Node labels for topology-aware scheduling, widest first."),
    "reserve": Option(Resources(), "Kept out of quota on each node, on top of DaemonSet requests."),
}


def shared_variables(pool_options: Mapping[str, Option]) -> dict[str, Option]:
    """Return the variables without their prefix. `pool_options` are the keys that the stages add to a pool."""
    pool = Record({**_POOL_OPTIONS, **pool_options}, PoolSettings, with_path=True)
    return {
        "pools": Option(ListOf(pool, most=MAX_POOLS), "Declared pools. Other nodes are pooled by discovery."),
        "exclude_nodes": Option(ExcludedNodes(), "Nodes that join no pool, besides tainted control-plane nodes."),
        "capacity": Option(Choice(("installed", "healthy")), "Which devices count toward quota."),
        "teams": Option(ListOf(_TEAM, words=True, most=MAX_TEAMS), "The teams and what each is owed."),
        "when_short": Option(Choice(("refuse", "scale")), "What happens when a pool holds less than its fixed quotas."),
        "strict_isolation": Option(
            Boolean(), "Refuse work that can get in other teams' way instead of warning, and give pod slots a quota."
        ),
        "protect_running": Option(Boolean(), "An edit that would have a running job evicted at once needs `drain`."),
        "priority_classes": Option(ListOf(_PRIORITY_CLASS), "Priorities that jobs can name."),
        "topologies": Option(ListOf(_WRITTEN), "Hand-written topologies."),
        "resource_flavors": Option(ListOf(_WRITTEN), "Hand-written flavors."),
        "cohorts": Option(ListOf(_WRITTEN), "Hand-written cohorts."),
        "cluster_queues": Option(ListOf(_QUEUE, most=MAX_TEAMS), "Hand-written queues."),
        "wait": Option(Boolean(), "Wait until everything is usable."),
        "wait_timeout": Option(Number(1, 86_400), "Seconds that each wait may take."),
        "prune": Option(Boolean(), "Remove what an earlier run made and the inventory no longer lists."),
        "require_plan": Option(Boolean(), "Make only the changes that the artifact kueue_plan lists."),
        "allow": Option(ListOf(Choice(RISKS), words=True), "Consent for one kind of risk each."),
    }


# Groups of variables, by which a stage declares what it reads.
POOLING = ("pools", "exclude_nodes", "capacity")
QUEUE_LISTS = ("teams", "cluster_queues", "priority_classes")
