"""Waits until objects are usable or gone, and until a webhook answers."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from .._inventory.wording import join_truncated
from .._kube.client import ApiError, Client, concurrently
from .._kube.kinds import CRD, KindInfo
from .._kube.objects import Obj, Ref, is_terminating, new_object
from .._kube.readiness import why_not_ready
from .execute import Wait

_ADVICE = {
    "rolled_out": "Check the controller's pods and their log, where a bad configuration or image shows",
    "active": "Check that Kueue's controller is running",
}
# Up to this many objects are read one by one.
_MOST_SINGLE_READS = 3


@dataclass(frozen=True)
class _WaitForObjects(Wait):
    kind: KindInfo
    # Each as [namespace, name].
    names: list[list[str]]

    def why_not(self, obj: Obj | None) -> str | None:
        raise NotImplementedError

    @property
    def _reads_one_by_one(self) -> bool:
        # Listing all CRDs is slow.
        return len(self.names) <= _MOST_SINGLE_READS or self.kind.name == CRD

    def may_be_over(self, client: Client) -> bool:
        # Controllers work in the order of the writes, and repeated lists would take the API server's time from them.
        return self._reads_one_by_one or not self.why_not(client.get(self.kind.path(*self.names[-1])))

    def missing(self, client: Client) -> str | None:
        refs = [Ref(self.kind.key, namespace, name) for namespace, name in self.names]
        if self._reads_one_by_one:
            found = concurrently(lambda ref: client.get(self.kind.path(ref.namespace, ref.name)), refs)
            reasons = {ref: self.why_not(obj) for ref, obj in zip(refs, found, strict=True)}
        else:
            listed = dict(client.list_as(self.kind, lambda obj: (Ref.of(obj), self.why_not(obj))))
            reasons = {ref: listed.get(ref, self.why_not(None)) for ref in refs}
        return join_truncated((f"{ref} ({reason})" for ref, reason in reasons.items() if reason), 3) or None


@dataclass(frozen=True)
class WaitUntilReady(_WaitForObjects):
    # For kinds whose controller the engine does not know.
    own_advice: str = ""

    def why_not(self, obj: Obj | None) -> str | None:
        return why_not_ready(self.kind, obj)

    def advice(self) -> str:
        return self.own_advice or _ADVICE.get(self.kind.readiness or "") or super().advice()


@dataclass(frozen=True)
class WaitUntilGone(_WaitForObjects):
    def why_not(self, obj: Obj | None) -> str | None:
        # An object that is not terminating is a new one of the same name, made by another run.
        if not obj or not is_terminating(obj):
            return None
        return f"held by {join_truncated(obj['metadata'].get('finalizers') or ['its deletion'])}"

    def advice(self) -> str:
        return "Kueue releases it once nothing uses it. Check that its controller is running"


@dataclass(frozen=True)
class WaitForWebhook(Wait):
    """Creates an object as a dry run, which passes through the same webhooks as a real write."""

    kind: KindInfo

    def missing(self, client: Client) -> str | None:
        probe = {**new_object(self.kind, ""), "metadata": {"generateName": "gpufleet-probe-"}}
        try:
            client.create(self.kind.path(), probe, dry_run=True, retry=False)
        except ApiError as error:
            if error.status in (401, 403):
                raise
            return error.detail
        return None

    def advice(self) -> str:
        return "Check that the API server can reach the controller's pods, and read their log"


def names_of(refs: Iterable[Ref]) -> list[list[str]]:
    return sorted([ref.namespace, ref.name] for ref in refs)
