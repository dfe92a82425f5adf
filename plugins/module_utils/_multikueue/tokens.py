"""The step that gives a manager a token for a worker. The token exists only while this step runs."""

from __future__ import annotations

import base64
from dataclasses import dataclass
from datetime import UTC, datetime

from .._engine.execute import Execution, Step
from .._kube.client import Client
from .._kube.connection import connect
from .._kube.failure import Failure
from .._kube.kinds import KNOWN_KINDS
from .._kube.kubeconfig import new_kubeconfig
from .._kube.names import MANAGERS_ACCOUNT, SYSTEM_NAMESPACE
from .._kube.objects import Obj, compact_json, with_metadata

ISSUED_ANNOTATION, EXPIRES_ANNOTATION = "gpufleet/token-issued", "gpufleet/token-expires"
ACCOUNT_ANNOTATION = "gpufleet/token-account"


@dataclass(frozen=True)
class IssueToken(Step):
    host: str
    # The options by which Ansible reaches the worker, and the kubeconfig's entry by which the manager does.
    connection: Obj
    cluster: Obj
    seconds: int
    # Without its data.
    secret: Obj
    # Without a person to run again, one worker that is down must not keep the others' tokens from being renewed.
    is_scheduled: bool = False

    def run(self, execution: Execution) -> None:
        path = KNOWN_KINDS["ServiceAccount"].path(SYSTEM_NAMESPACE, MANAGERS_ACCOUNT)
        try:
            worker = Client(connect(self.connection))
            account = worker.request("GET", path)["metadata"]["uid"]
            granted = worker.create(f"{path}/token", {"spec": {"expirationSeconds": self.seconds}})["status"]
        except Failure as failure:
            message = f"No token for the worker {self.host}: {failure}"
            if not self.is_scheduled:
                raise Failure(message) from failure
            execution.problems.warn_of_undone(message)
            return
        now, expires = datetime.now(UTC).replace(microsecond=0), granted["expirationTimestamp"]
        if (datetime.fromisoformat(expires) - now).total_seconds() < self.seconds * 0.9:
            execution.problems.warn(f"{self.host} grants a token only until {expires}. Run site.yml well before then.")
        kubeconfig = new_kubeconfig("worker", self.cluster, {"token": granted["token"]})
        facts = {ISSUED_ANNOTATION: now.isoformat(), EXPIRES_ANNOTATION: expires, ACCOUNT_ANNOTATION: account}
        secret = with_metadata(self.secret, "annotations", facts)
        data = {"kubeconfig": base64.b64encode(compact_json(kubeconfig).encode()).decode()}
        metadata = secret["metadata"]
        execution.client.apply(
            KNOWN_KINDS["Secret"].path(metadata["namespace"], metadata["name"]), {**secret, "data": data}
        )
