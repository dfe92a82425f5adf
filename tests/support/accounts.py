"""The service accounts of awx/rbac, which hold only the rights that the project ships."""

from dataclasses import dataclass
from pathlib import Path

from tools.driver.ansible import ROOT
from tools.sandbox import wait_for
from tools.sandbox.credentials import write_kubeconfig

RBAC = ROOT / "awx/rbac"
NAMESPACE = "gpufleet-system"


@dataclass(frozen=True)
class Account:
    # Its name in the audit log: `box.audit.since(mark, account.user)`.
    user: str
    token: str
    kubeconfig: Path


def account(box, role):
    """Apply awx/rbac, and return the account of the role `plan` or `apply`."""
    box.kubectl("apply", "--server-side", *(f"-f={RBAC}/{name}.yaml" for name in ("namespaces", "plan", "apply")))
    name = f"gpufleet-{role}"
    user = f"system:serviceaccount:{NAMESPACE}:{name}"
    request = {"spec": {"expirationSeconds": 7200}}
    token = box.api.create(f"/api/v1/namespaces/{NAMESPACE}/serviceaccounts/{name}/token", request)["status"]["token"]
    # This binding is the last to be written.
    wait_for("the bindings to be in force", lambda: may(box, user, "list", "configmaps", namespace="kueue-system"))
    path = box.directory / f"{name}.kubeconfig"
    return Account(user, token, write_kubeconfig(path, box.server, box.ca_file, name, {"token": token}))


def may(box, user, verb, resource, group="", namespace=""):
    attributes = {"verb": verb, "resource": resource, "group": group, "namespace": namespace}
    review = {"spec": {"user": user, "resourceAttributes": attributes}}
    return box.api.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", review)["status"]["allowed"]
