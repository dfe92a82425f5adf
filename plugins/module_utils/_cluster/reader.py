"""Reads a cluster, with a number of requests that does not grow with the number of teams."""

from __future__ import annotations

import re
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

from .._kube.client import ApiError, Client, concurrently, ignoring_forbidden
from .._kube.device_taints import with_rule_taints
from .._kube.failure import Failure
from .._kube.kinds import CRD, KNOWN_KINDS, KUEUE_GROUP, KUEUE_KINDS, QUEUEING_KINDS, KindInfo
from .._kube.kueue_api import KueueApi, canonical
from .._kube.limits import MAX_NODES
from .._kube.names import LOCK_NAME, MANAGED_BY, MANAGED_BY_LABEL, POD_SET_LABEL, POOL_LABEL, SYSTEM_NAMESPACE
from .._kube.node import Node
from .._kube.objects import Obj, Ref, crd_ref, dig, kind_of, without_managed_fields
from .._kube.pod_spec import BoundPod, has_ended, pod_requests
from .._kube.version import Version
from .._model.job_kinds import JOB_KINDS, JobKind
from .._model.releases import OLDEST_KUBERNETES
from .cluster import Cluster
from .installation import read_installation

OURS = f"{MANAGED_BY_LABEL}={MANAGED_BY}"
DEVICE_CLASS = KindInfo("DeviceClass", "resource.k8s.io/v1", "deviceclasses")
# Beyond this many, one listing is cheaper than a request for each object.
_MOST_SINGLE_READS = 12


class Listing(NamedTuple):
    kind: KindInfo
    namespace: str = ""
    selector: str = ""


# The policies' limits need the LimitRanges, and the guard `shrink` needs the record of pool sizes.
LIMITS_AND_POOL_RECORD = (Listing(KNOWN_KINDS["LimitRange"]), Listing(KNOWN_KINDS["ConfigMap"], SYSTEM_NAMESPACE, OURS))


def our_objects(kinds: Iterable[KindInfo]) -> list[Listing]:
    return [Listing(kind, selector=OURS) for kind in kinds]


