"""Runs Kueue's binary as its pod template says, changing only what must differ outside a container."""

import base64
import os
import shutil
import signal
import threading
from collections.abc import Callable
from pathlib import Path

import yaml

from . import ports, programs
from .api import Object
from .control_plane import ControlPlane
from .errors import SandboxError
from .probes import is_ready
from .processes import Process, Processes
from .settings import DEFAULT_KUEUE, OLDER_KUEUE, Layout, Settings, write_private

CERT_SECRET = "kueue-webhook-server-cert"
VISIBILITY_SERVICE = "kueue-visibility-server"


def chroot_command(folder: Path) -> list[str]:
    """The visibility server writes to /visibility, so it needs a root folder of its own."""
    return ["unshare", "--map-root-user", f"--root={folder}"]


class KueueProcess:
    def __init__(self, layout: Layout, settings: Settings, plane: ControlPlane, processes: Processes) -> None:
        self._settings = settings
        self._plane = plane
        self._processes = processes
        self._folder = layout.run / "kueue"
        self._certs = self._folder / "certs"
        self._certs.mkdir(parents=True)
        self._certs_lock = threading.Lock()
        self._process: Process | None = None
        self.ports = {name: ports.reserve() for name in ("health", "metrics", "webhook", "visibility")}
        self.routes = {"kueue-webhook-service": self.ports["webhook"], VISIBILITY_SERVICE: self.ports["visibility"]}
        self.starts = 0

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.returncode is None

    def ready(self) -> bool:
        return self.running and is_ready(self.ports["health"])

    def start(self, namespace: str, pod: Object, on_exit: Callable[[], None]) -> None:
        """Raises, as a kubelet would wait, while the pod's ConfigMap, Secret or account is missing."""
        container = pod["containers"][0]
        args = list(container.get("args", []))
        config = self._mounted_configuration(namespace, pod, _take_flag(args, "config"))
        config.setdefault("namespace", namespace)
        self._localize(config, args)
        if not self.mount_certificate(namespace):
            raise SandboxError(f"The Secret {CERT_SECRET} does not exist")
        account = pod.get("serviceAccountName", "default")
        self._plane.service_account_kubeconfig(namespace, account, self._folder / "kubeconfig")
        write_private(self._folder / "config.yaml", yaml.safe_dump(config).encode())
        command = [*self._executable(container["image"]), *args, "--config=config.yaml", "--kubeconfig=kubeconfig"]
        self._process = self._processes.start("kueue", command, cwd=self._folder, on_exit=on_exit)
        self.starts += 1

    def stop(self) -> None:
        if self._process:
            # Only a Kueue that is asked to stop gives up its lease.
            self._process.send_signal(signal.SIGTERM if self._settings.leader_election else signal.SIGKILL)
            self._process.wait()
            self._process = None

    def mount_certificate(self, namespace: str) -> bool:
        """Kueue writes its certificate to a Secret, then waits for it to appear on disk."""
        with self._certs_lock:
            secret = self._plane.api.get(f"/api/v1/namespaces/{namespace}/secrets/{CERT_SECRET}")
            data = (secret or {}).get("data", {})
            for name in ("tls.key", "tls.crt"):
                if name in data:
                    write_private(self._certs / name, base64.b64decode(data[name]))
                else:
                    (self._certs / name).unlink(missing_ok=True)
        return secret is not None

    def _mounted_configuration(self, namespace: str, pod: Object, path: str | None) -> Object:
        for volume in pod.get("volumes", []):
            if path and "configMap" in volume:
                found = self._plane.api.get(f"/api/v1/namespaces/{namespace}/configmaps/{volume['configMap']['name']}")
                if text := (found or {}).get("data", {}).get(Path(path).name):
                    return yaml.safe_load(text)
        raise SandboxError(f"No ConfigMap of the pod holds its --config file, {path}")

    def _localize(self, config: Object, args: list[str]) -> None:
        def override(section: str, **values: object) -> None:
            config[section] = {**(config.get(section) or {}), **values}

        override("health", healthProbeBindAddress=f"127.0.0.1:{self.ports['health']}")
        override("metrics", bindAddress=f"127.0.0.1:{self.ports['metrics']}")
        override("webhook", host="127.0.0.1", port=self.ports["webhook"], certDir=self._certs.name)
        override("leaderElection", leaderElect=self._settings.leader_election, resourceNamespace=config["namespace"])
        config.pop("pprofBindAddress", None)
        if self._settings.visibility:
            override("visibilityServer", bindAddress="127.0.0.1", bindPort=self.ports["visibility"])
        # Kueue refuses gates given in both places, so add ours where the others are.
        elif gates := _take_flag(args, "feature-gates"):
            args.append(f"--feature-gates={gates},VisibilityOnDemand=false")
        else:
            override("featureGates", VisibilityOnDemand=False)

    def _executable(self, image: str) -> list[str]:
        tag = image.partition("@")[0].rpartition(":")[2]
        version = tag if tag in (DEFAULT_KUEUE, OLDER_KUEUE) else self._settings.kueue_version
        binary = programs.kueue_binary(version)
        if not self._settings.visibility:
            return [str(binary)]
        inside = self._folder / f"kueue-{version}"
        if not inside.exists():
            try:
                os.link(binary, inside)
            except OSError:
                shutil.copy(binary, inside)
        return [*chroot_command(self._folder), f"/{inside.name}"]


def _take_flag(args: list[str], name: str) -> str | None:
    """Remove a flag from `args` and return its value."""
    for index, arg in enumerate(args):
        flag, equals, value = arg.partition("=")
        if flag in (f"-{name}", f"--{name}"):
            del args[index]
            return value if equals else args.pop(index)
    return None
