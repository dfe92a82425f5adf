"""Reads a cluster for a run: first what all stages share, and then each stage's own part."""

from __future__ import annotations

import threading
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from .._inventory.problems import Problems
from .._inventory.settings import Settings
from .._kube.client import ApiError, Client, all_at_once, concurrently
from .._kube.kinds import KNOWN_KINDS, KindInfo
from .._kube.names import SYSTEM_NAMESPACE
from .._kube.objects import Obj
from .._model.snapshot import Snapshot
from .installation import read_installation
from .read import OURS, read_device_classes, read_hardware, read_kueue_api, read_queueing_objects


class Listing(NamedTuple):
    kind: KindInfo
    namespace: str = ""
    selector: str = ""


# The policies' limits need the LimitRanges, and the guard `shrink` needs the record of pool sizes.
LIMITS_AND_POOL_RECORD = (Listing(KNOWN_KINDS["LimitRange"]), Listing(KNOWN_KINDS["ConfigMap"], SYSTEM_NAMESPACE, OURS))


def our_objects(kinds: Iterable[KindInfo]) -> list[Listing]:
    return [Listing(kind, selector=OURS) for kind in kinds]


@dataclass
class Reader:
    """What a stage's `read` is given. The snapshot has Kueue, its queueing objects and the namespaces, but no nodes."""

    client: Client
    settings: Settings
    snapshot: Snapshot
    problems: Problems
    # The names of the stages in this run.
    stages: Collection[str]
    # What all stages need in Kueue's Configuration.
    kueue_config: Obj = field(default_factory=dict)
    uninstalling: bool = False
    _listed: set[tuple[str, str]] = field(default_factory=set)
    _hardware_is_read: bool = False
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def read_hardware(self) -> None:
        """Add the nodes to the snapshot, or wait for the thread that does."""
        with self._lock:
            if not self._hardware_is_read:
                read_hardware(self.client, self.snapshot)
                self._hardware_is_read = True

    def list_all(self, listings: Iterable[Listing]) -> None:
        """Add objects to the snapshot. What the cluster does not serve, or an earlier stage has listed, is skipped."""

        def read(listing: Listing) -> None:
            try:
                self.snapshot.objects.add(self.client.list_objects(*listing))
            except ApiError as error:
                if error.status != 404:
                    raise
                self.snapshot.unserved.add(listing.kind.key)

        new = {(each.kind.path(each.namespace), each.selector): each for each in listings}
        concurrently(
            read, [each for key, each in new.items() if key not in self._listed and self.snapshot.serves(each.kind)]
        )
        self._listed.update(new)

    def read_shared(self) -> None:
        def controller() -> None:
            self.snapshot.kueue = read_installation(self.client)

        def queues() -> None:
            read_kueue_api(self.client, self.snapshot)
            read_queueing_objects(self.client, self.snapshot)

        namespaces = partial(self.list_all, [Listing(KNOWN_KINDS["Namespace"])])
        all_at_once(controller, queues, namespaces, partial(read_device_classes, self.client, self.snapshot))
