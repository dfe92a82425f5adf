"""What the collection knows of each kind of object: where it lives, when it is written and when it is ready."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from typing import Any, Literal
from urllib.parse import quote

KUEUE_GROUP = "kueue.x-k8s.io"
# Kueue's objects are planned in this version, whichever the cluster stores.
CANONICAL_VERSION = f"{KUEUE_GROUP}/v1beta2"
CRD = "CustomResourceDefinition"

# Each value names a check in readiness.py.
Readiness = Literal["established", "rolled_out", "active", "ready"]


class Order(IntEnum):
    """Objects are created in this order and deleted in the reverse, so that nothing names what does not exist."""

    CONTAINER = 0
    DEFINITION = 1
    FLAVOR = 2
    COHORT = 3
    CLUSTER_QUEUE = 4
    ORDINARY = 5
    # A controller needs its webhook configurations to exist, to put its CA into them.
    WEBHOOK = 6
    SERVER = 7


@dataclass(frozen=True)
class KindInfo:
    name: str
    api_version: str
    plural: str
    namespaced: bool = False
    order: int = Order.ORDINARY
    # Dotted paths of the fields that only deleting the object can change.
    immutable: Sequence[str] = ()
    readiness: Readiness | None = None
    # Whether a finalizer holds a deleted object for as long as anything uses it.
    finalized: bool = False

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def version(self) -> str:
        return self.api_version.rpartition("/")[2]

    @property
    def key(self) -> str:
        return kind_key(self.api_version, self.name)

    @property
    def crd_name(self) -> str:
        return f"{self.plural}.{self.group}"

    def path(self, namespace: str = "", name: str = "") -> str:
        parts = ["/api/v1" if self.api_version == "v1" else f"/apis/{self.api_version}"]
        if self.namespaced and namespace:
            parts += ["namespaces", quote(namespace, safe="")]
        parts.append(self.plural)
        if name:
            parts.append(quote(name, safe=":"))
        return "/".join(parts)


def by_name(*kinds: KindInfo) -> dict[str, KindInfo]:
    return {kind.name: kind for kind in kinds}


_ADMISSION = "admissionregistration.k8s.io/v1"
_FLOW_CONTROL = "flowcontrol.apiserver.k8s.io/v1"
_RBAC = "rbac.authorization.k8s.io/v1"

# Kinds whose API version is the same in every cluster. A stage declares the kinds that only it uses.
KNOWN_KINDS = by_name(
    KindInfo("APIService", "apiregistration.k8s.io/v1", "apiservices", order=Order.SERVER),
    KindInfo("ClusterRole", _RBAC, "clusterroles", order=Order.DEFINITION),
    KindInfo("ClusterRoleBinding", _RBAC, "clusterrolebindings", immutable=["roleRef"]),
    KindInfo("ConfigMap", "v1", "configmaps", True),
    KindInfo("CronJob", "batch/v1", "cronjobs", True),
    KindInfo(
        CRD,
        "apiextensions.k8s.io/v1",
        "customresourcedefinitions",
        order=Order.CONTAINER,
        readiness="established",
        finalized=True,
    ),
    KindInfo("DaemonSet", "apps/v1", "daemonsets", True),
    KindInfo("Deployment", "apps/v1", "deployments", True, Order.SERVER, ["spec.selector"], "rolled_out"),
    KindInfo("FlowSchema", _FLOW_CONTROL, "flowschemas"),
    KindInfo("Job", "batch/v1", "jobs", True),
    KindInfo("LimitRange", "v1", "limitranges", True),
    KindInfo("PersistentVolumeClaim", "v1", "persistentvolumeclaims", True),
    KindInfo("MutatingWebhookConfiguration", _ADMISSION, "mutatingwebhookconfigurations", order=Order.WEBHOOK),
    KindInfo("Namespace", "v1", "namespaces", order=Order.CONTAINER),
    KindInfo("Node", "v1", "nodes"),
    KindInfo("Pod", "v1", "pods", True),
    KindInfo("PriorityClass", "scheduling.k8s.io/v1", "priorityclasses"),
    KindInfo("PriorityLevelConfiguration", _FLOW_CONTROL, "prioritylevelconfigurations"),
    KindInfo("ResourceQuota", "v1", "resourcequotas", True),
    KindInfo("Role", _RBAC, "roles", True, Order.DEFINITION),
    KindInfo("RoleBinding", _RBAC, "rolebindings", True, immutable=["roleRef"]),
    KindInfo("Secret", "v1", "secrets", True),
    KindInfo("Service", "v1", "services", True),
    KindInfo("ServiceAccount", "v1", "serviceaccounts", True),
    KindInfo("ServiceMonitor", "monitoring.coreos.com/v1", "servicemonitors", True),
    KindInfo("StatefulSet", "apps/v1", "statefulsets", True),
    KindInfo("ValidatingAdmissionPolicy", _ADMISSION, "validatingadmissionpolicies", order=Order.DEFINITION),
    KindInfo("ValidatingAdmissionPolicyBinding", _ADMISSION, "validatingadmissionpolicybindings"),
    KindInfo("ValidatingWebhookConfiguration", _ADMISSION, "validatingwebhookconfigurations", order=Order.WEBHOOK),
)


def _of_kueue(name: str, plural: str, **facts: Any) -> KindInfo:
    return KindInfo(name, CANONICAL_VERSION, plural, **facts)


# Kueue's kinds that an administrator writes. KueueApi has them in the versions that a cluster stores.
QUEUEING_KINDS = by_name(
    _of_kueue(
        "AdmissionCheck", "admissionchecks", order=Order.DEFINITION, immutable=["spec.controllerName"], finalized=True
    ),
    _of_kueue(
        "ClusterQueue",
        "clusterqueues",
        order=Order.CLUSTER_QUEUE,
        immutable=["spec.concurrentAdmissionPolicy"],
        readiness="active",
        finalized=True,
    ),
    _of_kueue("Cohort", "cohorts", order=Order.COHORT),
    _of_kueue("LocalQueue", "localqueues", namespaced=True, immutable=["spec.clusterQueue"], readiness="active"),
    _of_kueue("ResourceFlavor", "resourceflavors", order=Order.FLAVOR, finalized=True),
    _of_kueue("Topology", "topologies", order=Order.DEFINITION, immutable=["spec.levels"], finalized=True),
    _of_kueue("WorkloadPriorityClass", "workloadpriorityclasses", order=Order.DEFINITION),
)
KUEUE_KINDS = {**QUEUEING_KINDS, "Workload": _of_kueue("Workload", "workloads", namespaced=True)}
_CORE_KINDS = {**KNOWN_KINDS, **KUEUE_KINDS}


def kind_info(name: str) -> KindInfo:
    """Return one of Kubernetes' or Kueue's kinds. Any other name is a mistake in the code, and raises KeyError."""
    return _CORE_KINDS[name]


@lru_cache(maxsize=1024)
def kind_key(api_version: str | None, name: str) -> str:
    """Return the name under which objects of a kind are kept.

    Another group's kind of the same name as one of Kubernetes' or Kueue's is spelt as kubectl does: `Job.example.com`.
    """
    group, core = (api_version or "").rpartition("/")[0], _CORE_KINDS.get(name)
    return f"{name}.{group}" if core and group and group != core.group else name


PERSISTENT_VOLUME = KindInfo("PersistentVolume", "v1", "persistentvolumes")
