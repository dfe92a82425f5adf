"""What a worker has for its manager: an account, and queues of the same names."""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction

from .._engine.context import Context
from .._inventory.organisation import user_queue
from .._inventory.problems import Problems
from .._inventory.schedule import Schedule, ScheduleField
from .._inventory.settings import Settings, Team
from .._inventory.wording import join_truncated
from .._kube.kinds import KUEUE_GROUP
from .._kube.names import DEFAULT_QUEUE, DEFAULT_TEAM, MANAGERS_ACCOUNT, SYSTEM_NAMESPACE
from .._kube.objects import Obj, new_object
from .._model.job_kinds import JOB_KINDS, JobKind, plurals_by_group
from .._model.releases import STORES_V1BETA2
from .kinds import frameworks_of, sent_kinds

_READ = ["get", "list", "watch"]
_SEND = [*_READ, "create", "delete"]


def with_managers_teams(settings: Settings, managers: Settings, problems: Problems) -> Settings:
    """Give the worker the manager's namespaces, queue names and priority classes.

    A team that the worker does not list is owed nothing and takes nothing back there: the manager does both.
    """
    host, teams = settings.membership.manager, {team.name: team for team in settings.teams}
    owners = {namespace: team.name for team in settings.teams for namespace in team.namespaces}
    can_evict = any(team.reclaim != "never" for team in settings.teams)
    for team in managers.teams or [Team(DEFAULT_TEAM)]:
        path = f"{team.path or 'gpufleet_teams'} of {host}"
        own = teams.get(team.name) or Team(
            team.name,
            path,
            share=Fraction(0),
            namespaces=team.namespaces,
            reclaim="never",
            pod_security=team.pod_security,
            renamed_from=team.renamed_from,
            limits=team.limits,
            is_only_managers=True,
        )
        for namespace in (name for name in team.namespaces if owners.get(name, team.name) != team.name):
            problems.error(path, f"has the namespace '{namespace}', which here belongs to {owners[namespace]}.")
        kept = {queue.key for queue in own.all_queues if not queue.preemptible}
        if can_evict and (exposed := [q.key for q in team.all_queues if not q.preemptible and q.key not in kept]):
            problems.warn(
                f"{join_truncated(exposed)} is not preemptible on {host}, but here this cluster's own teams can evict "
                "its jobs. Give it a quota that is not preemptible here too."
            )
        names = _queue_names(team) - {queue.name for queue in own.all_queues}
        teams[team.name] = replace(
            own, namespaces=[*own.namespaces, *team.namespaces], managers_queues=tuple(sorted(names))
        )
    known = {each.name for each in settings.priority_classes}
    classes = [replace(each, default=False, teams=None) for each in managers.priority_classes if each.name not in known]
    return replace(settings, teams=list(teams.values()), priority_classes=[*settings.priority_classes, *classes])


def _queue_names(team: Team) -> set[str]:
    users = map(user_queue, team.members.users if team.per_user else ())
    further = filter(None, (team.renamed_from, DEFAULT_QUEUE if team.default_queue else None))
    return {*(queue.name for queue in team.all_queues), *users, *further}


def queued_frameworks(context: Context, served: list[JobKind]) -> list[str]:
    """Return the integrations that the worker has, of kinds that it serves."""
    usable = {kind.framework for kind in JOB_KINDS.values() if not kind.is_custom or kind in served}
    return sorted(usable.intersection(frameworks_of(context.kueue)))


def plan_account(context: Context, served: list[JobKind]) -> list[Obj]:
    if not context.settings.membership.manager:
        return []
    if not STORES_V1BETA2.is_in(context.kueue.version):
        context.problems.error(
            "Kueue", f"{context.kueue.version} cannot be a worker. That needs {STORES_V1BETA2.since}."
        )
    kinds = plurals_by_group(sent_kinds(queued_frameworks(context, served)))
    rules = [
        # The manager passes on edits, such as the new size of an elastic job.
        *((group, plurals, [*_SEND, "patch"]) for group, plurals in kinds.items()),
        (KUEUE_GROUP, ["workloads"], [*_SEND, "update"]),
        (KUEUE_GROUP, ["workloads/status"], ["patch", "update"]),
        (KUEUE_GROUP, ["clusterqueues", "localqueues"], _READ),
    ]
    granted = [{"apiGroups": [g], "resources": r, "verbs": v} for g, r, v in rules]
    schedule = context.settings.membership.variables.get("gpufleet_schedule")
    if isinstance(ScheduleField().read(schedule, "", Problems()), Schedule):
        # The manager's scheduled runs have no other credentials with which to renew its token.
        own = {"apiGroups": [""], "resourceNames": [MANAGERS_ACCOUNT]}
        granted.append({**own, "resources": ["serviceaccounts"], "verbs": ["get"]})
        granted.append({**own, "resources": ["serviceaccounts/token"], "verbs": ["create"]})
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": MANAGERS_ACCOUNT}
    account = {"kind": "ServiceAccount", "name": MANAGERS_ACCOUNT, "namespace": SYSTEM_NAMESPACE}
    return [
        new_object("ServiceAccount", MANAGERS_ACCOUNT, SYSTEM_NAMESPACE),
        new_object("ClusterRole", MANAGERS_ACCOUNT, rules=granted),
        new_object("ClusterRoleBinding", MANAGERS_ACCOUNT, roleRef=role, subjects=[account]),
    ]
