"""The compact form of quotas (flavor, resource, quantity), read into Kueue's resource groups."""

from __future__ import annotations

from typing import Any

from .._inventory.fields import (
    AnyMapping,
    Field,
    Invalid,
    ListOf,
    Option,
    Record,
    as_mapping,
    as_structure,
    child,
    is_empty,
)
from .._inventory.kubernetes_fields import LABEL_KEY, OBJECT_NAME, Amount
from .._inventory.problems import Problems
from .._kube.objects import Obj
from .._kube.quantity import format_quantity

# Our name for each figure of a quota, and Kueue's.
QUOTA_FIELDS = {"nominal": "nominalQuota", "borrowing_limit": "borrowingLimit", "lending_limit": "lendingLimit"}

_LISTED_FLAVOR = Record(
    {
        "flavor": Option(OBJECT_NAME, "The flavor's name.", required=True),
        "resources": Option(AnyMapping(), "Its quotas.", required=True),
    },
    lambda path, flavor, resources: (flavor, resources, child(path, "resources")),
    with_path=True,
)


class Quotas(Field):
    def convert(self, value: Any, path: str, problems: Problems) -> list[Obj]:
        given = as_structure(value)
        if isinstance(given, list):
            entries = ListOf(_LISTED_FLAVOR).convert(given, path, problems)
        else:
            entries = [
                (OBJECT_NAME.read(key, child(path, key), problems), item, child(path, key))
                for key, item in as_mapping(given).items()
            ]
        flavors: dict[str, dict[str, Obj]] = {}
        for flavor, resources, here in entries:
            if flavor in flavors:
                problems.error(here, f"the flavor '{flavor}' is listed twice.")
            elif is_empty(resources):
                problems.error(here, "lists no resource.")
            elif (quotas := _FlavorQuotas().read(resources, here, problems)) and flavor:
                flavors[flavor] = quotas
        return [_group(names, flavors, path, problems) for names in _sharing_resources(flavors)]


class _FlavorQuotas(Field):
    def convert(self, value: Any, path: str, problems: Problems) -> dict[str, Obj]:
        if not isinstance(given := as_structure(value), dict):
            raise Invalid("must map resources to quantities, as in quotas: {h100: {nvidia.com/gpu: 8}}.")
        given = {key: item for key, item in given.items() if not is_empty(item)}
        if not given:
            raise Invalid("lists no resource.")
        quotas = {}
        for key, item in given.items():
            if resource := LABEL_KEY.read(key, child(path, key), problems):
                quotas[resource] = _quota(resource, item, child(path, key), problems)
        return quotas


def _quota(resource: str, value: Any, path: str, problems: Problems) -> Obj:
    figures = Record({key: Option(Amount(resource), key) for key in QUOTA_FIELDS})
    if isinstance(as_structure(value), dict):
        amounts = figures.read(value, path, problems) or {}
    else:
        amounts = {"nominal": Amount(resource).read(value, path, problems) or 0}
    return {QUOTA_FIELDS[key]: format_quantity(resource, amount) for key, amount in amounts.items()}


def _sharing_resources(flavors: dict[str, dict[str, Obj]]) -> list[list[str]]:
    """Group the flavors that share a resource, as Kueue allows a resource in only one resource group."""
    covered: list[set[str]] = []
    for quotas in flavors.values():
        touched = [resources for resources in covered if not resources.isdisjoint(quotas)]
        covered = [resources for resources in covered if resources not in touched] + [set(quotas).union(*touched)]
    groups = [[name for name, quotas in flavors.items() if not resources.isdisjoint(quotas)] for resources in covered]
    return sorted(groups, key=lambda names: list(flavors).index(names[0]))


def _group(names: list[str], flavors: dict[str, dict[str, Obj]], path: str, problems: Problems) -> Obj:
    covered = sorted({resource for name in names for resource in flavors[name]})
    listed = []
    for name in names:
        # A flavor without GPUs is ordinary, but nearly every job asks for cpu and memory.
        if lacking := [
            resource for resource in ("cpu", "memory") if resource in covered and resource not in flavors[name]
        ]:
            problems.warn(
                f"{child(path, name)} lists no {' or '.join(lacking)}, as others do, so it gets a quota of 0."
            )
        resources = [{"name": resource, "nominalQuota": "0", **flavors[name].get(resource, {})} for resource in covered]
        listed.append({"name": name, "resources": resources})
    return {"coveredResources": covered, "flavors": listed}
