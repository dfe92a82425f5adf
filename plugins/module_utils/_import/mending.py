"""Repairs of quotas that Kueue would refuse. Each is made only where one meaning is possible."""

from __future__ import annotations

from collections.abc import Iterator

from .._inventory.wording import join_truncated
from .._kube.kueue_api import flavor_quotas
from .._kube.objects import Obj
from .._kube.quantity import parse


def mend_quotas(obj: Obj) -> Iterator[str]:
    """Change a well-formed ClusterQueue or Cohort in place, and yield what was done."""
    spec = obj["spec"]
    parent = "cohortName" if obj["kind"] == "ClusterQueue" else "parentName"
    groups = []
    for overlapping in _overlapping(spec.get("resourceGroups") or []):
        merged = _merged(overlapping, bool(spec.get(parent)))
        groups += [merged] if merged else overlapping
        if merged:
            yield from _differences(overlapping, merged)
    if groups:
        spec["resourceGroups"] = groups
    for flavor in flavor_quotas(obj):
        for quota in flavor["resources"]:
            where = f"{quota['name']} in {flavor['name']}"
            for limit in ("borrowingLimit", "lendingLimit"):
                if limit in quota and not spec.get(parent):
                    del quota[limit]
                    yield f"dropped the {limit} of {where}: without {parent} there is nobody to share with."
            if parent == "cohortName" and parse(quota.get("lendingLimit", 0)) > parse(quota["nominalQuota"]):
                quota["lendingLimit"] = quota["nominalQuota"]
                yield f"lowered the lendingLimit of {where} to its quota, which is all that it can lend."


def _overlapping(groups: list[Obj]) -> list[list[Obj]]:
    """Gather the groups that share a resource or a flavor, also through others."""
    names = [{*group["coveredResources"], *((flavor["name"],) for flavor in group["flavors"])} for group in groups]
    gathered: list[list[int]] = []
    for index, own in enumerate(names):
        touching = [members for members in gathered if any(own & names[other] for other in members)]
        gathered = [members for members in gathered if members not in touching]
        gathered.append(sorted([index, *(other for members in touching for other in members)]))
    return [[groups[index] for index in members] for members in sorted(gathered)]


def _merged(groups: list[Obj], can_borrow: bool) -> Obj | None:
    """Return one group that Kueue accepts, or None where that would take a guess."""
    covered = list(dict.fromkeys(resource for group in groups for resource in group["coveredResources"]))
    flavors: dict[str, dict[str, Obj]] = {}
    # Kueue takes the first flavor that fits, so work without GPUs must meet the flavors without GPUs first.
    for group in sorted(groups, key=lambda group: len(group["coveredResources"])):
        for flavor in group["flavors"]:
            quotas = flavors.setdefault(flavor["name"], {})
            for quota in flavor["resources"]:
                if quota["name"] not in covered or quotas.setdefault(quota["name"], quota) != quota:
                    return None
    # A missing device quota can safely become 0. A missing cpu or memory quota is more likely an oversight.
    if any("/" not in name and name not in quotas for quotas in flavors.values() for name in covered):
        return None
    nothing = {"nominalQuota": 0, **({"borrowingLimit": 0} if can_borrow else {})}
    listed = [
        {"name": flavor, "resources": [quotas.get(name, {"name": name, **nothing}) for name in covered]}
        for flavor, quotas in flavors.items()
    ]
    written = {flavor["name"]: flavor for group in groups for flavor in group["flavors"]}
    return {
        **{key: value for group in groups for key, value in group.items()},
        "coveredResources": covered,
        "flavors": [{**written[flavor["name"]], **flavor} for flavor in listed],
    }


def _differences(groups: list[Obj], merged: Obj) -> Iterator[str]:
    covered, before = merged["coveredResources"], [flavor for group in groups for flavor in group["flavors"]]
    if len(groups) > 1:
        yield (
            f"merged {len(groups)} resource groups, as Kueue allows a resource or a flavor in only one. "
            f"Flavors are tried in this order: {join_truncated((flavor['name'] for flavor in merged['flavors']), 64)}."
        )
    elif len(before) > len(merged["flavors"]) or len(groups[0]["coveredResources"]) > len(covered):
        yield "dropped what a resource group listed twice."
    for name in (flavor["name"] for flavor in merged["flavors"]):
        had = [quota["name"] for flavor in before if flavor["name"] == name for quota in flavor["resources"]]
        if added := [resource for resource in covered if resource not in had]:
            reason = "as a flavor must list every resource of its group"
            yield f"gave {name} a quota of 0 for {join_truncated(added)}, {reason}."
        elif len(groups) == 1 and had != covered:
            yield f"listed the resources of {name} as in coveredResources."
