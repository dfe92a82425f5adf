"""What a team's members may do in its namespaces, and the limits on what Kueue does not count."""

from __future__ import annotations

import re

from ..._cluster.cluster import Cluster
from ..._inventory.fields import typed_keys
from ..._inventory.problems import Problems
from ..._inventory.settings import Team
from ..._inventory.wording import join_truncated, suggest
from ..._kube.kinds import KUEUE_GROUP
from ..._kube.names import MEMBERS_BINDING, TEAM_LABEL
from ..._kube.objects import Obj, Objects, Ref, is_ours, new_object, with_metadata
from ..._kube.quantity import format_quantity
from ..._model.job_kinds import JOB_KINDS, plurals_by_group

MEMBER_ROLE = "gpufleet-member"
# Each team's own role is `gpufleet-member-<team>`, so this name must not be of that form.
INTERACTIVE_ROLE = "gpufleet-interactive"
LIMITS_NAME = "gpufleet"

_RBAC = "rbac.authorization.k8s.io"
_READ = ["get", "list", "watch"]
_SUBMIT = [*_READ, "create", "update", "patch", "delete", "deletecollection"]
_SUBMITTED = plurals_by_group(each for each in JOB_KINDS.values() if each.members_submit)
_MEMBER_RULES = (
    *((group, plurals, _SUBMIT) for group, plurals in _SUBMITTED.items()),
    ("batch", ["jobs/status", "cronjobs/status"], ["get"]),
    ("", ["events", "limitranges", "pods", "pods/log", "resourcequotas"], _READ),
    ("apps", ["deployments"], _READ),
    ("resource.k8s.io", ["resourceclaimtemplates"], _SUBMIT),
    ("resource.k8s.io", ["resourceclaims"], _READ),
    ("events.k8s.io", ["events"], _READ),
    (KUEUE_GROUP, ["localqueues", "workloads"], _READ),
    (f"visibility.{KUEUE_GROUP}", ["localqueues/pendingworkloads"], ["get"]),
)
_INTERACTIVE_RULES = (
    ("", ["configmaps", "persistentvolumeclaims", "pods", "services"], _SUBMIT),
    ("", ["pods/attach", "pods/exec", "pods/portforward"], ["get", "create"]),
    ("apps", ["deployments", "deployments/scale", "statefulsets", "statefulsets/scale"], _SUBMIT),
    # `kubectl rollout` reads these.
    ("apps", ["controllerrevisions", "replicasets"], _READ),
)
_FOR_SERVICES = re.compile("notebook|jupyter|interactive|serv|inference")
_COUNTED = {
    # `pods` counts only those that have not ended, unlike `count/pods`.
    "pods": "pods",
    **{name: name for name in ("services.loadbalancers", "services.nodeports")},
    **{name: f"count/{name}" for name in ("configmaps", "persistentvolumeclaims", "secrets", "services")},
    **{name: f"count/{name}.batch" for name in ("cronjobs", "jobs")},
    **{name: f"count/{name}.apps" for name in ("daemonsets", "deployments", "replicasets", "statefulsets")},
    "jobsets": "count/jobsets.jobset.x-k8s.io",
}
_LONGEST_RESOURCE = 63
_DEFAULTABLE = ("cpu", "memory", "ephemeral-storage")


def plan_tenancy(teams: list[Team], cluster: Cluster, problems: Problems) -> list[Obj]:
    objects, live = [], cluster.objects
    for team in teams:
        hard, defaults = _hard_limits(team, cluster, problems), _default_requests(team, problems)
        for namespace in team.namespaces:
            made = [*_service_accounts(team, namespace, live), *_bindings(team, namespace)]
            if hard:
                made.append(new_object("ResourceQuota", LIMITS_NAME, namespace, spec={"hard": hard}))
            if defaults:
                limits = [{"type": "Container", "defaultRequest": defaults}]
                made.append(new_object("LimitRange", LIMITS_NAME, namespace, spec={"limits": limits}))
            objects += [with_metadata(obj, "labels", {TEAM_LABEL: team.name}) for obj in made]
        _warn_of_unusable_queues(team, problems)
    bound = {obj["roleRef"]["name"] for obj in objects if obj["kind"] == "RoleBinding"}
    for role, listed in ((MEMBER_ROLE, _MEMBER_RULES), (INTERACTIVE_ROLE, _INTERACTIVE_RULES)):
        if role in bound:
            rules = [{"apiGroups": [group], "resources": names, "verbs": verbs} for group, names, verbs in listed]
            objects.append(new_object("ClusterRole", role, rules=rules))
    return objects


