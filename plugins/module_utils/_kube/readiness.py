"""Why an object is not usable yet. Each function returns None once it is."""

from __future__ import annotations

from collections.abc import Callable

from .kinds import KindInfo, Readiness
from .kueue_api import is_stopped
from .objects import Obj, condition, dig

# Conditions that say why an object is not Ready.
_CAUSES = ("ValidationSucceeded", "NodeClassReady", "Deployed", "Available")


def not_established(crd: Obj) -> str | None:
    return None if condition(crd, "Established").get("status") == "True" else "not established"


def not_rolled_out(deployment: Obj) -> str | None:
    """Return why a Deployment is not rolled out. Every pod must be of the current template, not only Ready."""
    status, wanted = deployment.get("status") or {}, deployment["spec"].get("replicas", 1)
    updated, available = status.get("updatedReplicas", 0), status.get("availableReplicas", 0)
    if status.get("observedGeneration", 0) < deployment["metadata"].get("generation", 1):
        return "the change has not been picked up"
    if not wanted:
        return "scaled to 0 replicas"
    if updated < wanted:
        return f"{updated} of {wanted} pods are of the new version"
    if status.get("replicas", 0) > updated:
        return "a pod of the old version is still running, so the new one has not become ready"
    return f"{available} of {wanted} pods are available" if available < wanted else None


def not_active(queue: Obj) -> str | None:
    """Return why a queue is not Active. One with a stopPolicy counts as ready, as it was stopped on purpose."""
    if is_stopped(queue):
        return None
    active, generation = condition(queue, "Active"), queue["metadata"].get("generation", 1)
    if not active or active.get("observedGeneration", generation) < generation:
        return "Kueue has not looked at it yet"
    return None if active["status"] == "True" else str(active.get("message") or active.get("reason"))


def not_ready(obj: Obj) -> str | None:
    """Return why an object is not Ready or not Available. An operator may set Ready while it still rolls out."""
    ready, generation = condition(obj, "Ready"), dig(obj, "metadata", "generation") or 1
    if not ready or ready.get("observedGeneration", generation) < generation:
        return "its controller has not looked at it yet"
    for found in (ready, condition(obj, "Available")):
        if found and found["status"] != "True":
            failed = [c for c in obj["status"]["conditions"] if c["status"] == "False" and c["type"] in _CAUSES]
            return str((failed[0] if failed else found).get("message") or found.get("reason"))
    return None


_CHECKS: dict[Readiness, Callable[[Obj], str | None]] = {
    "established": not_established,
    "rolled_out": not_rolled_out,
    "active": not_active,
    "ready": not_ready,
}


def why_not_ready(kind: KindInfo, obj: Obj | None) -> str | None:
    if not obj:
        return "it does not exist"
    return _CHECKS[kind.readiness](obj) if kind.readiness else None
