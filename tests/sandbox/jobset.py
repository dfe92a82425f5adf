"""Installs JobSet and runs its controller, webhooks included, under its real service account."""

import yaml

from . import ports, programs
from .api import Object
from .control_plane import ControlPlane
from .credentials import Authority, encode
from .probes import is_ready
from .processes import Processes
from .settings import SUPERVISOR, Layout, write_json

_NAMESPACE = "jobset-system"
_ACCOUNT = "jobset-controller-manager"
# The kinds that matter without a pod.
_KINDS = {
    "ClusterRole",
    "ClusterRoleBinding",
    "CustomResourceDefinition",
    "MutatingWebhookConfiguration",
    "Namespace",
    "Role",
    "RoleBinding",
    "ServiceAccount",
    "ValidatingWebhookConfiguration",
}


def start(layout: Layout, plane: ControlPlane, processes: Processes) -> None:
    health, webhook = ports.reserve(), ports.reserve()
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    # Kubernetes 1.30 takes this reserved word in a CRD's rule only when it is escaped.
    manifest = programs.jobset_manifest().read_text().replace("t.metadata.namespace", "t.metadata.__namespace__")
    for item in yaml.load_all(manifest, loader):
        if item["kind"] in _KINDS:
            for hook in item.get("webhooks", []):
                url = f"https://127.0.0.1:{webhook}{hook['clientConfig']['service']['path']}"
                hook["clientConfig"] = {"url": url, "caBundle": encode(layout.ca_cert.read_bytes())}
            # It has one version, so nothing is ever converted.
            item.get("spec", {}).pop("conversion", None)
            plane.api.apply(_path(item), item, SUPERVISOR)
    plane.wait("JobSet's API", lambda: plane.api.get("/apis/jobset.x-k8s.io/v1alpha2"))

    folder = layout.run / "jobset"
    folder.mkdir()
    Authority.load(layout.ca_cert, layout.ca_key).issue_to("jobset", folder / "tls.crt", folder / "tls.key")
    configuration = {
        "apiVersion": "config.jobset.x-k8s.io/v1alpha1",
        "kind": "Configuration",
        "health": {"healthProbeBindAddress": f"127.0.0.1:{health}"},
        "metrics": {"bindAddress": "0"},
        "webhook": {"host": "127.0.0.1", "port": webhook, "certDir": str(folder)},
        "leaderElection": {"leaderElect": False},
        "internalCertManagement": {"enable": False},
    }
    config = write_json(folder / "config.json", configuration)
    kubeconfig = plane.service_account_kubeconfig(_NAMESPACE, _ACCOUNT, folder / "kubeconfig")
    flags = [f"--config={config}", f"--kubeconfig={kubeconfig}", "--zap-log-level=info"]
    processes.start("jobset", [programs.jobset_binary(), *flags])
    plane.wait("JobSet's controller", lambda: is_ready(health))


def _path(item: Object) -> str:
    metadata = item["metadata"]
    group = "/api/v1" if item["apiVersion"] == "v1" else f"/apis/{item['apiVersion']}"
    scope = f"/namespaces/{metadata['namespace']}" if "namespace" in metadata else ""
    return f"{group}{scope}/{item['kind'].lower()}s/{metadata['name']}"
