"""Keeps the real Deployment and ReplicaSet controllers away from Kueue's Deployment.

They would overwrite the status that the supervisor reports, and their pod would take room on a node.
An authorizer does this without adding any object that the code under test could see.
"""

from pathlib import Path

from .api import Object
from .settings import KUEUE_DEPLOYMENT, KUEUE_NAMESPACE

_CONTROLLERS = [f"system:serviceaccount:kube-system:{kind}-controller" for kind in ("deployment", "replicaset")]


def configuration(kubeconfig: Path) -> Object:
    webhook = {
        "timeout": "10s",
        "authorizedTTL": "5m",
        "unauthorizedTTL": "5m",
        "failurePolicy": "Deny",
        "subjectAccessReviewVersion": "v1",
        "matchConditionSubjectAccessReviewVersion": "v1",
        "connectionInfo": {"type": "KubeConfigFile", "kubeConfigFile": str(kubeconfig)},
        "matchConditions": [{"expression": f"request.user in {_CONTROLLERS!r}"}],
    }
    return {
        "apiVersion": "apiserver.config.k8s.io/v1beta1",
        "kind": "AuthorizationConfiguration",
        "authorizers": [{"type": "Webhook", "name": "sandbox", "webhook": webhook}, {"type": "RBAC", "name": "rbac"}],
    }


def review(request: Object) -> Object:
    """Deny, or leave the decision to RBAC."""
    target = request["spec"].get("resourceAttributes", {})
    ours = target.get("namespace") == KUEUE_NAMESPACE or target.get("name") == KUEUE_DEPLOYMENT
    status = {"allowed": False, "denied": ours, "reason": "the sandbox runs Kueue itself" if ours else ""}
    return {"apiVersion": request["apiVersion"], "kind": request["kind"], "status": status}
