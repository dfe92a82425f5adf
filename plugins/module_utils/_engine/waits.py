"""What a run waits for. A check returns what is still missing, or None."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from .._inventory.problems import Failure, some
from .._kube.client import ApiError, Client, concurrently
from .._kube.kinds import KNOWN_KINDS, Kind
from .._kube.objects import Obj, Ref, is_terminating
from .._kube.readiness import not_active, not_established, not_ready, not_rolled_out
from .._stages.kai.work import require_idle_kai_queues, require_spared_nodes
from .vacating import not_drained, require_idle

_LONGEST_PAUSE = 1.5
_ADVICE = {
    "rollout": "Check the controller's pods and their log, where a bad configuration or image shows",
    "webhook": "Check that the API server can reach the controller's pods, and read their log",
    "active": "Check that Kueue's controller is running",
    "gone": "Kueue releases it once nothing uses it. Check that its controller is running",
    "drained": "Check that Kueue's controller is running, and that the jobs' pods can stop",
    "in_force": "Check that the API server runs the admission plugin ValidatingAdmissionPolicy",
    "kai_ready": "Check the pods in KAI's namespace, and the log of its operator, which alone shows some errors",
    "karpenter_ready": "Check that Karpenter runs, that the node class is Ready and that no other overlay conflicts",
}


def wait(client: Client, step: dict[str, Any], timeout: float) -> None:
    started, pause = time.monotonic(), 0.1
    while missing := CHECKS[step["wait"]](client, **step["arguments"]):
        left = timeout - (time.monotonic() - started)
        if left <= 0:
            advice = _ADVICE.get(step["wait"], "Check the API server")
            raise Failure(
                f"Gave up after {timeout:g} s of waiting for {step['what']}: {missing.rstrip('.')}. "
                f"{advice}, or raise gpufleet_wait_timeout. Then run again."
            )
        time.sleep(min(pause, left))
        pause = min(pause * 1.5, _LONGEST_PAUSE)


def _objects(
    why_not: Callable[[Obj | None], str | None], client: Client, kind: list[Any], names: list[list[str]]
) -> str | None:
    served = Kind(*kind)
    refs = [Ref(served.name, namespace, name) for namespace, name in names]
    # CRDs are too large to list for a look at a few.
    if len(refs) <= 3 or served.name == "CustomResourceDefinition":
        found = concurrently(lambda ref: client.get(served.path(ref.namespace, ref.name)), refs)
        reasons = {ref: why_not(obj) for ref, obj in zip(refs, found, strict=True)}
    else:
        listed = dict(client.list_as(served, lambda obj: (Ref.of(obj), why_not(obj))))
        reasons = {ref: listed.get(ref, why_not(None)) for ref in refs}
    return some((f"{ref} ({reason})" for ref, reason in reasons.items() if reason), 3) or None


def _existing(why_not: Callable[[Obj], str | None]) -> Callable[..., str | None]:
    return partial(_objects, lambda obj: why_not(obj) if obj else "it does not exist")


def _not_gone(obj: Obj | None) -> str | None:
    # One that is not terminating is already its successor, made by another run.
    return (
        f"held by {some(obj['metadata'].get('finalizers') or ['its deletion'])}"
        if obj and is_terminating(obj)
        else None
    )


def _webhook(client: Client, kind: list[Any]) -> str | None:
    """A dry run passes through the same webhooks as a real write."""
    served = Kind(*kind)
    probe = {"apiVersion": served.api_version, "kind": served.name, "metadata": {"generateName": "gpufleet-probe-"}}
    try:
        client.create(served.path(), probe, dry_run=True, retry=False)
    except ApiError as error:
        if error.status in (401, 403):
            raise
        return error.detail
    return None


def _in_force(client: Client, probe: Obj, answer: str) -> str | None:
    """The policy that was written last refuses the probe, in words that name its revision."""
    try:
        client.create(KNOWN_KINDS[probe["kind"]].path(), probe, dry_run=True, retry=False)
    except ApiError as error:
        if answer in error.detail:
            return None
        if error.status == 401 or (error.status == 403 and "cannot create" in error.detail):
            raise
        return error.detail
    return "the API server has not loaded them"


CHECKS: dict[str, Callable[..., str | None]] = {
    "established": _existing(not_established),
    "rollout": _existing(not_rolled_out),
    "active": _existing(not_active),
    "gone": partial(_objects, _not_gone),
    "webhook": _webhook,
    "in_force": _in_force,
    "idle": require_idle,
    "drained": not_drained,
    "kai_ready": _existing(not_ready),
    "kai_idle": require_idle_kai_queues,
    "karpenter_ready": _existing(not_ready),
    "spares_nodes": require_spared_nodes,
}
