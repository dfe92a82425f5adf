"""What a LocalQueue needs of its namespace."""

from __future__ import annotations

import random
import time

from .._kube.client import ApiError, Client
from .._kube.kinds import KNOWN_KINDS
from .._kube.kueue_api import flavor_names
from .._kube.names import LIMITS_PREFIX, MANAGED_NAMESPACE_LABEL, PINNING_ANNOTATION, QUEUES_ANNOTATION
from .._kube.objects import Obj, Objects, Ref, annotations_of, dig, labels_of
from .._model.patches import MetadataPatch, owned_keys, owned_record
from .._model.pinning import pinning_queues
from .request import Request
from .surroundings import Surroundings

_CONFLICT_ATTEMPTS = 30


def pins_pods(request: Request, cluster: Surroundings) -> bool:
    """Tell whether Kueue chooses the nodes of all jobs in a LocalQueue, for the policy that depends on that."""
    if not request.present:
        return False
    targets = [cluster.get(Ref("ClusterQueue", "", dig(request.obj, "spec", "clusterQueue") or "-"))]
    flavors = [cluster.get(Ref("ResourceFlavor", "", name)) for q in targets if q for name in flavor_names(q)]
    names = {dig(flavor, "spec", "topologyName") for flavor in flavors}
    topologies = [cluster.get(Ref("Topology", "", name)) for name in names if name]
    return bool(pinning_queues(Objects(filter(None, [request.obj, *targets, *flavors, *topologies]))))


def namespace_patch(request: Request, namespace: Obj, pins: bool) -> MetadataPatch:
    """Return the labels and annotations that the namespace lacks or must lose.

    The managed label is never removed, because another LocalQueue may be created at that moment.
    """
    present = annotations_of(namespace)
    labels: dict[str, str | None] = {}
    annotations: dict[str, str | None] = {}
    if request.present and request.label_namespace and labels_of(namespace).get(MANAGED_NAMESPACE_LABEL) != "true":
        labels[MANAGED_NAMESPACE_LABEL] = "true"
        annotations |= owned_record({*owned_keys(present, "labels"), MANAGED_NAMESPACE_LABEL})
    if QUEUES_ANNOTATION in present:
        for key, is_listed in ((QUEUES_ANNOTATION, request.present), (PINNING_ANNOTATION, pins)):
            names = {name.strip() for name in present.get(key, "").split(",")} - {""}
            if (request.ref.name in names) != is_listed:
                annotations[key] = ",".join(sorted(names ^ {request.ref.name}))
        if annotations.get(PINNING_ANNOTATION) == "":
            annotations[PINNING_ANNOTATION] = None
    # The policy knows limits only for site.yml's queues. Those of one that was taken over would go stale.
    if (limits := LIMITS_PREFIX + request.ref.name) in present:
        annotations[limits] = None
    return MetadataPatch(Ref.of(namespace), labels, annotations)


def patch_namespace(client: Client, request: Request, pins: bool) -> None:
    """Patch the namespace, retrying on a conflict.

    Some of the annotations are lists in one string, so the patch is valid only for the resourceVersion that was read.
    """
    path = KNOWN_KINDS["Namespace"].path(name=request.ref.namespace)
    for attempt in range(1, _CONFLICT_ATTEMPTS + 1):
        if not (namespace := client.get(path)):
            return
        patch = namespace_patch(request, namespace, pins)
        if not patch.labels and not patch.annotations:
            return
        edits = {"labels": patch.labels, "annotations": patch.annotations}
        try:
            client.patch(path, {"metadata": {"resourceVersion": namespace["metadata"]["resourceVersion"], **edits}})
        except ApiError as error:
            if error.status != 409 or attempt == _CONFLICT_ATTEMPTS:
                raise
            time.sleep(random.uniform(0, 0.02 * attempt))
        else:
            return