class Reader:
    """Each read replaces `cluster` with a fuller one. Several threads may read at once."""

    def __init__(self, client: Client) -> None:
        self.client, self.cluster = client, _served_apis(client)
        self._listed: set[tuple[str, str]] = set()
        self._lock = threading.RLock()

    def _set(self, **fields: Any) -> None:
        with self._lock:
            self.cluster = replace(self.cluster, **fields)

    def add(self, objects: Iterable[Obj]) -> None:
        with self._lock:
            self._set(objects=self.cluster.objects.changed(objects))

    def add_kinds(self, kinds: Iterable[KindInfo]) -> None:
        with self._lock:
            self._set(other_kinds={**self.cluster.other_kinds, **{kind.key: kind for kind in kinds}})

    def read_lock(self) -> None:
        with ignoring_forbidden():
            lock = self.client.get(KNOWN_KINDS["ConfigMap"].path(SYSTEM_NAMESPACE, LOCK_NAME))
            revision = dig(lock, "metadata", "resourceVersion") or ""
            self._set(lock_revision=revision, last_settings_id=dig(lock, "data", "settings"))

    def read_hardware(self) -> None:
        client, seen = self.client, count(1)

        def keep(obj: Obj) -> Node:
            if next(seen) > MAX_NODES:
                raise Failure(
                    f"The cluster has more than {MAX_NODES:,} nodes, which is beyond this collection's limit."
                )
            return Node.from_object(obj)

        self._set(nodes=sorted(client.list_as(KNOWN_KINDS["Node"], keep), key=lambda node: node.name))
        self._set(daemon_sets=client.list_as(KNOWN_KINDS["DaemonSet"], without_managed_fields))
        if versions := self.cluster.groups.get("resource.k8s.io"):
            slices = KindInfo("ResourceSlice", f"resource.k8s.io/{versions[0]}", "resourceslices", False)
            found = client.list_as(slices, without_managed_fields)
            rules = self._device_taint_rules(versions) if found else []
            self._set(resource_slices=[with_rule_taints(each, rules) for each in found] if rules else found)

    def _device_taint_rules(self, versions: list[str]) -> list[Obj]:
        """The kind is younger than its group, so only some of the group's versions have it."""
        for version in versions:
            kind = KindInfo("DeviceTaintRule", f"resource.k8s.io/{version}", "devicetaintrules")
            with ignoring_forbidden():
                if listing := self.client.get(kind.path()):
                    return list(listing["items"])
        return []

    def pods_on(self, nodes: Collection[str]) -> list[Obj]:
        """Return the pods that have not ended on these nodes, apart from those of DaemonSets."""

        def keep(pod: Obj) -> Obj | None:
            is_daemon = any(owner["kind"] == "DaemonSet" for owner in pod["metadata"].get("ownerReferences") or [])
            return pod if pod["spec"].get("nodeName") in nodes and not (is_daemon or has_ended(pod)) else None

        selectors = [f"spec.nodeName={name}" for name in nodes] if len(nodes) <= _MOST_SINGLE_READS else [""]
        found = concurrently(lambda fields: self.client.list_as(KNOWN_KINDS["Pod"], keep, fields=fields), selectors)
        return [pod for pods in found for pod in pods if pod]

    def read_draining_nodes(self, is_draining: Callable[[Node], bool]) -> None:
        held = {node.name: Counter[str]() for node in self.cluster.nodes if is_draining(node)}
        with ignoring_forbidden():
            for pod in self.pods_on(held):
                held[pod["spec"]["nodeName"]].update(pod_requests(pod["spec"]))
            self._set(held_on_cordoned=held)

    def read_outside_pods(self) -> None:
        def keep(pod: Obj) -> tuple[BoundPod, bool] | None:
            spec, requests = pod["spec"], pod_requests(pod["spec"])
            if has_ended(pod) or not spec.get("nodeName") or not any("/" in resource for resource in requests):
                return None
            selects_pool = POOL_LABEL in (spec.get("nodeSelector") or ())
            return BoundPod(pod["metadata"]["namespace"], spec["nodeName"], requests), selects_pool

        with ignoring_forbidden():
            # The second label is on the pods of DaemonSets, which are most of a cluster's.
            selector = f"!{POD_SET_LABEL},!pod-template-generation"
            found = list(filter(None, self.client.list_as(KNOWN_KINDS["Pod"], keep, selector=selector)))
            # An old Kueue did not label the pods that it admitted, but gave them their flavor's selector.
            queued = {Ref.of(queue).namespace for queue in self.cluster.objects.of("LocalQueue")}
            self._set(outside_pods=[pod for pod, selects in found if not (selects and pod.namespace in queued)])

    def read_device_classes(self) -> None:
        """Kueue reads claims only in the version v1, which Kubernetes serves from 1.34."""
        if self.cluster.serves(DEVICE_CLASS):
            self._set(device_classes=None)
            with ignoring_forbidden():
                self._set(device_classes=self.client.list_as(DEVICE_CLASS, without_managed_fields))

    def read_controller(self, stated: Version | None = None) -> None:
        """`stated` stands in for the release of an image that does not name it."""
        found = read_installation(self.client)
        self._set(installation=found and replace(found, version=found.version or stated))

    def read_kueue_api(self) -> None:
        self.list_all([Listing(KNOWN_KINDS[CRD], selector="app.kubernetes.io/name=kueue")])
        if KUEUE_GROUP in self.cluster.groups:
            # CRDs that were applied from Kueue's source tree carry no label.
            self.look_up(map(crd_ref, KUEUE_KINDS.values()))
        self._set(api=KueueApi.from_crds(self.cluster.objects.of(CRD)))

    def read_queues(self) -> None:
        """Read Kueue's CRDs, and then every queue, cohort, flavor and the like."""

        def read(kind: KindInfo) -> list[Obj]:
            try:
                return self.client.list_as(kind, canonical)
            except ApiError as error:
                # A CRD that an interrupted run has only just created serves nothing yet, and holds nothing.
                if error.status == 404 and not self.cluster.serves(kind):
                    return []
                raise

        self.read_kueue_api()
        kinds = [kind for name, kind in self.cluster.api.kinds.items() if name in QUEUEING_KINDS]
        self.add(obj for objects in concurrently(read, kinds) for obj in objects)

    def list_all(self, listings: Iterable[Listing]) -> None:
        """Add the objects of these listings. One that is not served, or has been made before, is skipped."""

        def read(listing: Listing) -> None:
            try:
                self.add(self.client.list_objects(*listing))
            except ApiError as error:
                # Several kinds share a group, and each has its own CRD.
                if error.status != 404:
                    raise
                with self._lock:
                    self._set(unserved=self.cluster.unserved | {listing.kind.key})
            else:
                with self._lock:
                    if not (listing.namespace or listing.selector):
                        self._set(listed_whole=self.cluster.listed_whole | {listing.kind.key})

        new = {(each.kind.path(each.namespace), each.selector): each for each in listings}
        concurrently(
            read, [each for key, each in new.items() if key not in self._listed and self.cluster.serves(each.kind)]
        )
        self._listed.update(new)

    def look_up(self, refs: Iterable[Ref]) -> None:
        """Find objects that the listings by label missed, because someone else made them."""
        cluster, client, kinds, missing = self.cluster, self.client, self.cluster.kinds, defaultdict(set)
        for ref in refs:
            is_listed = ref.kind in QUEUEING_KINDS or ref.kind in cluster.listed_whole
            if not is_listed and ref not in cluster.objects and cluster.serves(kinds[ref.kind]):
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
        self.add(obj for objects in concurrently(read, batches) for obj in objects)

    def learn_kinds(self, objects: Iterable[Obj]) -> None:
        """Ask the server about kinds that only a custom manifest has, such as cert-manager's."""
        known = self.cluster.kinds
        for api_version in sorted({obj["apiVersion"] for obj in objects if kind_of(obj) not in known}):
            served = dig(self.client.get("/api/v1" if api_version == "v1" else f"/apis/{api_version}"), "resources")
            kinds = (KindInfo(item["kind"], api_version, item["name"], item["namespaced"]) for item in served or [])
            self.add_kinds(kind for kind in kinds if "/" not in kind.plural and kind.key not in known)

    def served_job_kinds(self) -> list[JobKind]:
        """Return the kinds with a CRD that Kueue can queue. A cluster without any costs no request."""
        groups = self.cluster.groups
        kinds = [k for k in JOB_KINDS.values() if k.integrated_from and k.version in groups.get(k.group, ())]
        apis = sorted({each.api_version for each in kinds})
        found = dict(zip(apis, concurrently(lambda api: self.client.get(f"/apis/{api}"), apis), strict=True))
        return [
            each
            for each in kinds
            if any(item["name"] == each.plural for item in dig(found[each.api_version], "resources") or [])
        ]


def _served_apis(client: Client) -> Cluster:
    version = re.match(r"v(\d+)\.(\d+)", str((client.get("/version") or {}).get("gitVersion")))
    if not version:
        raise Failure(f"{client.host} is not a Kubernetes API server. Check the address.")
    kubernetes = (int(version[1]), int(version[2]))
    if kubernetes < OLDEST_KUBERNETES:
        oldest = ".".join(map(str, OLDEST_KUBERNETES))
        raise Failure(f"{client.host} runs Kubernetes {version[1]}.{version[2]}. Upgrade it to {oldest} or later.")
    groups = client.request("GET", "/apis")["groups"]
    return Cluster(kubernetes, {group["name"]: [item["version"] for item in group["versions"]] for group in groups})
