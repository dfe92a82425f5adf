"""The `gpufleet_*` variables that stages share: their shapes and their meanings."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from .._kube.limits import MAX_ACCELERATORS, MAX_POOLS, MAX_RESERVATIONS, MAX_TEAMS
from .._kube.objects import Obj
from .durations import Duration
from .fields import (
    AnyMapping,
    Boolean,
    Choice,
    Invalid,
    ListOf,
    Number,
    Option,
    Record,
    Text,
    as_boolean,
    boolean_shape,
)
from .instants import Instant
from .kubernetes_fields import (
    DNS_LABEL,
    LABEL_KEY,
    LABELS,
    NAME_IN_LABEL,
    OBJECT_NAME,
    TAINT,
    Resources,
    Selector,
)
from .problems import Problems
from .schedule import ScheduleField
from .settings import (
    PoolSettings,
    QueueNamespace,
    WrittenObject,
    WrittenQueue,
)
from .shape import Shape
from .team_variables import DEPARTMENT, PRIORITY_CLASS, RESERVATION, TEAM

# The key under which the action plugin adds a Membership to the variables.
MEMBERSHIP = "_membership"
# Kueue takes no more.
WORKERS = ListOf(Text(), words=True, most=20)
PREFIX = "gpufleet_"
RISKS = ("overcommit", "shrink", "drain", "replace", "adopt", "node_replacement")


class ExcludedNodes(Selector):
    def convert(self, value: Any, path: str, problems: Problems) -> Any:
        if as_boolean(value) is True:
            raise Invalid("must be a label selector, or false to exclude no node.")
        selector: Obj | bool | None = False if as_boolean(value) is False else super().convert(value, path, problems)
        return selector

    def shape(self) -> Shape:
        return super().shape() | boolean_shape(False)


_ACCELERATOR = r"[a-z0-9*][a-z0-9.*-]{0,99}/[A-Za-z0-9*][A-Za-z0-9._*-]{0,62}"


def _bad_accelerator(text: str) -> str | None:
    if not re.fullmatch(_ACCELERATOR, text):
        return "is not a resource name such as acme.com/npu. Of patterns, only * works, as in acme.com/npu-*."
    if text.count("*") > 3:
        return "has more than three *."
    return None if re.search("[a-z0-9]", text.partition("/")[0]) else "would match every maker's devices."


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
        "exclude_nodes": Option(ExcludedNodes(), "Nodes that join no pool, besides control-plane and system nodes."),
        "accelerators": Option(
            ListOf(
                Text(_bad_accelerator, _ACCELERATOR, "a resource name or pattern"), words=True, most=MAX_ACCELERATORS
            ),
            "Resources that are accelerators, besides the known ones. In a name, * stands for any text.",
        ),
        "capacity": Option(Choice(("working", "installed", "healthy")), "Which devices count toward quota."),
        "departments": Option(ListOf(DEPARTMENT, words=True, most=MAX_TEAMS), "Groups of teams that share a quota."),
        "teams": Option(ListOf(TEAM, words=True, most=MAX_TEAMS), "The teams and what each is owed."),
        "reservations": Option(ListOf(RESERVATION, most=MAX_RESERVATIONS), "Quota or maintenance for a stated time."),
        "now": Option(Instant(), "Plan as at this time, to see what reservations, budgets and outages will do."),
        "when_short": Option(
            Choice(("refuse", "scale")), "What happens when deleted nodes leave less than fixed quotas."
        ),
        "strict_isolation": Option(
            Boolean(), "Refuse work that can get in other teams' way, and give pod slots a quota. False only warns."
        ),
        "protect_running": Option(Boolean(), "An edit that would have a running job evicted at once needs `drain`."),
        "priority_classes": Option(ListOf(PRIORITY_CLASS), "Priorities that jobs can name."),
        "topologies": Option(ListOf(_WRITTEN), "Hand-written topologies."),
        "resource_flavors": Option(ListOf(_WRITTEN), "Hand-written flavors."),
        "cohorts": Option(ListOf(_WRITTEN), "Hand-written cohorts."),
        "cluster_queues": Option(ListOf(_QUEUE, most=MAX_TEAMS), "Hand-written queues."),
        "workers": Option(
            WORKERS,
            "The hosts to which this cluster, as a manager, sends its jobs.",
        ),
        "worker_server": Option(Text(), "On a worker: the address of its API server, as its manager reaches it."),
        "worker_token_lifetime": Option(
            Duration(600, 366 * 86_400), "On a manager: how long its token for each worker is valid."
        ),
        "schedule": Option(
            ScheduleField(), "A CronJob for the runs that time and hardware call for, or external if you make those."
        ),
        "wait": Option(Boolean(), "Wait until everything is usable."),
        "wait_timeout": Option(Number(1, 86_400), "Seconds that each wait may take."),
        "prune": Option(Boolean(), "Remove what an earlier run made and the inventory no longer lists."),
        "require_plan": Option(Boolean(), "Make only the changes that the artifact kueue_plan lists."),
        "plan_file": Option(Text(), "Where to write the plan's summary as Markdown. Its data goes beside it, as JSON."),
        "allow": Option(ListOf(Choice(RISKS), words=True), "Consent for one kind of risk each."),
    }


# Groups of variables, by which a stage declares what it reads.
POOLING = ("pools", "exclude_nodes", "capacity", "accelerators")
QUEUE_LISTS = ("departments", "teams", "cluster_queues", "priority_classes")
