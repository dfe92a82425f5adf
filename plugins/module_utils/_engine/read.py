"""Functions that fill a snapshot, with a number of requests that does not grow with the number of teams."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count

from .._kube.client import ApiError, Client, concurrently
from .._kube.failure import Failure
from .._kube.kinds import KNOWN_KINDS, KUEUE_GROUP, KUEUE_KINDS, QUEUEING_KINDS, KindInfo
from .._kube.kueue_api import KueueApi, canonical
from .._kube.limits import MAX_NODES
from .._kube.names import MANAGED_BY, MANAGED_BY_LABEL
from .._kube.node import Node
from .._kube.objects import Obj, Ref, crd_ref, dig, kind_of
from .._model.releases import OLDEST_KUBERNETES
from .._model.snapshot import Snapshot

OURS = f"{MANAGED_BY_LABEL}={MANAGED_BY}"

DEVICE_CLASS = KindInfo("DeviceClass", "resource.k8s.io/v1", "deviceclasses")

# Beyond this many, one listing is cheaper than a request for each object.
_MOST_SINGLE_READS = 12


def read_api(client: Client) -> Snapshot:
    """Start a snapshot with what the server is and serves."""
    version = re.match(r"v(\d+)\.(\d+)", str((client.get("/version") or {}).get("gitVersion")))
    if not version:
        raise Failure(f"{client.host} is not a Kubernetes API server. Check the address.")
    kubernetes = (int(version[1]), int(version[2]))
    if kubernetes < OLDEST_KUBERNETES:
        oldest = ".".join(map(str, OLDEST_KUBERNETES))
        raise Failure(f"{client.host} runs Kubernetes {version[1]}.{version[2]}. Upgrade it to {oldest} or later.")
    groups = client.request("GET", "/apis")["groups"]
    return Snapshot(kubernetes, {group["name"]: [item["version"] for item in group["versions"]] for group in groups})


def read_hardware(client: Client, snapshot: Snapshot) -> None:
    seen = count(1)

    def keep(obj: Obj) -> Node:
        if next(seen) > MAX_NODES:
            raise Failure(f"The cluster has more than {MAX_NODES:,} nodes, which is beyond this collection's limit.")
        return Node.from_object(obj)

    snapshot.nodes = sorted(client.list_as(KNOWN_KINDS["Node"], keep), key=lambda node: node.name)
    snapshot.daemon_sets = client.list_as(KNOWN_KINDS["DaemonSet"], _without_managed_fields)
    if versions := snapshot.groups.get("resource.k8s.io"):
        slices = KindInfo("ResourceSlice", f"resource.k8s.io/{versions[0]}", "resourceslices", False)
        snapshot.resource_slices = client.list_as(slices, _without_managed_fields)


def read_device_classes(client: Client, snapshot: Snapshot) -> None:
    """Kueue reads claims only in this version, which Kubernetes serves from 1.34."""
    if snapshot.serves(DEVICE_CLASS):
        snapshot.device_classes = None
        with ignoring_forbidden():
            snapshot.device_classes = client.list_as(DEVICE_CLASS, _without_managed_fields)


def read_kueue_api(client: Client, snapshot: Snapshot) -> None:
    crd = KNOWN_KINDS["CustomResourceDefinition"]
    snapshot.objects.add(client.list_objects(crd, selector="app.kubernetes.io/name=kueue"))
    if KUEUE_GROUP in snapshot.groups:
        # CRDs that were applied from Kueue's source tree carry no label.
        look_up(client, snapshot, map(crd_ref, KUEUE_KINDS.values()))
    snapshot.api = KueueApi.from_crds(snapshot.objects.of(crd.name))


def read_queueing_objects(client: Client, snapshot: Snapshot) -> None:
    def read(kind: KindInfo) -> list[Obj]:
        try:
            return client.list_as(kind, canonical)
        except ApiError as error:
            # A CRD that an interrupted run has only just created serves nothing yet, and holds nothing.
            if error.status == 404 and not snapshot.serves(kind):
                return []
            raise

    for objects in concurrently(read, [kind for name, kind in snapshot.api.kinds.items() if name in QUEUEING_KINDS]):
        snapshot.objects.add(objects)


def look_up(client: Client, snapshot: Snapshot, refs: Iterable[Ref]) -> None:
    """Find objects that the listings by label missed, because someone else made them."""
    kinds, missing = snapshot.kinds, defaultdict(set)
    for ref in refs:
        listed_whole = ref.kind in ("Namespace", "LimitRange", *QUEUEING_KINDS) or ref.kind in snapshot.listed_whole
        if not listed_whole and ref not in snapshot.objects and snapshot.serves(kinds[ref.kind]):
            missing[ref.kind].add(ref)

    def read(batch: set[Ref]) -> list[Obj]:
        first = min(batch)
        if len(batch) > 1:
            return [obj for obj in client.list_objects(kinds[first.kind]) if Ref.of(obj) in batch]
        found = client.get(kinds[first.kind].path(first.namespace, first.name))
        return [found] if found else []

    batches = [
        batch
        for wanted in missing.values()
        for batch in ([wanted] if len(wanted) > _MOST_SINGLE_READS else [{ref} for ref in wanted])
    ]
    for objects in concurrently(read, batches):
        snapshot.objects.add(objects)


def learn_kinds(client: Client, snapshot: Snapshot, objects: Iterable[Obj]) -> None:
    """Ask the server about kinds that only a custom manifest has, such as cert-manager's."""
    known = snapshot.kinds
    for api_version in sorted({obj["apiVersion"] for obj in objects if kind_of(obj) not in known}):
        served = client.get("/api/v1" if api_version == "v1" else f"/apis/{api_version}")
        for item in dig(served, "resources") or []:
            kind = KindInfo(item["kind"], api_version, item["name"], item["namespaced"])
            if "/" not in kind.plural and kind.key not in known:
                snapshot.other_kinds[kind.key] = kind


def _without_managed_fields(obj: Obj) -> Obj:
    obj["metadata"].pop("managedFields", None)
    return obj


@contextmanager
def ignoring_forbidden(optional: bool = True) -> Iterator[None]:
    """Ignore a missing right, if `optional`: whoever does not use a product needs no right to read its objects."""
    try:
        yield
    except ApiError as error:
        if error.status != 403 or not optional:
            raise


def list_kinds(client: Client, snapshot: Snapshot, kinds: Iterable[KindInfo], selector: str = "") -> None:
    def read(kind: KindInfo) -> None:
        try:
            snapshot.objects.add(client.list_objects(kind, selector=selector))
        except ApiError as error:
            # Several kinds share a group, and each has its own CRD.
            if error.status != 404:
                raise
        else:
            if not selector:
                snapshot.listed_whole.add(kind.key)

    concurrently(read, filter(snapshot.serves, kinds))
