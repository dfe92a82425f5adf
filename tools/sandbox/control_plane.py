"""etcd, kube-apiserver, kube-controller-manager and kube-scheduler."""

import secrets
from collections.abc import Callable
from pathlib import Path

import urllib3

from . import audit, authorizer, ports, programs, tunnel
from .api import Api, ApiError
from .credentials import Authority, write_kubeconfig, write_signing_key
from .errors import SandboxError
from .processes import Processes
from .settings import ADMIN, SUPERVISOR, TESTER, Layout, Settings, write_json, write_private
from .waiting import wait_for

_CONTROLLER_MANAGER = "system:kube-controller-manager"
_SCHEDULER = "system:kube-scheduler"
# This etcd is too old for watch lists. With them on, the server ends at once the watches that MultiKueue starts.
_GATES = "WatchList=false"
# What Kubernetes 1.36 has by default, and 1.34 behind these gates.
_DRA_GATES = "DRAExtendedResource=true,DRADeviceTaints=true"
_GROUPS = {
    ADMIN: "system:masters",
    TESTER: "system:masters",
    SUPERVISOR: "system:masters",
    # Under their real names, these two get the roles that they have on any cluster.
    _CONTROLLER_MANAGER: "system:authenticated",
    _SCHEDULER: "system:authenticated",
}
_YEAR = 365 * 24 * 3600


