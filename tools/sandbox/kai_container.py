"""Runs the container of one of KAI's pods: a compiled program, or the script of a Helm hook."""

import base64
import os
import shutil
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from . import programs
from .api import Object
from .control_plane import ControlPlane
from .kueue_process import chroot_command
from .pod_network import PodNetwork
from .probes import is_ready
from .processes import Process, Processes
from .settings import Layout, Settings, write_private

WEBHOOK_PORT = 9443

_HOOK_IMAGE = "crd-upgrader"
_ACCOUNT_FOLDER = "var/run/secrets/kubernetes.io/serviceaccount"
_LONGEST_BACKOFF = 10


def is_kai(pod: Object) -> bool:
    return _image_name(pod) in (*programs.KAI_PROGRAMS, _HOOK_IMAGE)


class KaiContainer:
    def __init__(
        self, pod: Object, layout: Layout, settings: Settings, plane: ControlPlane, processes: Processes
    ) -> None:
        self._pod = pod
        self._spec = pod["spec"]["containers"][0]
        self._namespace = pod["metadata"]["namespace"]
        self._account = pod["spec"]["serviceAccountName"]
        self._layout = layout
        self._settings = settings
        self._plane = plane
        self._processes = processes
        self._root = layout.run / "kai" / pod["metadata"]["uid"]
        self._network = PodNetwork(plane.port)
        self._process: Process | None = None
        self._starts = 0
        self._next_start = 0.0
        self.labels: dict[str, str] = pod["metadata"].get("labels", {})
        self.is_hook = _image_name(pod) == _HOOK_IMAGE
        self.dial = self._network.dial

    @property
    def exit_code(self) -> int | None:
        return self._process.returncode if self._process else None

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.returncode is None

    def ready(self) -> bool:
        """By its readiness probe. A webhook server that has none is ready once it listens."""
        if not self.running:
            return False
        if probe := self._spec.get("readinessProbe"):
            return self._network.inside(partial(is_ready, probe["httpGet"]["port"]))
        if any("secret" in volume for volume in self._pod["spec"].get("volumes", [])):
            try:
                self.dial(WEBHOOK_PORT).close()
            except OSError:
                return False
        return True

    def start_when_due(self, on_exit: Callable[[], None]) -> None:
        """Raises, as a kubelet would wait, while the pod's ConfigMap, Secret or account is missing."""
        if time.monotonic() < self._next_start:
            return
        self._root.mkdir(parents=True, exist_ok=True)
        self.mount_volumes()
        command, env = self._hook() if self.is_hook else self._program()
        name = self._pod["metadata"]["name"]
        start = partial(self._processes.start, name, command, self._root, on_exit, {**self._environment(), **env})
        self._process = self._network.inside(start)
        self._next_start = time.monotonic() + min(2**self._starts, _LONGEST_BACKOFF)
        self._starts += 1

    def remove(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
        self._network.close()
        shutil.rmtree(self._root, ignore_errors=True)

    def mount_volumes(self) -> None:
        volumes = {volume["name"]: volume for volume in self._pod["spec"].get("volumes", [])}
        for mount in self._spec.get("volumeMounts", []):
            target = self._root / mount["mountPath"].lstrip("/")
            for name, content in self._files(volumes[mount["name"]]).items():
                if "subPath" not in mount:
                    _write(target / name, content)
                elif name == mount["subPath"]:
                    _write(target, content)

    def _files(self, volume: Object) -> dict[str, bytes]:
        def data(path: str) -> Object:
            return self._plane.api.request("GET", f"/api/v1/namespaces/{self._namespace}/{path}").get("data", {})

        if "configMap" in volume:
            return {name: text.encode() for name, text in data(f"configmaps/{volume['configMap']['name']}").items()}
        if "secret" in volume:
            return {
                name: base64.b64decode(text) for name, text in data(f"secrets/{volume['secret']['secretName']}").items()
            }
        return {}

    def _environment(self) -> dict[str, str]:
        fields = {f"metadata.{key}": self._pod["metadata"][key] for key in ("name", "namespace")}
        return {
            item["name"]: fields.get(
                item.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath"), item.get("value", "")
            )
            for item in self._spec.get("env", [])
        }

    def _program(self) -> tuple[list[str], dict[str, str]]:
        """In a root folder of its own, the program finds its volumes and account where it expects them."""
        account = self._root / _ACCOUNT_FOLDER
        _write(account / "token", self._plane.service_account_token(self._namespace, self._account).encode())
        _write(account / "namespace", self._namespace.encode())
        _write(account / "ca.crt", self._layout.ca_cert.read_bytes())
        binary = programs.kai_binary(_image_name(self._pod))
        inside = self._root / binary.name
        if not inside.exists():
            try:
                os.link(binary, inside)
            except OSError:
                shutil.copy(binary, inside)
        env = {"HOME": "/", "KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(self._plane.port)}
        return [*chroot_command(self._root), f"/{binary.name}", *self._spec.get("args", [])], env

    def _hook(self) -> tuple[list[str], dict[str, str]]:
        """A script needs this machine's shell, so it gets the paths of its volumes rewritten instead."""
        what_the_image_does = [
            "kubectl",
            "apply",
            "--server-side",
            "--force-conflicts",
            "-f",
            str(programs.kai_chart() / "crds"),
        ]
        command = [*self._spec.get("command", what_the_image_does), *self._spec.get("args", [])]
        for mount in self._spec.get("volumeMounts", []):
            command = [word.replace(f"{mount['mountPath']}/", f".{mount['mountPath']}/") for word in command]
        kubeconfig = self._plane.service_account_kubeconfig(self._namespace, self._account, self._root / "kubeconfig")
        kubectl = programs.binary("kubectl", self._settings.kubernetes)
        return command, {"KUBECONFIG": str(kubeconfig), "PATH": f"{kubectl.parent}:{os.defpath}"}


def _image_name(pod: Object) -> str:
    return pod["spec"]["containers"][0]["image"].rpartition("/")[2].partition(":")[0]


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_private(path, content)
