"""Installs the operators of job kinds and runs their controllers, under their real service accounts."""

import shutil
from functools import partial
from pathlib import Path

import yaml

from . import ports
from .api import Object
from .control_plane import ControlPlane
from .credentials import Authority, encode
from .kueue_process import chroot_command
from .operator_programs import OPERATORS, Operator
from .probes import is_ready
from .processes import Processes
from .settings import SUPERVISOR, Layout, write_json

# The kinds that matter without a pod.
_KINDS = {
    "ClusterRole",
    "ClusterRoleBinding",
    "CustomResourceDefinition",
    "MutatingWebhookConfiguration",
    "Namespace",
    "Role",
    "RoleBinding",
    "Secret",
    "ServiceAccount",
    "ValidatingWebhookConfiguration",
}
_TRAINING_KINDS = ("pytorchjob", "tfjob")


def start(names: list[str], layout: Layout, plane: ControlPlane, processes: Processes) -> None:
    for operator in (OPERATORS[name] for name in names):
        health, webhook, folder = ports.reserve(), ports.reserve(), layout.run / operator.name
        folder.mkdir()
        for item in _objects(operator, names, f"https://127.0.0.1:{webhook}", layout):
            plane.api.apply(_path(item, operator), item, SUPERVISOR)
            if item["kind"] == "CustomResourceDefinition":
                _wait_until_served(plane, item["spec"])
        kubeconfig = plane.service_account_kubeconfig(operator.namespace, operator.account, folder / "kubeconfig")
        if operator.name == "mpi-operator":
            processes.start(
                operator.name, [operator.binary(), "--kube-api-qps=50"], env={"KUBECONFIG": str(kubeconfig)}
            )
            continue
        if operator.name == "training-operator":
            kinds = [*_TRAINING_KINDS, *([] if "mpi-operator" in names else ["mpijob"])]
            command = _training_command(operator, layout, health, webhook, kinds)
        elif operator.name == "kuberay":
            flags = ["--metrics-addr=0", f"--health-probe-bind-address=127.0.0.1:{health}"]
            command = [operator.binary(), *flags, "--enable-leader-election=false", f"--kubeconfig={kubeconfig}"]
        else:
            config = _configuration(operator, layout, health, webhook)
            command = [operator.binary(), f"--config={config}", f"--kubeconfig={kubeconfig}", "--zap-log-level=info"]
        processes.start(operator.name, command)
        plane.wait(f"the controller of {operator.name}", partial(is_ready, health))


def _objects(operator: Operator, names: list[str], webhook_url: str, layout: Layout) -> list[Object]:
    # Kubernetes 1.30 takes this reserved word in a CRD's rule only when it is escaped.
    manifest = operator.manifest().read_text().replace("t.metadata.namespace", "t.metadata.__namespace__")
    objects = [item for item in yaml.load_all(manifest, yaml.CSafeLoader) if item["kind"] in _KINDS]
    for item in objects:
        for hook in item.get("webhooks", []):
            url = webhook_url + hook["clientConfig"]["service"]["path"]
            hook["clientConfig"] = {"url": url, "caBundle": encode(layout.ca_cert.read_bytes())}
        item.get("spec", {}).pop("conversion", None)
        # It insists on a certificate of its own making, so its webhooks, which only validate, are left out.
        if operator.name == "training-operator" and "webhooks" in item:
            item["webhooks"] = []
    # Both have a CRD of this name.
    yields = operator.name == "training-operator" and "mpi-operator" in names
    return [item for item in objects if not (yields and item["metadata"]["name"] == "mpijobs.kubeflow.org")]


def _wait_until_served(plane: ControlPlane, crd: Object) -> None:
    path = f"/apis/{crd['group']}/{crd['versions'][0]['name']}/{crd['names']['plural']}"
    plane.wait(f"the API of {crd['names']['kind']}", lambda: plane.api.get(path))


def _issue_certificate(layout: Layout, name: str, folder: Path) -> None:
    Authority.load(layout.ca_cert, layout.ca_key).issue_to(name, folder / "tls.crt", folder / "tls.key")


def _configuration(operator: Operator, layout: Layout, health: int, webhook: int) -> Path:
    """JobSet and LeaderWorkerSet take the same settings."""
    folder = layout.run / operator.name
    _issue_certificate(layout, operator.name, folder)
    configuration = {
        "apiVersion": f"config.{operator.name}.x-k8s.io/v1alpha1",
        "kind": "Configuration",
        "health": {"healthProbeBindAddress": f"127.0.0.1:{health}"},
        "metrics": {"bindAddress": "0"},
        "webhook": {"host": "127.0.0.1", "port": webhook, "certDir": str(folder)},
        "leaderElection": {"leaderElect": False},
        "internalCertManagement": {"enable": False},
    }
    return write_json(folder / "config.json", configuration)


def _training_command(
    operator: Operator, layout: Layout, health: int, webhook: int, kinds: list[str]
) -> list[str | Path]:
    """It waits for a certificate at a fixed path, so it needs a root folder of its own."""
    folder = layout.run / operator.name
    certificates = folder / "tmp/k8s-webhook-server/serving-certs"
    certificates.mkdir(parents=True)
    _issue_certificate(layout, operator.name, certificates)
    shutil.copy(operator.binary(), folder / "manager")
    return [
        *chroot_command(folder),
        "/manager",
        "--kubeconfig=/kubeconfig",
        "--metrics-bind-address=0",
        f"--health-probe-bind-address=127.0.0.1:{health}",
        f"--webhook-server-port={webhook}",
        "--zap-log-level=info",
        *(f"--enable-scheme={kind}" for kind in kinds),
    ]


def _path(item: Object, operator: Operator) -> str:
    metadata = item["metadata"]
    group = "/api/v1" if item["apiVersion"] == "v1" else f"/apis/{item['apiVersion']}"
    is_namespaced = item["kind"] in ("Role", "RoleBinding", "Secret", "ServiceAccount")
    scope = f"/namespaces/{metadata.get('namespace', operator.namespace)}" if is_namespaced else ""
    return f"{group}{scope}/{item['kind'].lower()}s/{metadata['name']}"
