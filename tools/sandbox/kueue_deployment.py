"""Stands in for the controllers and the kubelet behind Kueue's Deployment."""

import logging
import threading
import time

from .api import Api, Object
from .kubelet import timestamp
from .kueue_process import CERT_SECRET, VISIBILITY_SERVICE, KueueProcess
from .settings import KUEUE_DEPLOYMENT, SUPERVISOR
from .watching import follow

log = logging.getLogger(__name__)

_DEPLOYMENTS = "/apis/apps/v1/deployments"
_RETRY = 0.25
_LONGEST_BACKOFF = 10


class KueueDeployment:
    """One process serves for any number of replicas, and the old one stops before the new one starts."""

    def __init__(self, api: Api, process: KueueProcess, visibility: bool) -> None:
        self._api = api
        self._process = process
        self._visibility = visibility
        self._wake = threading.Event()
        self._lock = threading.Lock()
        self._held = False
        self._revision: tuple[str, Object] | None = None
        self._attempts = 0
        self._next_attempt = 0.0
        self._reported: tuple[str, int, bool] | None = None
        self.ready = False

    def start(self) -> None:
        follow(self._api, _DEPLOYMENTS, lambda *_: self._wake.set(), fieldSelector=f"metadata.name={KUEUE_DEPLOYMENT}")
        follow(
            self._api,
            "/api/v1/secrets",
            self._notice_certificate,
            fieldSelector=f"metadata.name={CERT_SECRET}",
        )
        threading.Thread(target=self._run, daemon=True).start()

    def hold(self) -> None:
        """Return once the process is gone and the Deployment says so."""
        with self._lock:
            self._held = True
            self._reconcile()

    def release(self) -> None:
        with self._lock:
            self._held = False
        self._wake.set()

    def _notice_certificate(self, _event: str, secret: Object) -> None:
        self._process.mount_certificate(secret["metadata"]["namespace"])

    def _run(self) -> None:
        settled = True
        complaint = ""
        while True:
            self._wake.wait(None if settled else _RETRY)
            self._wake.clear()
            try:
                with self._lock:
                    settled = self._reconcile()
            except Exception as error:
                settled = False
                if complaint != (complaint := repr(error)):
                    log.warning("Kueue's Deployment: %s", complaint)

    def _reconcile(self) -> bool:
        """Return whether nothing is left to do until the next event."""
        found = self._api.list(_DEPLOYMENTS, fieldSelector=f"metadata.name={KUEUE_DEPLOYMENT}")
        deployment = next((item for item in found if "deletionTimestamp" not in item["metadata"]), None)
        revision = None
        if deployment and deployment["spec"]["replicas"] and not self._held:
            revision = (deployment["metadata"]["uid"], deployment["spec"]["template"])
        if revision != self._revision:
            self._process.stop()
            self._revision, self._attempts, self._next_attempt = revision, 0, 0.0
        self.ready = self._process.running and (self.ready or self._process.ready())
        if deployment is None:
            return True
        self._report(deployment)
        if revision and not self._process.running and time.monotonic() >= self._next_attempt:
            pod = deployment["spec"]["template"]["spec"]
            self._process.start(deployment["metadata"]["namespace"], pod, on_exit=self._wake.set)
            self._next_attempt = time.monotonic() + min(2**self._attempts, _LONGEST_BACKOFF)
            self._attempts += 1
        return self.ready or revision is None

    def _report(self, deployment: Object) -> None:
        metadata = deployment["metadata"]
        report = (metadata["uid"], metadata["generation"], self.ready)
        if report == self._reported:
            return
        wanted = deployment["spec"]["replicas"]
        ready = wanted if self.ready else 0
        counts = {"replicas": wanted, "readyReplicas": ready, "availableReplicas": ready}
        done = ready == wanted
        status = {
            **counts,
            "observedGeneration": metadata["generation"],
            "updatedReplicas": wanted,
            "unavailableReplicas": wanted - ready,
            "conditions": [
                _condition("Available", done, "MinimumReplicasAvailable" if done else "MinimumReplicasUnavailable"),
                _condition("Progressing", True, "NewReplicaSetAvailable" if done else "ReplicaSetUpdated"),
            ],
        }
        self._report_replica_set(deployment, counts)
        if self._visibility:
            self._report_endpoint(deployment)
        path = f"/apis/apps/v1/namespaces/{metadata['namespace']}/deployments/{KUEUE_DEPLOYMENT}/status"
        self._api.patch(path, {"metadata": {"uid": metadata["uid"]}, "status": status})
        self._reported = report

    def _report_replica_set(self, deployment: Object, counts: Object) -> None:
        """`helm --wait` reads readiness from the ReplicaSet."""
        spec = deployment["spec"]
        path = f"/apis/apps/v1/namespaces/{deployment['metadata']['namespace']}/replicasets/{KUEUE_DEPLOYMENT}"
        body = {
            "apiVersion": "apps/v1",
            "kind": "ReplicaSet",
            "metadata": _owned_by(deployment, KUEUE_DEPLOYMENT, spec["template"]["metadata"]["labels"]),
            "spec": {key: spec[key] for key in ("replicas", "selector", "template")},
        }
        if self._api.get(path):
            # Counts first, or the new template would look ready for a moment.
            self._api.patch(f"{path}/status", {"status": counts})
        generation = self._api.apply(path, body, SUPERVISOR)["metadata"]["generation"]
        self._api.patch(f"{path}/status", {"status": {**counts, "observedGeneration": generation}})

    def _report_endpoint(self, deployment: Object) -> None:
        """An APIService is Available only while its Service has an endpoint. The tunnel ignores the address."""
        namespace = deployment["metadata"]["namespace"]
        labels = {"kubernetes.io/service-name": VISIBILITY_SERVICE}
        body = {
            "apiVersion": "discovery.k8s.io/v1",
            "kind": "EndpointSlice",
            "metadata": _owned_by(deployment, VISIBILITY_SERVICE, labels),
            "addressType": "FQDN",
            "endpoints": [{"addresses": ["kueue.localhost"], "conditions": {"ready": self.ready}}],
            "ports": [{"name": "https", "port": self._process.ports["visibility"]}],
        }
        path = f"/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices/{VISIBILITY_SERVICE}"
        self._api.apply(path, body, SUPERVISOR)
        # Older API servers read Endpoints, which may not name loopback; this address is reserved for examples.
        subset = {"addresses": [{"ip": "192.0.2.1"}], "ports": body["ports"]}
        legacy = {"apiVersion": "v1", "kind": "Endpoints", "metadata": body["metadata"]}
        path = f"/api/v1/namespaces/{namespace}/endpoints/{VISIBILITY_SERVICE}"
        self._api.apply(path, {**legacy, "subsets": [subset] if self.ready else []}, SUPERVISOR)


def _owned_by(deployment: Object, name: str, labels: dict[str, str]) -> Object:
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": KUEUE_DEPLOYMENT, "controller": True}
    return {"name": name, "labels": labels, "ownerReferences": [{**owner, "uid": deployment["metadata"]["uid"]}]}


def _condition(kind: str, holds: bool, reason: str) -> Object:
    now = timestamp()
    return {"type": kind, "status": str(holds), "reason": reason, "lastUpdateTime": now, "lastTransitionTime": now}
