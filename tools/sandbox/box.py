"""The handle that tests hold on a sandbox."""

import fcntl
import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Self

from . import cache, control, instances, kubelet, programs
from .api import Api, ApiError, Object
from .audit import Audit
from .credentials import client_certificate, write_kubeconfig
from .errors import SandboxError
from .isolation import require_isolation
from .kueue_process import chroot_command
from .operator_programs import OPERATORS
from .settings import CONTROLLERS, KUBERNETES_VERSION, KUEUE_DEPLOYMENT, KUEUE_VERSION, Layout, Settings
from .waiting import wait_for


class Sandbox:
    """A control plane that keeps its files in `directory`. Each start gives an empty cluster."""

    api: Api
    server: str
    token: str
    kueue_metrics_url: str

    def __init__(
        self,
        directory: str | Path,
        kubernetes: str = KUBERNETES_VERSION,
        kueue: bool = True,
        *,
        operators: Sequence[str] = (),
        kueue_version: str = KUEUE_VERSION,
        visibility: bool = False,
        scheduler: bool = True,
        controller_manager: bool = True,
        controllers: Sequence[str] = CONTROLLERS,
        kubelet: bool = True,
        karpenter: bool = False,
        instance_types: Sequence[Object] | None = None,
        node_overlay: bool = True,
        kai: bool = False,
        lean: bool = False,
        mutating_policies: bool = False,
        newer_dra: bool = False,
        leader_election: bool = False,
    ) -> None:
        self.directory = Path(directory).resolve()
        self.settings = Settings(
            kubernetes=kubernetes,
            kueue=kueue,
            kueue_version=kueue_version,
            operators=list(operators),
            visibility=visibility,
            scheduler=scheduler,
            kubelet=kubelet,
            controllers=list(controllers) if controller_manager else [],
            karpenter=karpenter,
            instance_types=instances.defaults() if instance_types is None else list(instance_types),
            node_overlay=node_overlay,
            kai=kai,
            lean=lean,
            mutating_policies=mutating_policies,
            newer_dra=newer_dra,
            leader_election=leader_election,
        )
        self._layout = Layout(self.directory)
        self._supervisor: subprocess.Popen[bytes] | None = None
        self._control_port = 0
        self.kubeconfig = self._layout.kubeconfig
        self.ca_file = self._layout.ca_cert
        self.audit = Audit(self._layout.audit_log)

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    @classmethod
    def attach(cls, directory: str | Path) -> Self:
        """Return a handle on a sandbox that another process started."""
        box = cls(directory)
        if not (box.running and box._layout.state.exists()):
            raise SandboxError(f"No sandbox is running in {box.directory}")
        box.settings = Settings.load(box._layout.settings)
        box._connect()
        return box

    @staticmethod
    def visibility_works() -> bool:
        """Whether this machine lets a user make the namespace that `visibility=True` needs."""
        try:
            return subprocess.run([*chroot_command(Path("/")), "true"], capture_output=True).returncode == 0
        except FileNotFoundError:
            return False

    @property
    def running(self) -> bool:
        # The supervisor holds this lock for life, so a stale file or a reused process id cannot mislead.
        try:
            with self._layout.lock.open() as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False

    def start(self, detach: bool = False) -> Self:
        """Return when the cluster is usable. Unless detached, it ends with this process."""
        self._install()
        supervisor = self._spawn(detach)

        def ready() -> bool:
            if supervisor.poll() is not None:
                raise SandboxError(f"The sandbox did not start.\n{self.logs()}")
            return self._layout.state.exists()

        try:
            wait_for("the sandbox to start", ready, timeout=600)
        except BaseException:
            self.stop()
            raise
        self._connect()
        return self

    def stop(self) -> None:
        """Return when every process is gone. The logs stay."""
        if hasattr(self, "api"):
            self.api.close()
        if supervisor := self._supervisor:
            self._supervisor = None
            supervisor.terminate()
            try:
                supervisor.communicate(timeout=30)
            except subprocess.TimeoutExpired:
                supervisor.kill()
                supervisor.wait()
        elif self.running:
            with suppress(ProcessLookupError):
                os.kill(int(wait_for("the supervisor's id", self._layout.lock.read_text)), signal.SIGTERM)
            wait_for("the sandbox to stop", lambda: not self.running)

    def kubeconfig_for(self, user: str, groups: Sequence[str] = ()) -> Path:
        """Return a kubeconfig for a user with only the rights you bind. The audit log shows it under that name."""
        name = hashlib.sha256(json.dumps([user, *groups]).encode()).hexdigest()[:12]
        credential = client_certificate(self._layout, user, groups)
        return write_kubeconfig(self._layout.run / f"{name}.kubeconfig", self.server, self.ca_file, user, credential)

    def kubectl(self, *args: str | Path, input: str | None = None) -> str:
        """Run kubectl as the tester and return its output."""
        return self._run_as_tester("kubectl", args, input)

    def helm(self, *args: str | Path, input: str | None = None) -> str:
        """Run helm as the tester and return its output."""
        return self._run_as_tester("helm", args, input)

    def add_nodes(self, nodes: Iterable[Object]) -> None:
        def add(node: Object) -> None:
            # A kubelet registers with these too. Else Kubernetes adds them a moment later, under a run's feet.
            labels = node["metadata"].get("labels") or {}
            older = {f"beta.{key}": labels[key] for key in ("kubernetes.io/arch", "kubernetes.io/os") if key in labels}
            self.api.create("/api/v1/nodes", {**node, "metadata": {**node["metadata"], "labels": labels | older}})

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(add, nodes))

    def set_node_status(self, name: str, ready: bool = True, allocatable: Mapping[str, object] | None = None) -> None:
        """Report a node's health as its kubelet would. Kubernetes taints a node that is not Ready."""
        path = f"/api/v1/nodes/{name}/status"
        condition = {"type": "Ready", "status": str(ready), "lastTransitionTime": kubelet.timestamp()}
        is_same = self.api.request("GET", path)["status"]["conditions"][0]["status"] == str(ready)
        amounts = {resource: str(amount) for resource, amount in (allocatable or {}).items()}
        self.api.patch(path, {"status": {"allocatable": amounts, **({} if is_same else {"conditions": [condition]})}})

    def complete_pod(self, namespace: str, name: str, exit_code: int = 0) -> None:
        """End a pod that has a node, as if its containers had exited."""

        def finished() -> bool:
            pod = self.api.request("GET", f"/api/v1/namespaces/{namespace}/pods/{name}")
            if not pod["spec"].get("nodeName"):
                return False
            try:
                kubelet.finish(self.api, pod, exit_code)
            except ApiError as error:
                if error.status != 409:
                    raise
                return False
            return True

        wait_for(f"the pod {namespace}/{name} to have a node and finish", finished)

    def install_kueue(self) -> None:
        """Apply the release manifest as the tester, and wait for the controller."""
        self.kubectl("apply", "--server-side", "-f", programs.kueue_release(self.settings.kueue_version).manifest)
        self.wait_for_kueue()

    def wait_for_kueue(self, timeout: float = 120) -> None:
        """Wait until the current template has rolled out and the API server gets answers from the webhook."""
        probe = {"apiVersion": "kueue.x-k8s.io/v1beta1", "kind": "ResourceFlavor", "metadata": {"generateName": "x-"}}

        def usable() -> bool:
            found = self.api.list("/apis/apps/v1/deployments", fieldSelector=f"metadata.name={KUEUE_DEPLOYMENT}")
            if not any(_rolled_out(deployment) for deployment in found):
                return False
            try:
                self.api.create("/apis/kueue.x-k8s.io/v1beta1/resourceflavors", probe, dry_run=True)
            except ApiError:
                return False
            return True

        try:
            wait_for("Kueue to roll out and its webhook to answer", usable, timeout)
        except TimeoutError as error:
            raise TimeoutError(f"{error}\n{self.logs()}") from None

    def install_kai(
        self, values: Object | None = None, namespace: str = "kai-scheduler", release: str = "kai-scheduler"
    ) -> None:
        """Install or upgrade KAI's chart as the tester, and wait for its hooks and the operator. They need a node."""
        options = ("--namespace", namespace, "--create-namespace", "--wait", "--timeout=3m", "--values=-")
        try:
            self.helm("upgrade", "--install", release, programs.kai_chart(), *options, input=json.dumps(values or {}))
        except SandboxError as error:
            raise SandboxError(f"{error}\n{self.logs()}") from None

    def kueue_starts(self) -> int:
        """How often the controller's process was started, after a crash or a hold included."""
        return self.status()["kueue_starts"]

    def hold_kueue(self) -> None:
        """Take Kueue down, or keep it from starting, until `release_kueue`."""
        control.call(self._control_port, "/hold")

    def release_kueue(self) -> None:
        """Let Kueue start again. Does not wait for it."""
        control.call(self._control_port, "/release")

    def status(self) -> Object:
        """Return `pids` by program, `kueue_starts` and `kueue_ready`."""
        return control.call(self._control_port, "/status")

    def logs(self, lines: int = 15) -> str:
        tails = []
        for path in sorted(self._layout.logs.glob("*.log")):
            with path.open("rb") as log:
                log.seek(max(0, path.stat().st_size - 4000 * lines))
                tail = log.read().decode(errors="replace").splitlines()[-lines:]
            tails += [f"--- {path}", *(line[:600] for line in tail)]
        return "\n".join(tails)

    def _run_as_tester(self, program: str, args: Sequence[str | Path], input: str | None) -> str:
        result = subprocess.run(
            [programs.binary(program, self.settings.kubernetes), *args],
            input=input or "",
            env={"HOME": str(self._layout.run), "KUBECONFIG": str(self._layout.tester_kubeconfig), "PATH": os.defpath},
            capture_output=True,
            text=True,
        )
        if result.returncode:
            raise SandboxError(f"`{program} {' '.join(map(str, args))}` failed:\n{result.stderr}")
        return result.stdout

    def _install(self) -> None:
        """Install here and not in the supervisor, so that the user sees the progress."""
        if sys.platform != "linux":
            raise SandboxError("The sandbox needs Linux")
        if self.settings.visibility and not self.visibility_works():
            raise SandboxError("visibility=True needs `unshare --map-root-user`, which this machine does not allow")
        if self.settings.karpenter:
            require_isolation("karpenter=True")
            programs.karpenter_binary()
            programs.karpenter_crds()
        if self.settings.kai:
            require_isolation("kai=True")
            programs.kai_binary("operator")
            programs.kai_chart()
        for name in ("etcd", "kube-apiserver", "kubectl"):
            programs.binary(name, self.settings.kubernetes)
        if self.settings.kueue:
            programs.kueue_binary(self.settings.kueue_version)
        for operator in (OPERATORS[name] for name in self.settings.operators):
            if operator.needs_isolation:
                require_isolation(operator.name)
            operator.binary()
            operator.manifest()

    def _spawn(self, detach: bool) -> subprocess.Popen[bytes]:
        layout = self._layout
        folders = (layout.run, layout.logs)
        if not layout.lock.exists() and any(path.exists() for path in (*folders, layout.kubeconfig)):
            raise SandboxError(f"{self.directory} holds files that a sandbox would overwrite; choose another folder")
        self.directory.mkdir(parents=True, exist_ok=True)
        with layout.lock.open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise SandboxError(f"A sandbox is already running in {self.directory}") from None
            lock.truncate(0)
            for folder in folders:
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir(mode=0o700)
            self.settings.save(layout.settings)
            lifetime = "detached" if detach else "attached"
            with (layout.logs / "supervisor.log").open("ab") as log:
                self._supervisor = subprocess.Popen(
                    [sys.executable, "-m", "tools.sandbox.supervisor", str(self.directory), lifetime],
                    cwd=Path(__file__).resolve().parents[2],
                    env={**os.environ, "GPUFLEET_CACHE": str(cache.root())},
                    stdin=subprocess.DEVNULL if detach else subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                    pass_fds=[lock.fileno()],
                    start_new_session=True,
                )
            lock.write(str(self._supervisor.pid))
        return self._supervisor

    def _connect(self) -> None:
        state = json.loads(self._layout.state.read_text())
        self.server = state["server"]
        self.token = state["admin_token"]
        self.api = Api(self.server, self.ca_file, state["tester_token"])
        self.kueue_metrics_url = f"https://127.0.0.1:{state['kueue_metrics_port']}/metrics"
        self._control_port = state["control_port"]


def _rolled_out(deployment: Object) -> bool:
    status = deployment["status"]
    return status.get("observedGeneration") == deployment["metadata"]["generation"] and "readyReplicas" in status
