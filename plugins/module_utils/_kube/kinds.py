"""Where each kind of object lives in the API."""

from __future__ import annotations

from typing import NamedTuple
from urllib.parse import quote

KUEUE_GROUP = "kueue.x-k8s.io"


class Kind(NamedTuple):
    name: str
    api_version: str
    plural: str
    namespaced: bool

    def path(self, namespace: str = "", name: str = "") -> str:
        parts = ["/api/v1" if self.api_version == "v1" else f"/apis/{self.api_version}"]
        if self.namespaced and namespace:
            parts += ["namespaces", quote(namespace, safe="")]
        parts.append(self.plural)
        if name:
            parts.append(quote(name, safe=":"))
        return "/".join(parts)


_ADMISSION = "admissionregistration.k8s.io/v1"
_FLOW_CONTROL = "flowcontrol.apiserver.k8s.io/v1"
_RBAC = "rbac.authorization.k8s.io/v1"

# Kueue's own kinds are missing: their versions come from its CRDs.
KNOWN_KINDS = {
    kind.name: kind
    for kind in (
        Kind("APIService", "apiregistration.k8s.io/v1", "apiservices", False),
        Kind("ClusterRole", _RBAC, "clusterroles", False),
        Kind("ClusterRoleBinding", _RBAC, "clusterrolebindings", False),
        Kind("ConfigMap", "v1", "configmaps", True),
        Kind("CronJob", "batch/v1", "cronjobs", True),
        Kind("CustomResourceDefinition", "apiextensions.k8s.io/v1", "customresourcedefinitions", False),
        Kind("DaemonSet", "apps/v1", "daemonsets", True),
        Kind("Deployment", "apps/v1", "deployments", True),
        Kind("FlowSchema", _FLOW_CONTROL, "flowschemas", False),
        Kind("Job", "batch/v1", "jobs", True),
        Kind("LimitRange", "v1", "limitranges", True),
        Kind("MutatingWebhookConfiguration", _ADMISSION, "mutatingwebhookconfigurations", False),
        Kind("Namespace", "v1", "namespaces", False),
        Kind("Node", "v1", "nodes", False),
        Kind("Pod", "v1", "pods", True),
        Kind("PriorityLevelConfiguration", _FLOW_CONTROL, "prioritylevelconfigurations", False),
        Kind("ResourceQuota", "v1", "resourcequotas", True),
        Kind("Role", _RBAC, "roles", True),
        Kind("RoleBinding", _RBAC, "rolebindings", True),
        Kind("Secret", "v1", "secrets", True),
        Kind("Service", "v1", "services", True),
        Kind("ServiceAccount", "v1", "serviceaccounts", True),
        Kind("ServiceMonitor", "monitoring.coreos.com/v1", "servicemonitors", True),
        Kind("StatefulSet", "apps/v1", "statefulsets", True),
        Kind("ValidatingAdmissionPolicy", _ADMISSION, "validatingadmissionpolicies", False),
        Kind("ValidatingAdmissionPolicyBinding", _ADMISSION, "validatingadmissionpolicybindings", False),
        Kind("ValidatingWebhookConfiguration", _ADMISSION, "validatingwebhookconfigurations", False),
        # KAI Scheduler
        Kind("Config", "kai.scheduler/v1", "configs", False),
        Kind("PodGroup", "scheduling.run.ai/v2alpha2", "podgroups", True),
        Kind("Queue", "scheduling.run.ai/v2", "queues", False),
        Kind("SchedulingShard", "kai.scheduler/v1", "schedulingshards", False),
        # Karpenter
        Kind("NodeClaim", "karpenter.sh/v1", "nodeclaims", False),
        Kind("NodeOverlay", "karpenter.sh/v1alpha1", "nodeoverlays", False),
        Kind("NodePool", "karpenter.sh/v1", "nodepools", False),
    )
}
