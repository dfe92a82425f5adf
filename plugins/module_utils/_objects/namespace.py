"""What a LocalQueue needs of its namespace."""

from __future__ import annotations

import random
import time

from .._kube.client import ApiError, Client
from .._kube.kinds import KNOWN_KINDS
from .._kube.names import LIMITS_PREFIX, MANAGED_NAMESPACE_LABEL, QUEUES_ANNOTATION
from .._kube.objects import Obj, Ref, annotations_of, labels_of
from .._model.patches import MetadataPatch, owned_keys, owned_record
from .request import Request

_CONFLICT_ATTEMPTS = 30


def namespace_patch(request: Request, namespace: Obj) -> MetadataPatch:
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
        names = {name.strip() for name in present[QUEUES_ANNOTATION].split(",")} - {""}
        if (request.ref.name in names) != request.present:
            annotations[QUEUES_ANNOTATION] = ",".join(sorted(names ^ {request.ref.name}))
    # The policy knows limits only for site.yml's queues. Those of one that was taken over would go stale.
    if (limits := LIMITS_PREFIX + request.ref.name) in present:
        annotations[limits] = None
    return MetadataPatch(Ref.of(namespace), labels, annotations)


def patch_namespace(client: Client, request: Request) -> None:
    """Patch the namespace, retrying on a conflict.

    Two of the annotations are lists in one string, so the patch is valid only for the resourceVersion that was read.
    """
    path = KNOWN_KINDS["Namespace"].path(name=request.ref.namespace)
    for attempt in range(1, _CONFLICT_ATTEMPTS + 1):
        if not (namespace := client.get(path)):
            return
        patch = namespace_patch(request, namespace)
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
