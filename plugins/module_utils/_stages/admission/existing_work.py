"""Lists the work in some namespaces that will make further pods."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from ..._cluster.running_work import RunningWork
from ..._engine.context import Context
from ..._kube.client import ApiError, concurrently
from ..._kube.kinds import KindInfo
from ..._kube.names import QUEUE_LABEL
from ..._kube.objects import Obj, Ref, dig, is_terminating, kind_of, labels_of
from ..._kube.pod_spec import pod_requests, pod_specs_in
from ..._model.discovery.resources import Accelerators
from ..._model.job_kinds import JOB_KINDS, JobKind, is_over

# With their groups, as other projects have a kind Job too.
_HAVE_PARTS = {(kind.group, name) for name, kind in JOB_KINDS.items() if name not in ("CronJob", "Notebook", "Pod")}
# Whatever makes these is listed itself, or is known by its pods.
_UNLISTED = ("ReplicaSet", "ReplicationController", "Notebook", "DaemonSet")


@dataclass(frozen=True)
class Work:
    ref: Ref
    specs: list[Obj]
    # How many pods of its first template run at once, for Kubernetes' own kinds.
    pods: int
    # Whether it, or the template of its pods or Jobs, has a queue label.
    names_queue: bool
    template_names_queue: bool
    is_scheduled_elsewhere: bool
    # Whether only its pods could be read, as its kind is unknown.
    is_known_by_pods: bool = False


def wants_accelerators(spec: Obj, accelerators: Accelerators) -> bool:
    return bool(spec.get("resourceClaims") or accelerators.among(pod_requests(spec)))


def existing_work(
    context: Context, running: RunningWork, namespaces: Collection[str], other_schedulers: Collection[str]
) -> list[Work]:
    def keep(obj: Obj) -> Work | None:
        ref, spec = Ref.of(obj), obj.get("spec") or {}
        if ref.namespace not in namespaces or is_over(obj) or is_terminating(obj):
            return None
        owner = next((each for each in obj["metadata"].get("ownerReferences") or () if each.get("controller")), None)
        is_part = bool(owner and (owner["apiVersion"].rpartition("/")[0], owner["kind"]) in _HAVE_PARTS)
        if is_part or (ref.kind == "Pod" and not owner):
            return None
        specs, template = list(pod_specs_in(spec)), spec.get("jobTemplate") or spec.get("template")
        if ref.kind == "Pod" and owner:
            # A running pod has the name of its node, whoever chose that.
            ref, specs, template = Ref(kind_of(owner), ref.namespace, owner["name"]), [{**spec, "nodeName": ""}], obj
        return Work(
            ref,
            specs,
            spec.get("replicas", dig(template, "spec", "parallelism") or 1),
            bool(labels_of(obj).get(QUEUE_LABEL)),
            bool(dig(template, "metadata", "labels", QUEUE_LABEL)),
            any(each.get("schedulerName") in other_schedulers for each in specs),
            template is obj,
        )

    def read(kind: JobKind) -> list[Work | None]:
        try:
            return running.list_as(KindInfo(kind.kind, kind.api_version, kind.plural, True), keep)
        except ApiError as error:
            # Several kinds share a group, and each has its own CRD.
            if error.status not in (403, 404):
                raise
            if error.status == 403:
                context.problems.warn(f"This account may not list {kind.plural}. The policies may refuse their pods.")
            return []

    kinds = [
        kind
        for kind in JOB_KINDS.values()
        if kind.kind not in _UNLISTED and (not kind.group or kind.version in context.cluster.groups.get(kind.group, ()))
    ]
    found = (work for listed in concurrently(read, kinds) for work in listed)
    return list(filter(None, (*found, *map(keep, context.cluster.daemon_sets))))
