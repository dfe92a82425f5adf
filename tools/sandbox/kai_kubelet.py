"""Stands in for the kubelet of KAI's own pods, which the real controllers create and place."""

import logging
import socket
import threading
from collections.abc import Callable

from . import kubelet
from .api import Api, Object
from .kai_container import WEBHOOK_PORT, KaiContainer, is_kai
from .watching import follow

log = logging.getLogger(__name__)

_PODS = "/api/v1/pods"
_BOUND = "spec.nodeName!="
_RETRY = 0.25


class KaiKubelet:
    def __init__(self, api: Api, make_container: Callable[[Object], KaiContainer]) -> None:
        self._api = api
        self._make_container = make_container
        self._containers: dict[str, KaiContainer] = {}
        self._complaints: dict[str, str] = {}
        self._wake = threading.Event()
        self._secrets_changed = threading.Event()

    def start(self) -> None:
        follow(self._api, _PODS, self._notice_pod, fieldSelector=_BOUND)
        follow(self._api, "/api/v1/secrets", self._notice_secret, fieldSelector="type!=helm.sh/release.v1")
        threading.Thread(target=self._run, daemon=True).start()

    def dial(self, service: Object) -> socket.socket:
        """Connect to the webhook server of a pod that the Service selects."""
        selector = service["spec"].get("selector")
        for container in list(self._containers.values()):
            if selector and selector.items() <= container.labels.items() and container.ready():
                return container.dial(WEBHOOK_PORT)
        raise ConnectionRefusedError(service["metadata"]["name"])

    def _notice_pod(self, _event: str, pod: Object) -> None:
        if is_kai(pod):
            self._wake.set()

    def _notice_secret(self, _event: str, _secret: Object) -> None:
        self._secrets_changed.set()
        self._wake.set()

    def _run(self) -> None:
        settled = True
        while True:
            self._wake.wait(None if settled else _RETRY)
            self._wake.clear()
            try:
                settled = self._reconcile()
            except Exception as error:
                settled = False
                self._complain("KAI's pods", error)

    def _reconcile(self) -> bool:
        """Return whether nothing is left to do until the next event."""
        remount = self._secrets_changed.is_set()
        self._secrets_changed.clear()
        unfinished = self._api.list(_PODS, fieldSelector=f"{_BOUND},status.phase!=Succeeded,status.phase!=Failed")
        pods = {
            pod["metadata"]["uid"]: pod
            for pod in unfinished
            if is_kai(pod) and "deletionTimestamp" not in pod["metadata"]
        }
        for uid in self._containers.keys() - pods.keys():
            self._containers.pop(uid).remove()
        settled = True
        for uid, pod in pods.items():
            try:
                if uid not in self._containers:
                    self._containers[uid] = self._make_container(pod)
                elif remount:
                    self._containers[uid].mount_volumes()
                settled &= self._advance(pod, self._containers[uid])
            except Exception as error:
                settled = False
                self._complain(f"Pod {pod['metadata']['name']}", error)
        return settled

    def _advance(self, pod: Object, container: KaiContainer) -> bool:
        exit_code = container.exit_code
        if container.is_hook and exit_code is not None and (exit_code == 0 or pod["spec"]["restartPolicy"] == "Never"):
            kubelet.finish(self._api, pod, exit_code)
            return True
        ready = container.ready()
        reported = {condition["type"]: condition["status"] for condition in pod["status"].get("conditions", [])}
        if reported.get("Ready") != str(ready) and (container.running or exit_code is not None):
            kubelet.report_running(self._api, pod, ready)
        if container.exit_code == exit_code and not container.running:
            container.start_when_due(on_exit=self._wake.set)
        return ready

    def _complain(self, subject: str, error: Exception) -> None:
        if self._complaints.get(subject) != repr(error):
            self._complaints[subject] = repr(error)
            log.warning("%s: %r", subject, error)
