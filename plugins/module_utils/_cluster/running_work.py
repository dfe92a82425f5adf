"""What runs on a cluster. Listing it is costly, so a plan does that only when it has found a change that needs it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from functools import cache, cached_property
from typing import NamedTuple, TypeVar

from .._inventory.problems import Problems
from .._kube.client import ApiError, Client
from .._kube.failure import Failure
from .._kube.kinds import KNOWN_KINDS, KindInfo
from .._kube.names import POD_SET_LABEL, QUEUE_LABEL
from .._kube.node import Node
from .._kube.objects import Obj, Ref, annotations_of, condition, dig, labels_of, without_managed_fields
from .._kube.pod_spec import has_ended, pod_requests
from .._kube.quantity import Amounts
from .._model.job_kinds import JOB_KINDS, JobKind, is_over
from .._model.scheduling.workload import Workload
from .reader import Reader

T = TypeVar("T")

# A cluster has few of these, and several guards look at them.
_KEPT_WHOLE = ("CronJob", "Deployment", "StatefulSet")
# Kueue puts one of these on each pod that it has placed.
_TOPOLOGY_ANNOTATIONS = tuple(
    f"kueue.x-k8s.io/podset-{how}-topology" for how in ("unconstrained", "required", "preferred", "slice-required")
)


class Running(NamedTuple):
    ref: Ref
    labelled: bool


def read_workloads(client: Client, kind: KindInfo) -> list[Workload]:
    """Return the Workloads that have not finished."""
    return [workload for workload in client.list_as(kind, Workload.from_object) if not workload.finished.holds]


class RunningWork:
    """Lists Workloads, and the kinds that keep pods running, at most once."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._whole = cache(lambda kind: reader.client.list_as(KNOWN_KINDS[kind], without_managed_fields))

    def nodes(self) -> list[Node]:
        return self.list_as(KNOWN_KINDS["Node"], Node.from_object)

    def pods_on(self, nodes: Collection[str]) -> list[Obj]:
        return self._reader.pods_on(nodes)

    def has_pods_short_of_room(self) -> bool:
        """Tell whether kube-scheduler finds no room for a pod that Kueue has admitted."""

        def is_short(pod: Obj) -> bool:
            return "Insufficient" in condition(pod, "PodScheduled").get("message", "")

        pods = KNOWN_KINDS["Pod"]
        return any(self._reader.client.list_as(pods, is_short, selector=POD_SET_LABEL, fields="spec.nodeName="))

    def unplaced_pods(self, all_queued_are_placed: bool) -> dict[str, Amounts]:
        """Return, by node, what the pods request that Kueue has not placed."""

        def keep(pod: Obj) -> tuple[str, Amounts] | None:
            is_placed = any(key.startswith(_TOPOLOGY_ANNOTATIONS) for key in annotations_of(pod))
            if is_placed or has_ended(pod) or not pod["spec"].get("nodeName"):
                return None
            return pod["spec"]["nodeName"], {**pod_requests(pod["spec"]), "pods": 1}

        requested: dict[str, Counter[str]] = defaultdict(Counter)
        selector = f"!{POD_SET_LABEL}" if all_queued_are_placed else ""
        for node, requests in filter(None, self._reader.client.list_as(KNOWN_KINDS["Pod"], keep, selector=selector)):
            requested[node].update(requests)
        return dict(requested)

    @cached_property
    def workloads(self) -> list[Workload]:
        if not (kind := self._reader.cluster.api.kinds.get("Workload")):
            raise Failure(
                "Cannot tell whether the queues hold work: the cluster lacks Kueue's Workload CRD. Install it."
            )
        return read_workloads(self._reader.client, kind)

    def objects(self, kind: str) -> list[Obj]:
        return self.list_as(KNOWN_KINDS[kind], lambda obj: obj)

    def list_as(self, kind: KindInfo, keep: Callable[[Obj], T]) -> list[T]:
        if kind.key in _KEPT_WHOLE:
            return list(map(keep, self._whole(kind.key)))
        return self._reader.client.list_as(kind, keep)

    def running(self, queued: Collection[str], problems: Problems, kind: JobKind) -> list[Running]:
        """List the running objects of a kind. Those that belong to a job of a `queued` framework are left out."""
        queued_owners = {each.kind for each in JOB_KINDS.values() if each.framework in queued}

        def keep(obj: Obj) -> Running | None:
            if kind.queueing == "gate":
                runs = bool(dig(obj, "status", "readyReplicas"))
            else:
                runs = not (kind.is_suspended(obj) or is_over(obj))
            is_child = any(owner["kind"] in queued_owners for owner in obj["metadata"].get("ownerReferences") or [])
            return Running(Ref.of(obj), bool(labels_of(obj).get(QUEUE_LABEL))) if runs and not is_child else None

        try:
            listed = self.list_as(KindInfo(kind.kind, kind.api_version, kind.plural, True), keep)
        except ApiError as error:
            # Several kinds share a group, and each has its own CRD.
            if error.status not in (403, 404):
                raise
            if error.status == 403:
                problems.warn(f"This account may not list {kind.plural}. Kueue may stop those outside a queue.")
            return []
        return list(filter(None, listed))