def _warn_of_unusable_queues(team: Team, problems: Problems) -> None:
    members = team.members
    only_jobs = members.access == "jobs" and not members.cluster_roles
    queues = [q.name for q in team.all_queues if not q.preemptible or (q.team and _FOR_SERVICES.search(q.name))]
    if queues and only_jobs and (members.users or members.groups or members.service_accounts):
        problems.warn(
            f"The members of {team.name} may submit only jobs, so they cannot run notebooks or services in "
            f"{join_truncated(queues)}. To let them, set {team.path}.members.access to interactive."
        )


def _service_accounts(team: Team, namespace: str, live: Objects) -> list[Obj]:
    """Return the ServiceAccounts to create. One that someone else made is only bound, and so never pruned."""
    refs = [Ref("ServiceAccount", namespace, name) for name in dict.fromkeys(team.members.service_accounts)]
    return [
        new_object(ref.kind, ref.name, namespace)
        for ref in refs
        if "/" not in ref.name and ref.name != "default" and ((found := live.get(ref)) is None or is_ours(found))
    ]


def _bindings(team: Team, namespace: str) -> list[Obj]:
    members = team.members
    subjects = [
        {"apiGroup": _RBAC, "kind": kind, "name": name}
        for kind, names in (("Group", members.groups), ("User", members.users))
        for name in sorted(set(names))
    ]
    for account in sorted(set(members.service_accounts)):
        home, _, name = account.rpartition("/")
        # A team's own account works in all of the team's namespaces, whichever of them it lives in.
        homes = [home] if home else sorted(team.namespaces)
        subjects += [{"kind": "ServiceAccount", "name": name, "namespace": each} for each in homes]
    further = [*members.cluster_roles, *([INTERACTIVE_ROLE] if members.access == "interactive" else [])]
    roles = {MEMBERS_BINDING: MEMBER_ROLE, **{f"{MEMBERS_BINDING}-{role}": role for role in further}}
    return [
        new_object(
            "RoleBinding",
            name,
            namespace,
            roleRef={"apiGroup": _RBAC, "kind": "ClusterRole", "name": role},
            subjects=subjects,
        )
        for name, role in roles.items()
        if subjects
    ]


def _hard_limits(team: Team, cluster: Cluster, problems: Problems) -> dict[str, str]:
    hard = {}
    for name in typed_keys(team.limits.objects):
        path = f"{team.path}.limits.objects.{name}"
        if name in _DEFAULTABLE or name.startswith(("requests.", "limits.")):
            problems.error(path, "is not a kind of object. Compute is Kueue's to limit: use the team's quota.")
        elif len(name) > _LONGEST_RESOURCE:
            problems.error(path, f"has {len(name)} characters, and a ResourceQuota takes {_LONGEST_RESOURCE} at most.")
        elif name in _COUNTED or "." in name:
            if name in team.limits.objects:
                hard[_COUNTED.get(name, f"count/{name}")] = str(team.limits.objects[name])
            if name not in _COUNTED and (group := name.partition(".")[2]) not in cluster.groups:
                problems.warn(f"{path} limits nothing, as the cluster has no API group {group}.")
        else:
            problems.error(path, f"unknown resource. {suggest(name, _COUNTED)} For others, write plural.group.")
    if team.limits.storage is not None:
        hard["requests.storage"] = format_quantity("storage", team.limits.storage)
    return hard


def _default_requests(team: Team, problems: Problems) -> dict[str, str]:
    requests = team.limits.default_requests
    for resource in set(typed_keys(requests)) - set(_DEFAULTABLE):
        path = f"{team.path}.limits.default_requests.{resource}"
        problems.error(path, f"cannot be a default for every container. {suggest(resource, _DEFAULTABLE)}")
    return {resource: format_quantity(resource, amount) for resource, amount in requests.items()}