class ControlPlane:
    def __init__(self, layout: Layout, settings: Settings, processes: Processes) -> None:
        self._layout = layout
        self._settings = settings
        self._processes = processes
        self.port = ports.reserve()
        self.server = f"https://127.0.0.1:{self.port}"
        self.tokens = {user: secrets.token_hex(16) for user in _GROUPS}
        self._signing_key = write_signing_key(layout.run / "service-accounts.key")
        authority = Authority.create("sandbox", layout.ca_cert, layout.ca_key)
        authority.issue_to("sandbox-server", layout.server_cert, layout.server_key)
        self.api = Api(self.server, layout.ca_cert, self.tokens[SUPERVISOR])
        self._kubeconfig(ADMIN, layout.kubeconfig)
        self._kubeconfig(TESTER, layout.tester_kubeconfig)

    def start(self, authorizer_url: str) -> None:
        """Return once the API server is ready and the other programs are launched."""
        self._start_apiserver(self._start_etcd(), authorizer_url)
        self.wait("the API server", lambda: self.api.get("/readyz") and self.api.get("/api/v1/namespaces/default"))
        if self._settings.controllers:
            self._start_controller_manager()
        if self._settings.scheduler:
            self._start_scheduler()

    def wait_for_controllers(self) -> None:
        # No pod can be created before this account exists.
        if "serviceaccount-controller" in self._settings.controllers:
            self.wait("the controllers", lambda: self.api.get("/api/v1/namespaces/default/serviceaccounts/default"))

    def wait(self, what: str, ready: Callable[[], object]) -> None:
        def attempt() -> object:
            if self._processes.stopping.is_set():
                raise SandboxError(self._processes.failure or f"Stopped while waiting for {what}")
            try:
                return ready()
            except (ApiError, urllib3.exceptions.HTTPError):
                return None

        wait_for(what, attempt, timeout=180)

    def service_account_token(self, namespace: str, name: str) -> str:
        request = {"spec": {"expirationSeconds": _YEAR}}
        answer = self.api.create(f"/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token", request)
        return answer["status"]["token"]

    def service_account_kubeconfig(self, namespace: str, name: str, path: Path) -> Path:
        token = self.service_account_token(namespace, name)
        return write_kubeconfig(path, self.server, self._layout.ca_cert, name, {"token": token})

    def _kubeconfig(self, user: str, path: Path) -> Path:
        return write_kubeconfig(path, self.server, self._layout.ca_cert, user, {"token": self.tokens[user]})

    def _launch(self, name: str, flags: dict[str, object]) -> None:
        program = programs.binary(name, self._settings.kubernetes)
        self._processes.start(name, [program, *(f"--{flag}={value}" for flag, value in flags.items())])

    def _start_etcd(self) -> str:
        clients, peers = (f"http://127.0.0.1:{ports.reserve()}" for _ in range(2))
        self._launch(
            "etcd",
            {
                "data-dir": self._layout.etcd_data,
                "listen-client-urls": clients,
                "advertise-client-urls": clients,
                "listen-peer-urls": peers,
                "initial-advertise-peer-urls": peers,
                "initial-cluster": f"default={peers}",
                "unsafe-no-fsync": "true",
                "quota-backend-bytes": 8 * 2**30,
                # etcd keeps every entry since the last snapshot in memory.
                "snapshot-count": 10000,
                # A lone member still waits out an election before it serves.
                "heartbeat-interval": 50,
                "election-timeout": 250,
                "logger": "zap",
                "log-level": "error",
            },
        )
        return clients

    def _start_apiserver(self, etcd: str, authorizer_url: str) -> None:
        run = self._layout.run
        proxy = Authority.create("front-proxy", run / "proxy-ca.crt", run / "proxy-ca.key")
        proxy.issue_to("front-proxy-client", run / "proxy.crt", run / "proxy.key")
        tokens = "".join(f"{token},{user},{user},{_GROUPS[user]}\n" for user, token in self.tokens.items())
        webhook = write_kubeconfig(run / "authorizer.kubeconfig", authorizer_url, None, "apiserver", {})
        # New nodes are Ready at once. Without its controller, nothing would create the default accounts.
        disabled = ["TaintNodesByCondition"]
        if "serviceaccount-controller" not in self._settings.controllers:
            disabled.append("ServiceAccount")
        gates, apis = [_GATES], []
        if self._settings.mutating_policies:
            gates.append("MutatingAdmissionPolicy=true")
            apis.append("admissionregistration.k8s.io/v1beta1=true")
        if self._settings.newer_dra:
            gates.append(_DRA_GATES)
            apis.append("resource.k8s.io/v1alpha3=true")
        self._layout.audit_log.touch()
        self._launch(
            "kube-apiserver",
            {
                "etcd-servers": etcd,
                "bind-address": "127.0.0.1",
                "advertise-address": "127.0.0.1",
                "secure-port": self.port,
                "tls-cert-file": self._layout.server_cert,
                "tls-private-key-file": self._layout.server_key,
                "client-ca-file": self._layout.ca_cert,
                "token-auth-file": write_private(run / "tokens.csv", tokens.encode()),
                "authorization-config": write_json(run / "authorization.json", authorizer.configuration(webhook)),
                "service-account-issuer": "https://kubernetes.default.svc",
                "service-account-key-file": self._signing_key,
                "service-account-signing-key-file": self._signing_key,
                "service-cluster-ip-range": "127.96.0.0/16",
                "endpoint-reconciler-type": "none",
                "egress-selector-config-file": write_json(run / "egress.json", tunnel.EGRESS_CONFIGURATION),
                "disable-admission-plugins": ",".join(disabled),
                "enable-admission-plugins": "NodeRestriction",
                "allow-privileged": "true",
                "requestheader-client-ca-file": run / "proxy-ca.crt",
                "requestheader-allowed-names": "front-proxy-client",
                "requestheader-username-headers": "X-Remote-User",
                "requestheader-group-headers": "X-Remote-Group",
                "requestheader-extra-headers-prefix": "X-Remote-Extra-",
                "proxy-client-cert-file": run / "proxy.crt",
                "proxy-client-key-file": run / "proxy.key",
                "audit-policy-file": write_json(run / "audit-policy.json", audit.POLICY),
                "audit-log-path": self._layout.audit_log,
                "audit-log-mode": "blocking",
                # Marks are offsets, so the log must never rotate.
                "audit-log-maxsize": 1_000_000,
                "profiling": "false",
                "enable-priority-and-fairness": str(not self._settings.lean).lower(),
                "feature-gates": ",".join(gates),
                **({"runtime-config": ",".join(apis)} if apis else {}),
            },
        )

    def _start_controller_manager(self) -> None:
        self._launch(
            "kube-controller-manager",
            {
                "kubeconfig": self._kubeconfig(_CONTROLLER_MANAGER, self._layout.run / "controllers.kubeconfig"),
                "controllers": ",".join(self._settings.controllers),
                "use-service-account-credentials": "true",
                "service-account-private-key-file": self._signing_key,
                "root-ca-file": self._layout.ca_cert,
                "leader-elect": "false",
                "secure-port": 0,
                # No kubelet sends heartbeats, so a node is Ready for as long as its status says so.
                "node-monitor-grace-period": "10000h",
                "node-startup-grace-period": "10000h",
                "node-eviction-rate": 100,
                "kube-api-qps": 1000,
                "kube-api-burst": 2000,
            },
        )

    def _start_scheduler(self) -> None:
        kubeconfig = self._kubeconfig(_SCHEDULER, self._layout.run / "scheduler.kubeconfig")
        configuration = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(kubeconfig), "qps": 1000, "burst": 2000},
            "leaderElection": {"leaderElect": False},
        }
        path = write_json(self._layout.run / "scheduler.json", configuration)
        gates = {"feature-gates": _DRA_GATES} if self._settings.newer_dra else {}
        self._launch("kube-scheduler", {"config": path, "secure-port": 0, **gates})
