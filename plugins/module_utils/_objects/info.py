"""Queues, flavors and cohorts as `queue_info` reports them, alike in every API version."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from .._inventory.fields import Boolean, ListOf
from .._inventory.kubernetes_fields import DNS_LABEL, OBJECT_NAME, Selector
from .._inventory.problems import Problems
from .._inventory.wording import suggest
from .._kube.client import Client, concurrently
from .._kube.failure import Failure
from .._kube.kueue_api import flavor_names, flavor_quotas
from .._kube.objects import Obj, Objects, Ref, condition, dig, is_ours, labels_of
from .._kube.quantity import amount, format_quantity
from .._kube.selectors import selector_matches
from .._model.quota_tree import QuotaTree
from .._model.references import check_names
from .quotas import QUOTA_FIELDS
from .surroundings import HOW_TO_INSTALL, NO_KUEUE, Surroundings

FILTERS = {
    "name": ListOf(OBJECT_NAME, words=True),
    "cohort": ListOf(OBJECT_NAME, words=True),
    "flavor": ListOf(OBJECT_NAME, words=True),
    "namespace": ListOf(DNS_LABEL, words=True),
    "label_selector": Selector(),
    "active": Boolean(),
}
_KINDS = ("ClusterQueue", "LocalQueue", "ResourceFlavor", "Cohort")


def queue_info(
    params: Mapping[str, Any], connect: Callable[[], Client], check_mode: bool, problems: Problems
) -> dict[str, Any]:
    read = {name: reader.read(params.get(name), name, problems) for name, reader in FILTERS.items()}
    problems.raise_errors()
    cluster = Surroundings(connect())
    served = cluster.kinds.get("ClusterQueue")
    if not served and not check_mode:
        raise Failure(f"{NO_KUEUE}. {HOW_TO_INSTALL}")
    if not served:
        problems.warn(f"{NO_KUEUE}, so there are no queues to report.")
    objects = Objects(obj for listed in concurrently(cluster.all, _KINDS) for obj in listed)
    known = objects.names("ClusterQueue")
    for name in sorted(set(read["name"] or []) - known):
        problems.warn(f"There is no ClusterQueue '{name}'. {suggest(name, known)}")
    filters = {name: value for name, value in read.items() if value is not None}
    return {"changed": False, "api_version": served.api_version if served else None, **report(objects, filters)}


def report(objects: Objects, filters: Mapping[str, Any]) -> dict[str, list[Obj]]:
    """Return the ClusterQueues that match the filters, with their LocalQueues, flavors and cohorts."""
    queues, local_queues, flavors, cohorts = (sorted(objects.of(kind), key=Ref.of) for kind in _KINDS)
    tree = QuotaTree.from_objects(objects)
    if "namespace" in filters:
        local_queues = [queue for queue in local_queues if queue["metadata"]["namespace"] in filters["namespace"]]
    leading_to: dict[str, list[Obj]] = defaultdict(list)
    for local_queue in map(_local_queue, local_queues):
        leading_to[local_queue["cluster_queue"]].append(local_queue)
    every_queue = [_cluster_queue(queue, leading_to[queue["metadata"]["name"]]) for queue in queues]
    chosen = [queue for queue in every_queue if _matches(queue, filters, tree)]

    cohort_names = {name for queue in chosen for name in tree.lineage(queue["cohort"])}
    if filters:
        names, used = {queue["name"] for queue in chosen}, {flavor for queue in chosen for flavor in queue["flavors"]}
        # With only the namespace filter, keep the LocalQueues whose ClusterQueue is missing too.
        if set(filters) != {"namespace"}:
            local_queues = [queue for queue in local_queues if dig(queue, "spec", "clusterQueue") in names]
        flavors = [flavor for flavor in flavors if flavor["metadata"]["name"] in used]
    else:
        cohort_names.update(name for cohort in cohorts for name in tree.lineage(cohort["metadata"]["name"]))
    return {
        "cluster_queues": chosen,
        "local_queues": [_local_queue(queue) for queue in local_queues],
        "flavors": [_flavor(flavor, queues) for flavor in flavors],
        "cohorts": [_cohort(name, objects, every_queue) for name in sorted(cohort_names)],
    }


def _matches(queue: Obj, filters: Mapping[str, Any], tree: QuotaTree) -> bool:
    has = {"name": [queue["name"]], "cohort": tree.lineage(queue["cohort"]), "flavor": queue["flavors"]}
    return (
        all(set(filters[name]) & set(values) for name, values in has.items() if name in filters)
        and ("namespace" not in filters or bool(queue["local_queues"]))
        and selector_matches(filters.get("label_selector", {}), queue["labels"])
        and filters.get("active", queue["active"]) == queue["active"]
    )


def _identity(obj: Obj) -> Obj:
    return {"name": obj["metadata"]["name"], "labels": labels_of(obj), "managed_by_site": is_ours(obj)}


def _queue(queue: Obj) -> Obj:
    active, status = condition(queue, "Active"), queue.get("status") or {}
    return {
        **_identity(queue),
        "active": active.get("status") == "True",
        "reason": active.get("reason", "Unknown"),
        "message": active.get("message", "Kueue has not looked at it yet"),
        "stop_policy": dig(queue, "spec", "stopPolicy") or "None",
        **{state: status.get(f"{state}Workloads", 0) for state in ("pending", "reserving", "admitted")},
    }


def _cluster_queue(queue: Obj, local_queues: list[Obj]) -> Obj:
    quotas = _quotas(queue)
    figures = {
        "used": _totals(queue, "flavorsUsage"),
        "reserved": _totals(queue, "flavorsReservation"),
        "borrowed": _totals(queue, "flavorsReservation", "borrowed"),
    }
    for flavor, resources in quotas.items():
        for resource, quota in resources.items():
            quota.update({name: dig(totals, flavor, resource) or "0" for name, totals in figures.items()})
    return {
        **_queue(queue),
        "cohort": dig(queue, "spec", "cohortName") or None,
        "namespace_selector": dig(queue, "spec", "namespaceSelector"),
        "queueing_strategy": dig(queue, "spec", "queueingStrategy"),
        "admission_checks": check_names(queue),
        "flavors": list(quotas),
        "quotas": quotas,
        "local_queues": local_queues,
    }


def _local_queue(queue: Obj) -> Obj:
    return {
        **_queue(queue),
        "namespace": queue["metadata"]["namespace"],
        "cluster_queue": dig(queue, "spec", "clusterQueue"),
        # v1beta1 spells it without the s.
        "usage": _totals(queue, "flavorsUsage") or _totals(queue, "flavorUsage"),
    }


def _flavor(flavor: Obj, queues: list[Obj]) -> Obj:
    spec, name = flavor.get("spec") or {}, flavor["metadata"]["name"]
    return {
        **_identity(flavor),
        "node_labels": spec.get("nodeLabels") or {},
        "node_taints": spec.get("nodeTaints") or [],
        "tolerations": spec.get("tolerations") or [],
        "topology": spec.get("topologyName"),
        "cluster_queues": [queue["metadata"]["name"] for queue in queues if name in flavor_names(queue)],
    }


def _cohort(name: str, objects: Objects, queues: list[Obj]) -> Obj:
    found = objects.get(Ref("Cohort", "", name))
    cohort = found or {"metadata": {"name": name}}
    return {
        **_identity(cohort),
        "implicit": found is None,
        "parent": dig(cohort, "spec", "parentName") or None,
        "quotas": _quotas(cohort),
        "cluster_queues": [queue["name"] for queue in queues if queue["cohort"] == name],
    }


def _quotas(queue_or_cohort: Obj) -> dict[str, dict[str, Obj]]:
    return {
        flavor["name"]: {
            quota["name"]: {ours: _formatted(quota["name"], quota.get(field)) for ours, field in QUOTA_FIELDS.items()}
            for quota in flavor.get("resources") or []
        }
        for flavor in flavor_quotas(queue_or_cohort)
    }


def _totals(queue: Obj, section: str, field: str = "total") -> dict[str, dict[str, str | None]]:
    return {
        flavor["name"]: {
            item["name"]: _formatted(item["name"], item.get(field, 0)) for item in flavor["resources"] or []
        }
        for flavor in dig(queue, "status", section) or []
    }


def _formatted(resource: str, value: object) -> str | None:
    return None if value is None else format_quantity(resource, amount(resource, value))
