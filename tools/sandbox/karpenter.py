"""Installs Karpenter, runs its controller, and stands in for the kubelets of the nodes that it launches."""

from functools import partial

import yaml

from . import ports, programs
from .api import Api, ApiError, Object
from .control_plane import ControlPlane
from .kubelet import timestamp
from .probes import is_ready
from .processes import Processes
from .settings import SUPERVISOR, Layout, Settings, write_json
from .watching import follow

NODE_CLASS = {"group": "karpenter.kwok.sh", "kind": "KWOKNodeClass", "name": "default"}

_NAMESPACE = "kube-system"
_NAME = "karpenter"
_RBAC = "rbac.authorization.k8s.io"


def start(layout: Layout, settings: Settings, plane: ControlPlane, processes: Processes) -> None:
    folder = layout.run / _NAME
    folder.mkdir()
    gates = f"ReservedCapacity=true,SpotToSpotConsolidation=false,NodeOverlay={str(settings.node_overlay).lower()}"
    _install_crds(plane)
    plane.wait("the system namespace", lambda: plane.api.get(f"/api/v1/namespaces/{_NAMESPACE}"))
    _create_account(plane.api)
    plane.api.create(f"/apis/apps/v1/namespaces/{_NAMESPACE}/deployments", _deployment(gates))
    capacities = {offered["name"]: offered["resources"] for offered in settings.instance_types}
    follow(plane.api, "/api/v1/nodes", partial(_boot, plane.api, capacities), labelSelector="kwok.x-k8s.io/node")

    health = ports.reserve()
    env = {
        "KUBECONFIG": str(plane.service_account_kubeconfig(_NAMESPACE, _NAME, folder / "kubeconfig")),
        "FEATURE_GATES": gates,
    }
    flags = [
        "--disable-leader-election",
        f"--health-probe-port={health}",
        f"--metrics-port={ports.reserve()}",
        f"--instance-types-file-path={write_json(folder / 'instance-types.json', settings.instance_types)}",
    ]
    processes.start(_NAME, [programs.karpenter_binary(), *flags], env=env)
    plane.wait("Karpenter's controller", lambda: is_ready(health))


def _install_crds(plane: ControlPlane) -> None:
    crds = [yaml.safe_load(path.read_text()) for path in programs.karpenter_crds()]
    for crd in crds:
        plane.api.apply(
            f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{crd['metadata']['name']}", crd, SUPERVISOR
        )
    for spec in (crd["spec"] for crd in crds):
        path = f"/apis/{spec['group']}/{spec['versions'][-1]['name']}/{spec['names']['plural']}"
        plane.wait(f"the API of {spec['names']['kind']}", partial(plane.api.get, path))
    version = f"{NODE_CLASS['group']}/v1alpha1"
    node_class = {"apiVersion": version, "kind": NODE_CLASS["kind"], "metadata": {"name": NODE_CLASS["name"]}}
    plane.api.create(f"/apis/{version}/kwoknodeclasses", node_class)


def _create_account(api: Api) -> None:
    api.create(f"/api/v1/namespaces/{_NAMESPACE}/serviceaccounts", {"metadata": {"name": _NAME}})
    binding = {
        "metadata": {"name": _NAME},
        "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "namespace": _NAMESPACE, "name": _NAME}],
    }
    api.create(f"/apis/{_RBAC}/v1/clusterrolebindings", binding)


def _deployment(gates: str) -> Object:
    """What a chart would install. It tells clients the feature gates, and does not control the process."""
    version = programs.KARPENTER_VERSION.removeprefix("v")
    labels = {"app.kubernetes.io/name": _NAME, "app.kubernetes.io/instance": _NAME}
    not_on_own_nodes = {"matchExpressions": [{"key": "karpenter.sh/nodepool", "operator": "DoesNotExist"}]}
    pod = {
        "serviceAccountName": _NAME,
        "affinity": {
            "nodeAffinity": {
                "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [not_on_own_nodes]}
            }
        },
        "containers": [
            {
                "name": "controller",
                "image": f"karpenter/controller:{version}",
                "env": [{"name": "FEATURE_GATES", "value": gates}],
            }
        ],
    }
    return {
        "metadata": {"name": _NAME, "labels": {**labels, "app.kubernetes.io/version": version}},
        "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}},
    }


def _boot(api: Api, capacities: dict[str, Object], event: str, node: Object) -> None:
    """A new node has no conditions, and only the capacity that its first pods asked for."""
    if event == "DELETED" or node["status"].get("conditions"):
        return
    now = timestamp()
    ready = {"type": "Ready", "status": "True", "reason": "KubeletReady"}
    status = {
        "phase": "Running",
        "capacity": capacities[node["metadata"]["labels"]["node.kubernetes.io/instance-type"]],
        "conditions": [{**ready, "lastHeartbeatTime": now, "lastTransitionTime": now}],
    }
    try:
        api.patch(f"/api/v1/nodes/{node['metadata']['name']}/status", {"status": status})
    except ApiError as error:
        if error.status != 404:
            raise
