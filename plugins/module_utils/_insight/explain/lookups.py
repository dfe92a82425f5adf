"""Asks whether the objects that pods need exist, in a bounded number of requests."""

from __future__ import annotations

from functools import cache

from ..._kube.client import ApiError, Client, ignoring_forbidden
from ..._kube.events import EVENT
from ..._kube.kinds import KNOWN_KINDS, PERSISTENT_VOLUME, KindInfo, by_name
from ..._kube.objects import Obj, Ref, dig

MOST_REQUESTS = 100
_CLAIM = KindInfo("PersistentVolumeClaim", "v1", "persistentvolumeclaims", True)
_KINDS = {**KNOWN_KINDS, **by_name(_CLAIM, PERSISTENT_VOLUME)}


class Lookups:
    def __init__(self, client: Client) -> None:
        self._client, self._left = client, MOST_REQUESTS
        self._forbidden: set[tuple[str, str]] = set()
        self.exists, self.warnings, self.names = cache(self._exists), cache(self._warnings), cache(self._names)
        self.volume, self.read = cache(self._volume), cache(self._read)

    def is_forbidden(self, ref: Ref) -> bool:
        return (ref.kind, ref.namespace) in self._forbidden

    def _exists(self, ref: Ref) -> bool | None:
        """Return None if that cannot be told."""
        if self.is_forbidden(ref) or not self._spend():
            return None
        try:
            return self._client.exists(_KINDS[ref.kind].path(ref.namespace, ref.name))
        except ApiError as error:
            if error.status == 403:
                self._forbidden.add((ref.kind, ref.namespace))
                return None
            # A pod may name what no object can be called, such as `a/b`.
            if error.status == 400:
                return False
            raise

    def _read(self, ref: Ref) -> Obj | None:
        """Return an object, or None if it is gone or this account may not read it."""
        with ignoring_forbidden():
            return self._client.get(_KINDS[ref.kind].path(ref.namespace, ref.name)) if self._spend() else None
        return None

    def _volume(self, claim: Ref) -> Obj | None:
        name = dig(self.read(claim), "spec", "volumeName")
        return self.read(Ref(PERSISTENT_VOLUME.key, "", name)) if name else None

    def _names(self, kind: str) -> list[str] | None:
        """Return the names of a cluster-scoped kind, or None if they may not be listed."""
        try:
            return sorted(obj["metadata"]["name"] for obj in self._client.list_objects(_KINDS[kind]))
        except ApiError as error:
            if error.status != 403:
                raise
            return None

    def _warnings(self, namespace: str, reason: str) -> list[Obj]:
        """Return one page of the namespace's events with this reason, or none if they may not be read."""
        if not self._spend():
            return []
        query = {"fieldSelector": f"reason={reason}", "limit": "500"}
        try:
            return list(self._client.request("GET", EVENT.path(namespace), query).get("items") or [])
        except ApiError as error:
            if error.status != 403:
                raise
            return []

    def _spend(self) -> bool:
        self._left -= 1
        return self._left >= 0
