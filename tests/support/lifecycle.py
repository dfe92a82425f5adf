"""What the tests of Kueue's installation, upgrade and removal share."""

import functools
import json
import threading
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import yaml
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.client import Client
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.connection import connect
from ansible_collections.gpufleet.kueue.plugins.module_utils._run.pipeline import plan_removal, run_removal

from tools.driver.cluster import Outcome

INSTALL = ["install"]
NAMESPACE = "kueue-system"
CONTROLLER = "kueue-controller-manager"
CRD = "CustomResourceDefinition"
MUTATING = ("MutatingWebhookConfiguration", "kueue-mutating-webhook-configuration")
VALIDATING = ("ValidatingWebhookConfiguration", "kueue-validating-webhook-configuration")
CONFIG_KEY = "controller_manager_config.yaml"


def client_of(cluster):
    return Client(connect({"kubeconfig": cluster.base["gpufleet_kubeconfig"]}))


def uninstall(cluster, variables=None, steps=None):
    """The module `uninstall` in this process. With `steps`, it is interrupted after that many."""
    client, problems = client_of(cluster), Problems()
    context, stage = plan_removal({**cluster.base, **(variables or {})}, lambda: client, problems)
    run_removal(client, context, replace(stage, ordered=stage.ordered[:steps]))
    return Outcome([f"{change.action} {change.ref}" for change in stage.changes], problems.warnings, stage)


def controller(cluster):
    return cluster.get("Deployment", CONTROLLER, NAMESPACE)


def live_config(cluster):
    return yaml.safe_load(cluster.get("ConfigMap", "kueue-manager-config", NAMESPACE)["data"][CONFIG_KEY])


def set_status(cluster, **counts):
    """Report on Kueue's Deployment, by default that it has rolled out."""
    ready = dict.fromkeys(("replicas", "updatedReplicas", "readyReplicas", "availableReplicas"), 1)
    status = {"observedGeneration": controller(cluster)["metadata"]["generation"], **ready, **counts}
    cluster.api.patch(cluster.path("Deployment", CONTROLLER, NAMESPACE) + "/status", {"status": status})


def unscoped_webhooks(cluster):
    hooks = [hook for configuration in (MUTATING, VALIDATING) for hook in cluster.get(*configuration)["webhooks"]]
    for_workloads = [hook for hook in hooks if hook["rules"][0]["apiGroups"] != ["kueue.x-k8s.io"]]
    assert for_workloads
    return [h["name"] for h in for_workloads if h["namespaceSelector"].get("matchLabels") != {"kueue-managed": "true"}]


@functools.cache
def _as_json(path):
    return json.dumps([obj for obj in yaml.load_all(path.read_text(), yaml.CSafeLoader) if obj])


def manifest_objects(path):
    return json.loads(_as_json(path))


def manifest_text(objects):
    return "".join(f"---\n{json.dumps(obj)}\n" for obj in objects)


def relabelled(objects, version):
    """The same release under another number."""
    deployment = next(obj for obj in objects if obj["kind"] == "Deployment")
    deployment["spec"]["template"]["spec"]["containers"][0]["image"] = f"registry.k8s.io/kueue/kueue:{version}"
    return objects


def as_0_20(objects):
    """Stands in for a release without v1beta1, which has no published manifest among the test data."""
    for obj in objects:
        if obj["kind"] == CRD:
            obj["spec"]["versions"] = [version for version in obj["spec"]["versions"] if version["name"] == "v1beta2"]
    kept = [obj for obj in objects if obj["metadata"]["name"] != "v1beta1.visibility.kueue.x-k8s.io"]
    return relabelled(kept, "v0.20.0")


@contextmanager
def served(files):
    """Serve {path: content, or a status} on loopback. Yields the base URL and the paths requested."""
    requested = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requested.append(path := self.path.partition("?")[0])
            content = files.get(path, 404)
            if isinstance(content, int):
                self.send_error(content)
                return
            self.send_response(200)
            self.send_header("Content-Length", str(len(content) + path.endswith("cut.yaml")))
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requested
        finally:
            server.shutdown()
