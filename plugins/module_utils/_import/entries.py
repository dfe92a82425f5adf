"""Kueue's objects as entries of the inventory's variables."""

from __future__ import annotations

from collections import defaultdict

from .._inventory.checks import RESERVED_NAMESPACES
from .._inventory.wording import join_truncated
from .._kube.names import MANAGED_NAMESPACE_LABEL
from .._kube.objects import Obj, Objects, Ref, dig, is_terminating, labels_of
from .._kube.selectors import selector_matches
from .._model.namespaces import NAME_LABEL
from .findings import Findings

_WITH_SPEC = {"Topology": "topologies", "ResourceFlavor": "resource_flavors", "Cohort": "cohorts"}


def object_variables(objects: Objects, findings: Findings) -> Obj:
    variables = {name: [_entry(obj, "spec") for obj in objects.of(kind)] for kind, name in _WITH_SPEC.items()}
    local_queues = defaultdict(list)
    for obj in objects.of("LocalQueue"):
        if not (target := dig(obj, "spec", "clusterQueue")):
            findings.leave_out(Ref.of(obj), "it names no ClusterQueue.")
        elif Ref("ClusterQueue", "", target) in objects:
            local_queues[target].append(obj)
        else:
            findings.leave_out(Ref.of(obj), f"its ClusterQueue {target} is not among those imported.")
    variables["cluster_queues"] = [
        _queue(obj, local_queues[obj["metadata"]["name"]], findings) for obj in objects.of("ClusterQueue")
    ]
    variables["priority_classes"] = [
        {**_entry(obj), "value": obj["value"], **_entry(obj, "description")}
        for obj in objects.of("WorkloadPriorityClass")
    ]
    return {f"gpufleet_{name}": entries for name, entries in variables.items() if entries}


def _entry(obj: Obj, field: str = "") -> Obj:
    return {"name": obj["metadata"]["name"], **({field: obj[field]} if obj.get(field) else {})}


def _queue(obj: Obj, local_queues: list[Obj], findings: Findings) -> Obj:
    ref, spec = Ref.of(obj), obj["spec"]
    namespaces: list[str | Obj] = []
    listed = set()
    for local in local_queues:
        local_ref = Ref.of(local)
        if why := _obstacle(obj, local_ref, findings):
            findings.leave_out(local_ref, why)
            continue
        more: Obj = {} if local_ref.name == ref.name else {"local_queue": local_ref.name}
        if fields := {key: value for key, value in local["spec"].items() if key != "clusterQueue"}:
            more["spec"] = fields
        namespaces.append({"name": local_ref.namespace, **more} if more else local_ref.namespace)
        listed.add(local_ref.namespace)
    if "namespaceSelector" not in spec and listed:
        findings.mended.append(
            f"{ref}: had no namespaceSelector, with which Kueue admits nothing. site.yml makes one from its "
            f"namespaces: {join_truncated(sorted(listed))}."
        )
    elif "namespaceSelector" not in spec:
        findings.notes.append(f"{ref} has no namespaceSelector, so it admits nothing. List its namespaces to open it.")
    return {"name": ref.name, **({"namespaces": namespaces} if namespaces else {}), "spec": spec}


def _obstacle(queue: Obj, local: Ref, findings: Findings) -> str | None:
    """Return why site.yml would refuse a LocalQueue or change its ClusterQueue for it, or None."""
    selector, live = queue["spec"].get("namespaceSelector"), findings.live
    if local.namespace in RESERVED_NAMESPACES:
        return "site.yml puts no queue in a system namespace."
    if selector is None:
        if findings.is_live(Ref.of(queue)):
            return "its ClusterQueue has no namespaceSelector, and listing it would give that one."
        return None
    namespace = live.objects.get(Ref("Namespace", "", local.namespace)) if live else None
    if namespace and is_terminating(namespace):
        return "its namespace is being deleted."
    labels = {**(labels_of(namespace) if namespace else {}), NAME_LABEL: local.namespace}
    labels[MANAGED_NAMESPACE_LABEL] = "true"
    scope = dig(live.kueue.config, "managedJobsNamespaceSelector") if live and live.kueue else None
    if not selector_matches(scope or {}, labels):
        return "Kueue's managedJobsNamespaceSelector does not select its namespace."
    if selector_matches(selector, labels):
        return None
    keys = {*selector.get("matchLabels", {}), *(item["key"] for item in selector.get("matchExpressions", []))}
    if live or keys <= labels.keys():
        return "the namespaceSelector of its ClusterQueue does not select its namespace."
    findings.notes.append(
        f"The namespace {local.namespace} must exist, with the labels that {Ref.of(queue)} selects "
        f"({join_truncated(sorted(keys - labels.keys()))}). site.yml does not set them."
    )
    return None
