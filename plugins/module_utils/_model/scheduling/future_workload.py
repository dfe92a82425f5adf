"""The Workload that Kueue would make for a job."""

from __future__ import annotations

from collections.abc import Iterator

from ..._kube.names import KUEUE_PREFIX, PRIORITY_LABEL, QUEUE_LABEL
from ..._kube.objects import Obj, Objects, Ref, dig, labels_of, new_object
from ..job_kinds import Counting, JobKind
from .workload import Workload


def future_workload(kind: JobKind, job: Obj, objects: Objects) -> Workload | None:
    """`job` is as the API server would store it. Return None for a kind whose pods cannot be told from it."""
    found = [(each.counting, *pair) for each in kind.pod_sets for pair in _templates(job, each.template)]
    if not found or kind.queueing is None:
        return None
    of_pods = dig(found[0][2], "metadata", "labels") if kind.queueing == "gate" else None
    labels, metadata = {**(of_pods or {}), **labels_of(job)}, job["metadata"]
    if kind.kind == "Deployment":
        # Kueue queues each of its pods alone.
        found = [("one", holder, template) for _, holder, template in found]
    priority_class = objects.get(Ref("WorkloadPriorityClass", "", labels.get(PRIORITY_LABEL, "")))
    pod_sets = [
        {"name": str(index), "count": _pods(counting, holder), "template": template, **_topology(template)}
        for index, (counting, holder, template) in enumerate(found)
    ]
    spec = {"queueName": labels.get(QUEUE_LABEL), "priority": dig(priority_class, "value"), "podSets": pod_sets}
    workload = new_object("Workload", "(not submitted)", metadata["namespace"], spec=spec)
    owner = {"apiVersion": kind.api_version, "kind": kind.kind, "name": metadata["name"]}
    # Ties in the line go by uid, and this one comes after any.
    workload["metadata"] |= {"creationTimestamp": metadata["creationTimestamp"], "uid": "~", "ownerReferences": [owner]}
    return Workload.from_object(workload)


def _templates(job: Obj, path: str) -> Iterator[tuple[Obj, Obj]]:
    """Yield each pod template at the path, after the object that says how many pods it has."""
    pairs = [(job, job)]
    for part in filter(None, path.split(".")):
        values = [(holder, each, each.get(part.rstrip("[]{}"))) for holder, each in pairs]
        if part.endswith(("[]", "{}")):
            items = (value.values() if isinstance(value, dict) else value or () for _, _, value in values)
            pairs = [(item, item) for listed in items for item in listed]
        else:
            is_in_item = "[]" in path or "{}" in path
            pairs = [(holder if is_in_item else parent, value) for holder, parent, value in values if value]
    yield from pairs


def _pods(counting: Counting, holder: Obj) -> int:
    def of_job(spec: Obj) -> int:
        parallelism = int(spec.get("parallelism", 1))
        return min(parallelism, int(spec.get("completions", parallelism)))

    replicas = int(holder.get("replicas", 1))
    return {
        "job": of_job(holder),
        "replicas": replicas,
        "replicated_job": replicas * of_job(dig(holder, "template", "spec") or {}),
        "ray_group": replicas * int(holder.get("numOfHosts", 1)),
        "workers": int(holder.get("size", 1)) - bool(holder.get("leaderTemplate")),
    }.get(counting, 1)


def _topology(template: Obj) -> Obj:
    annotations = dig(template, "metadata", "annotations") or {}
    asked = {how: annotations.get(f"{KUEUE_PREFIX}podset-{how}-topology") for how in ("required", "preferred")}
    return {"topologyRequest": {how: level for how, level in asked.items() if level}}
