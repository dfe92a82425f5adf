"""The API server's audit log: the honest count of a run's reads and writes."""

import json
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from .api import Object
from .operator_programs import OPERATORS
from .settings import ADMIN, KUEUE_DEPLOYMENT, KUEUE_NAMESPACE, SUPERVISOR, TESTER
from .waiting import wait_for

_OF_OPERATORS = [each.namespace for each in OPERATORS.values() if each.namespace != "default"]
POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "rules": [
        {
            "level": "None",
            "users": [
                TESTER,
                SUPERVISOR,
                "system:apiserver",
                "system:kube-controller-manager",
                "system:kube-scheduler",
                f"system:serviceaccount:{KUEUE_NAMESPACE}:{KUEUE_DEPLOYMENT}",
            ],
        },
        {
            "level": "None",
            "userGroups": [f"system:serviceaccounts:{name}" for name in ("kube-system", *_OF_OPERATORS)],
        },
        {"level": "Metadata"},
    ],
}
_WRITES = {"create", "update", "patch", "delete", "deletecollection"}


@dataclass(frozen=True)
class AuditEvent:
    user: str
    verb: str
    resource: str  # Empty for paths such as /version and /apis.
    subresource: str
    namespace: str
    name: str
    dry_run: bool
    code: int
    uri: str

    @property
    def is_write(self) -> bool:
        """Dry runs, refused writes and access reviews count too."""
        return self.verb in _WRITES


class Audit:
    def __init__(self, path: Path) -> None:
        self._path = path

    def mark(self) -> int:
        return self._path.stat().st_size

    def since(self, mark: int, user: str | None = ADMIN) -> list[AuditEvent]:
        """Return the requests that arrived after the mark, in order. `user=None` gives everyone's."""
        # Arrival is logged before a request is served, but its outcome may be logged after the client has it.
        arrived = [key for key, entry in self._read(mark).items() if user in (None, entry["user"].get("username"))]

        def answered() -> dict[str, Object] | None:
            entries = self._read(mark)
            return entries if all(entries[key]["stage"] != "RequestReceived" for key in arrived) else None

        if not arrived:
            return []
        entries = wait_for("the API server to answer the requests in its audit log", answered, timeout=90)
        return [_event(entries[key]) for key in arrived]

    def writes_since(self, mark: int, user: str | None = ADMIN) -> list[AuditEvent]:
        """Leaves out the lock that a run keeps while it writes, unless that is all that was written."""
        writes = [event for event in self.since(mark, user) if event.is_write]
        return [event for event in writes if event.name != "gpufleet-lock"] or writes

    def _read(self, mark: int) -> dict[str, Object]:
        """Return the latest stage of each request."""
        entries: dict[str, Object] = {}
        with self._path.open("rb") as log:
            log.seek(mark)
            for line in log:
                if line.startswith(b'{"kind":"Event"') and line.endswith(b"\n"):
                    entry = json.loads(line)
                    if entry["stage"] == "RequestReceived" or entry["auditID"] in entries:
                        entries[entry["auditID"]] = entry
        return entries


def _event(entry: Object) -> AuditEvent:
    target = entry.get("objectRef", {})
    return AuditEvent(
        user=entry["user"].get("username", ""),
        verb=entry["verb"],
        resource=target.get("resource", ""),
        subresource=target.get("subresource", ""),
        namespace=target.get("namespace", ""),
        name=target.get("name", ""),
        dry_run="dryRun" in parse_qs(urlsplit(entry["requestURI"]).query),
        code=entry.get("responseStatus", {}).get("code", 0),
        uri=entry["requestURI"],
    )
