"""A manager's workers, each read with the credentials that the inventory has for it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from ..._cluster.reader import Reader
from ..._kube.client import Client
from ..._kube.connection import connect
from ..._kube.failure import Failure
from ..._kube.objects import Obj, Ref, condition
from ..._kube.packing import unpack
from ..._multikueue.kinds import CLUSTER_KIND
from ..._multikueue.workers import object_name
from .live import Live


@dataclass(frozen=True)
class Visit:
    """What was read on a worker, or why nothing was."""

    client: Client | None = None
    live: Live | None = None
    failure: str = ""


class Workers:
    def __init__(self, params: Mapping[str, Any], read: Callable[[Reader], Live]) -> None:
        self._connections: Obj = unpack(params["_workers"]) if params.get("_workers") else {}
        self._read, self.visit = read, cache(self._visit)
        # By the name that the manager has for each.
        self.hosts = {object_name(host): host for host in self._connections}

    def _visit(self, name: str) -> Visit:
        options = self._connections[self.hosts[name]]
        if "failure" in options:
            return Visit(failure=options["failure"])
        try:
            client = Client(connect(options))
            return Visit(client, self._read(Reader(client)))
        except Failure as failure:
            return Visit(failure=str(failure))


def read_connections(client: Client) -> dict[str, str]:
    """Return, for each worker of a manager, why it is not connected, or an empty text."""
    active = {Ref.of(each).name: condition(each, "Active") for each in client.list_objects(CLUSTER_KIND)}
    return {n: "" if c.get("status") == "True" else c.get("message") or "not tried yet" for n, c in active.items()}
