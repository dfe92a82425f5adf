"""Finds the quotas that must be lowered before others are raised, so that Kueue never sees more than there is."""

from __future__ import annotations

from collections.abc import Iterable

from ..._kube.kueue_api import nominal_quotas
from ..._kube.objects import Obj, Objects, Ref, dig, is_terminating
from ..._kube.quantity import amount, format_quantity
from ..._model.quota_tree import Key

QUOTA_KINDS = ("ClusterQueue", "Cohort")


def first_lowered(refs: Iterable[Ref], live: Objects, after: Objects) -> dict[Ref, list[Obj] | None]:
    """Return those of `refs` that lose quota which another gains.

    Each comes with the resource groups to have meanwhile, or with None if it gains nothing and so can be written first.
    """
    quotas = {ref: (_nominal(live.get(ref)), _nominal(after.get(ref))) for ref in refs if ref.kind in QUOTA_KINDS}
    gains = {ref: {key for key, n in new.items() if n > old.get(key, 0)} for ref, (old, new) in quotas.items()}
    gained = set[Key]().union(*gains.values())
    lowered: dict[Ref, list[Obj] | None] = {}
    for ref, (old, new) in quotas.items():
        obj, wanted = live.get(ref), after.get(ref)
        # Kueue 0.17.0 and 0.17.1 go on counting the quota of a child cohort that is deleted.
        contested = old.keys() if not wanted and dig(obj, "spec", "parentName") else gained & old.keys()
        if obj and not is_terminating(obj) and any(old[key] > new.get(key, 0) for key in contested):
            same_place = wanted and all(
                obj["spec"].get(f) == wanted["spec"].get(f) for f in ("cohortName", "parentName")
            )
            is_ready = same_place and not gains[ref] and old.keys() == new.keys()
            lowered[ref] = None if is_ready else [_lowered(group, new) for group in obj["spec"]["resourceGroups"]]
    return lowered


def _nominal(obj: Obj | None) -> dict[Key, int]:
    return {(flavor, resource): n for flavor, resource, n in nominal_quotas(obj)} if obj else {}


def _lowered(group: Obj, most: dict[Key, int]) -> Obj:
    def quota(flavor: str, given: Obj) -> Obj:
        resource = given["name"]
        limit = most.get((flavor, resource), 0)
        # Kueue refuses a queue that lends more than it has.
        over = [field for field in ("nominalQuota", "lendingLimit") if amount(resource, given.get(field) or 0) > limit]
        return {**given, **dict.fromkeys(over, format_quantity(resource, limit))}

    flavors = [{**f, "resources": [quota(f["name"], each) for each in f["resources"]]} for f in group["flavors"]]
    return {**group, "flavors": flavors}
