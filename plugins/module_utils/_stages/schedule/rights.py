"""What the account of the scheduled runs may do: what time and hardware call for, and no more."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from ..._cluster.installation import config_map_name
from ..._engine.context import Context
from ..._engine.writes import Apply, Delete, Patch, Write
from ..._inventory.settings import Settings
from ..._kube.kinds import KUEUE_GROUP
from ..._kube.names import HOST_ACCESS_ANNOTATION, LOCK_NAME, SCHEDULE_NAME, SYSTEM_NAMESPACE
from ..._kube.objects import Obj, Ref, new_object
from ..._model.idle_stops import STOPS
from ..._model.namespaces import listed_namespaces
from ..._model.pool_record import RECORD
from ..._multikueue.manager import secret_ref
from ..._multikueue.workers import known_workers
from ..._policy.cel import literal
from ..._policy.validating import BINDING, EVERYTHING, Check, Policy, rule
from ..admission.unqueued_size import UNQUEUED_SIZE_POLICY
from ..kai.api import CONFIG_KIND, QUEUE_KIND
from ..monitoring.stage import RULE_KIND, RULE_NAME

ACCOUNT = f"system:serviceaccount:{SYSTEM_NAMESPACE}:{SCHEDULE_NAME}"
_RBAC, _ADMISSION = "rbac.authorization.k8s.io", "admissionregistration.k8s.io"
_POLICIES = "validatingadmissionpolicies"
_READ = {
    "": (
        *("limitranges", "namespaces", "nodes", "pods", "resourcequotas", "serviceaccounts"),
        *("persistentvolumeclaims", "persistentvolumes"),
    ),
    "apps": ("daemonsets", "deployments", "statefulsets"),
    "batch": ("cronjobs", "jobs"),
    "apiextensions.k8s.io": ("customresourcedefinitions",),
    "resource.k8s.io": ("deviceclasses", "devicetaintrules", "resourceslices"),
    "scheduling.k8s.io": ("priorityclasses",),
    _RBAC: ("clusterrolebindings", "clusterroles", "rolebindings"),
    _ADMISSION: (
        *(_POLICIES, "validatingadmissionpolicybindings"),
        *("mutatingadmissionpolicies", "mutatingadmissionpolicybindings"),
    ),
    KUEUE_GROUP: ("*",),
    RULE_KIND.group: (RULE_KIND.plural,),
}
_QUEUES = ("clusterqueues", "cohorts", "localqueues", "resourceflavors", "topologies")
# The policies that hold the sizes and labels of the pools' nodes.
_OF_HARDWARE = ("gpufleet-pinning", "gpufleet-selectors", UNQUEUED_SIZE_POLICY)
_RECORDS = (RECORD.name, LOCK_NAME, SCHEDULE_NAME, STOPS.name)


class Rights:
    def __init__(self, context: Context) -> None:
        self._listed = listed_namespaces(context.settings)
        self._existing = context.cluster.objects.names("Namespace")

    def may_send(self, write: Write, updated: Collection[str]) -> bool:
        """Tell whether a write is one for a scheduled run. `updated` has the paths of the objects that stay."""
        scope, namespace, plural, name = write.path.split("/")[-4:]
        if scope == "namespaces" and namespace not in self._existing:
            return False
        if isinstance(write, Patch):
            is_of_limits = not (write.labels or HOST_ACCESS_ANNOTATION in write.annotations)
            is_ours = plural != "namespaces" or (name in self._listed and name in self._existing)
            return plural == "nodes" or (is_of_limits and is_ours)
        if plural in (*_QUEUES, QUEUE_KIND.plural):
            return isinstance(write, Apply | Delete)
        names = {"configmaps": _RECORDS, _POLICIES: _OF_HARDWARE, RULE_KIND.plural: (RULE_NAME,)}.get(plural, ())
        return name in names and write.path in updated


def plan_account(context: Context) -> list[Obj]:
    settings, kueue = context.settings, context.kueue
    objects = [
        new_object("ServiceAccount", SCHEDULE_NAME, SYSTEM_NAMESPACE),
        *_bound("", _of_cluster(settings)),
        *_bound(
            SYSTEM_NAMESPACE,
            [
                *_rule("", ["configmaps"], ["get", "list"]),
                *_rule("", ["configmaps"], ["patch"], _RECORDS),
                *_rule("", ["events"], ["create"]),
                *_rule(RULE_KIND.group, [RULE_KIND.plural], ["patch"], [RULE_NAME]),
            ],
        ),
    ]
    if kueue.deployment:
        tokens = [secret_ref(context, worker).name for worker in known_workers(settings, context.cluster)]
        rules = _rule("", ["configmaps"], ["get"], filter(None, [config_map_name(kueue.deployment)]))
        objects += _bound(Ref.of(kueue.deployment).namespace, rules + _rule("", ["secrets"], ["get", "patch"], tokens))
    return [*objects, *_guard()]


def _of_cluster(settings: Settings) -> list[Obj]:
    writing = ["create", "patch", "delete"]
    rules = [
        *(each for group, plurals in _READ.items() for each in _rule(group, plurals, ["get", "list"])),
        *_rule("", ["nodes"], ["patch"]),
        *_rule("", ["namespaces"], ["patch"], listed_namespaces(settings)),
        *_rule(KUEUE_GROUP, _QUEUES, writing),
        *_rule(KUEUE_GROUP, ["workloads/status"], ["patch"]),
        *_rule(_ADMISSION, [_POLICIES], ["patch"], _OF_HARDWARE),
    ]
    if any(queue.max_idle for team in settings.teams for queue in team.all_queues):
        rules += _rule(KUEUE_GROUP, ["workloads"], ["patch"]) + _rule("", ["events"], ["create"])
    if any(pool.scheduler != "kueue" for pool in settings.pools):
        for group, plurals in (("", ["services"]), (CONFIG_KIND.group, ["*"]), (QUEUE_KIND.group, ["*"])):
            rules += _rule(group, plurals, ["get", "list"])
        rules += _rule(QUEUE_KIND.group, [QUEUE_KIND.plural], writing)
    return rules


def _rule(group: str, plurals: Iterable[str], verbs: list[str], names: Iterable[str] | None = None) -> list[Obj]:
    granted = {"apiGroups": [group], "resources": list(plurals), "verbs": verbs}
    if names is None:
        return [granted]
    # A rule with an empty list of names would cover them all.
    return [{**granted, "resourceNames": listed}] if (listed := sorted(names)) else []


def _bound(namespace: str, rules: list[Obj]) -> list[Obj]:
    kind = "Role" if namespace else "ClusterRole"
    role = {"apiGroup": _RBAC, "kind": kind, "name": SCHEDULE_NAME}
    account = {"kind": "ServiceAccount", "name": SCHEDULE_NAME, "namespace": SYSTEM_NAMESPACE}
    return [
        new_object(kind, SCHEDULE_NAME, namespace, rules=rules),
        new_object(f"{kind}Binding", SCHEDULE_NAME, namespace, roleRef=role, subjects=[account]),
    ]


def _guard() -> list[Obj]:
    """RBAC cannot name fields, and a namespace's labels could lift Pod Security and every policy."""
    kept = ("metadata.?labels.orValue({})", f"metadata.?annotations[?'{HOST_ACCESS_ANNOTATION}'].orValue('')")
    policy = Policy(
        SCHEDULE_NAME,
        [rule("", ["namespaces"], "UPDATE")],
        [
            Check(
                " && ".join(f"object.{field} == oldObject.{field}" for field in kept),
                "A scheduled run may change only the limits of a namespace.",
            )
        ],
        conditions={"of-a-scheduled-run": f"request.userInfo.username == {literal(ACCOUNT)}"},
    )
    spec = {"policyName": policy.name, "validationActions": ["Deny"], "matchResources": EVERYTHING}
    return [policy.object(), new_object(BINDING, policy.name, spec=spec)]
