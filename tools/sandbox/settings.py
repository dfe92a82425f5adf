"""What a sandbox runs, and where its files lie."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

KUBERNETES_VERSION = os.environ.get("GPUFLEET_SANDBOX_KUBERNETES") or "1.34.3"
OLDEST_KUBERNETES = "1.30.3"
DEFAULT_KUEUE = "v0.19.2"
OLDER_KUEUE = "v0.17.0"
KUEUE_VERSION = os.environ.get("GPUFLEET_SANDBOX_KUEUE") or DEFAULT_KUEUE

ADMIN = "gpufleet-admin"
TESTER = "tester"
SUPERVISOR = "sandbox-supervisor"

KUEUE_NAMESPACE = "kueue-system"
KUEUE_DEPLOYMENT = "kueue-controller-manager"

# None of these watches pods, so they cost the same however many there are.
LIGHT_CONTROLLERS = (
    "clusterrole-aggregation-controller",
    "namespace-controller",
    "root-ca-certificate-publisher-controller",
    "serviceaccount-controller",
)
CONTROLLERS = (
    *LIGHT_CONTROLLERS,
    "cronjob-controller",
    "daemonset-controller",
    "deployment-controller",
    "garbage-collector-controller",
    "job-controller",
    "node-lifecycle-controller",
    "replicaset-controller",
    "replicationcontroller-controller",
    "resourceclaim-controller",
    "resourcequota-controller",
    "serviceaccount-token-controller",
    "statefulset-controller",
    "taint-eviction-controller",
    "ttl-after-finished-controller",
)
# It only reports on policies, and takes seconds of CPU for each, so a sandbox runs it on request.
TYPE_CHECKER = "validatingadmissionpolicy-status-controller"


@dataclass(frozen=True)
class Settings:
    kubernetes: str
    kueue: bool
    kueue_version: str
    operators: list[str]
    visibility: bool
    scheduler: bool
    kubelet: bool
    controllers: list[str]
    karpenter: bool
    instance_types: list[dict[str, Any]]
    node_overlay: bool
    kai: bool
    lean: bool
    mutating_policies: bool
    newer_dra: bool
    leader_election: bool

    def save(self, path: Path) -> None:
        write_json(path, asdict(self))

    @classmethod
    def load(cls, path: Path) -> "Settings":
        return cls(**json.loads(path.read_text()))


class Layout:
    """The files of one sandbox. `run` and `logs` are emptied at each start."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.kubeconfig = root / "kubeconfig"
        self.summary = root / "sandbox.json"
        self.lock = root / "supervisor.lock"
        self.logs = root / "logs"
        self.audit_log = self.logs / "audit.jsonl"
        self.run = root / "run"
        self.settings = self.run / "settings.json"
        self.state = self.run / "state.json"
        self.ca_cert = self.run / "ca.crt"
        self.ca_key = self.run / "ca.key"
        self.server_cert = self.run / "server.crt"
        self.server_key = self.run / "server.key"
        self.tester_kubeconfig = self.run / "tester.kubeconfig"
        self.etcd_data = self.run / "etcd"


def write_private(path: Path, content: bytes) -> Path:
    """Write atomically, for the owner alone: readers run at the same time, and most files hold a credential."""
    partial = path.with_name(f".{path.name}.partial")
    partial.touch(mode=0o600)
    partial.write_bytes(content)
    return partial.replace(path)


def write_json(path: Path, value: Any) -> Path:
    return write_private(path, json.dumps(value, indent=2).encode() + b"\n")
