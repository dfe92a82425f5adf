"""Kueue's API versions. Everything is planned as v1beta2, and converted at the edge."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from .kinds import CANONICAL_VERSION, KUEUE_GROUP, KUEUE_KINDS, KindInfo
from .names import FIELD_MANAGER, RESHAPING, RESTART_HOLD_ANNOTATION
from .objects import Obj, dig
from .quantity import amount

KUEUE_FINALIZER = f"{KUEUE_GROUP}/resource-in-use"

# (kind, version): {v1beta2 field: its name in that version}
_OLD_FIELDS = {("ClusterQueue", "v1beta1"): {"cohortName": "cohort"}, ("Cohort", "v1alpha1"): {"parentName": "parent"}}
_OLD_STOP_SEARCH = {"whenCanBorrow": "Borrow", "whenCanPreempt": "Preempt"}


@dataclass
class KueueApi:
    """The API version to use for each Kueue kind, with its schema."""

    kinds: dict[str, KindInfo] = field(default_factory=dict)
    schemas: dict[str, Obj] = field(default_factory=dict)

    @classmethod
    def from_crds(cls, crds: Iterable[Obj]) -> KueueApi:
        api = cls()
        for spec in (crd["spec"] for crd in crds if crd["spec"]["group"] == KUEUE_GROUP):
            served = [version for version in spec["versions"] if version.get("served")]
            if not served:
                continue
            # The storage version needs no conversion webhook, so it can be read while Kueue is down.
            version = next((version for version in served if version.get("storage")), served[-1])
            name, namespaced = spec["names"]["kind"], spec["scope"] == "Namespaced"
            known = KUEUE_KINDS.get(name) or KindInfo(name, "", spec["names"]["plural"], namespaced)
            api.kinds[name] = replace(known, api_version=f"{KUEUE_GROUP}/{version['name']}")
            api.schemas[name] = dig(version, "schema", "openAPIV3Schema") or {}
        return api

    def outgrows_local_queue_status(self, cluster_queue: Obj) -> bool:
        """Tell whether a ClusterQueue lists more flavors or resources than a LocalQueue's status can hold.

        Some releases allow that, and then leave the status empty.
        """
        usage = dig(self.schemas.get("LocalQueue"), "properties", "status", "properties", "flavorsReservation")
        most_flavors, most_resources = (
            dig(usage, "maxItems"),
            dig(usage, "items", "properties", "resources", "maxItems"),
        )
        sizes = [len(flavor["resources"]) for flavor in flavor_quotas(cluster_queue)]
        return bool(most_flavors and most_resources and sizes) and (
            len(sizes) > most_flavors or max(sizes) > most_resources
        )

    def served(self, obj: Obj) -> Obj:
        """Convert a planned object to the version that the cluster speaks."""
        if obj.get("apiVersion") != CANONICAL_VERSION or obj["kind"] not in self.kinds:
            return obj
        api_version = self.kinds[obj["kind"]].api_version
        if api_version == CANONICAL_VERSION:
            return obj
        converted = {**obj, "apiVersion": api_version}
        if "spec" in obj:
            renames = _OLD_FIELDS.get((obj["kind"], api_version.rpartition("/")[2]), {})
            spec = converted["spec"] = _renamed(obj["spec"], renames)
            if isinstance(fungibility := spec.get("flavorFungibility"), dict):
                spec["flavorFungibility"] = {
                    key: _OLD_STOP_SEARCH.get(key, value) if value == "MayStopSearch" else value
                    for key, value in fungibility.items()
                }
        return converted


def canonical(obj: Obj) -> Obj:
    """Convert a Kueue object of any version to its v1beta2 form. Other objects pass unchanged."""
    if not obj["apiVersion"].startswith(f"{KUEUE_GROUP}/"):
        return obj
    renames = {
        old: new for (kind, _), fields in _OLD_FIELDS.items() if kind == obj["kind"] for new, old in fields.items()
    }
    converted = {**obj, "apiVersion": CANONICAL_VERSION}
    if obj["kind"] in ("ClusterQueue", "LocalQueue") and obj.get("spec") is None:
        # A queue without a spec is valid, and anyone who may create a LocalQueue can create one.
        converted["spec"] = {}
    if isinstance(obj.get("spec"), dict):
        spec = converted["spec"] = _renamed(obj["spec"], renames)
        if obj["kind"] == "ClusterQueue":
            _modernise_queue(spec)
        if obj["kind"] == "AdmissionCheck":
            spec.pop("retryDelayMinutes", None)
    if renames and (managers := obj["metadata"].get("managedFields")):
        converted["metadata"] = {**obj["metadata"], "managedFields": [_renamed_owner(m, renames) for m in managers]}
    return converted


def _modernise_queue(spec: Obj) -> None:
    if isinstance(spec.get("admissionChecks"), list) and not spec.get("admissionChecksStrategy"):
        checks = [{"name": name} for name in spec.pop("admissionChecks")]
        if checks:
            spec["admissionChecksStrategy"] = {"admissionChecks": checks}
    if isinstance(fungibility := spec.get("flavorFungibility"), dict):
        spec["flavorFungibility"] = {
            key: "MayStopSearch" if value == _OLD_STOP_SEARCH.get(key) else value for key, value in fungibility.items()
        }


def _renamed(fields: Obj, renames: dict[str, str]) -> Obj:
    # Where both names are given, the old one stays, and validation reports it.
    return {key if renames.get(key) in fields else renames.get(key, key): value for key, value in fields.items()}


def _renamed_owner(manager: Obj, renames: dict[str, str]) -> Obj:
    owned = dig(manager, "fieldsV1", "f:spec")
    if not owned:
        return manager
    spec = _renamed(owned, {f"f:{old}": f"f:{new}" for old, new in renames.items()})
    return {**manager, "fieldsV1": {**manager["fieldsV1"], "f:spec": spec}}


def flavor_quotas(queue_or_cohort: Obj) -> Iterator[Obj]:
    for group in dig(queue_or_cohort, "spec", "resourceGroups") or []:
        yield from group.get("flavors") or []


def flavor_names(queue_or_cohort: Obj) -> set[str]:
    return {flavor["name"] for flavor in flavor_quotas(queue_or_cohort)}


def nominal_quotas(queue_or_cohort: Obj) -> Iterator[tuple[str, str, int]]:
    """Yield (flavor, resource, amount)."""
    for flavor in flavor_quotas(queue_or_cohort):
        for quota in flavor.get("resources") or []:
            yield flavor["name"], quota["name"], amount(quota["name"], quota.get("nominalQuota", 0))


def is_stopped(queue: dict[str, Any]) -> bool:
    return dig(queue, "spec", "stopPolicy") not in (None, "None")


def is_our_hold(queue: Obj) -> bool:
    """Tell whether a run has written the queue's stopPolicy."""
    ours = (each for each in queue["metadata"].get("managedFields") or [] if each.get("manager") == FIELD_MANAGER)
    return any(dig(each, "fieldsV1", "f:spec", "f:stopPolicy") is not None for each in ours)


def is_held_for_restart(queue: Obj) -> bool:
    """Tell whether a run has held the queue, and nobody has given it another stopPolicy since."""
    annotations = queue["metadata"].get("annotations") or {}
    return RESTART_HOLD_ANNOTATION in annotations and dig(queue, "spec", "stopPolicy") == "Hold"


def is_held_for_reshaping(queue: Obj) -> bool:
    return is_held_for_restart(queue) and queue["metadata"]["annotations"][RESTART_HOLD_ANNOTATION] == RESHAPING
