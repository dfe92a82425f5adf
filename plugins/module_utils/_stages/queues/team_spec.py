"""The fields of a team's ClusterQueue that decide who waits and who is evicted, and the team's own `spec`."""

from __future__ import annotations

from collections.abc import Iterable
from fractions import Fraction

from ..._engine.context import Context
from ..._inventory.kueue_objects import checked_object
from ..._inventory.settings import Team, TeamQueue
from ..._kube.kueue_api import canonical, flavor_names
from ..._kube.objects import Obj, dig, merged

_RECLAIM = {"any": "Any", "lower_priority": "LowerPriority", "never": "Never"}
# What a `spec` may not set, and why.
_OURS = {
    "resourceGroups": "Quotas are divided and guarded as a whole. Use quota, borrow and lend.",
    "cohortName": "It would lose or gain quota that is divided as a whole. Use department.",
    "namespaceSelector": "The policies would not hold in other namespaces. Use namespaces.",
    "admissionScope": "It needs a queue for each user and a restart of Kueue. Use per_user.",
}


def contention_spec(context: Context, team: Team, queue: TeamQueue, weight: Fraction) -> Obj:
    in_order = team.strict_order and not queue.team
    # Kueue holds freed GPUs for a blocked job only in a queue that cannot reclaim from every borrower.
    reclaim = "lower_priority" if in_order and team.reclaim == "any" else team.reclaim
    spec: Obj = {
        # By default, Kueue would sooner send an owner to borrow other hardware than take back its own.
        "flavorFungibility": {"whenCanPreempt": "TryNextFlavor" if reclaim == "never" else "MayStopSearch"},
        "preemption": {
            "reclaimWithinCohort": _RECLAIM[reclaim],
            "withinClusterQueue": "LowerPriority" if team.preempt_lower_priority and queue.preemptible else "Never",
        },
    }
    if in_order:
        spec["queueingStrategy"] = "StrictFIFO"
    return spec | weight_spec(context, weight)


def weight_spec(context: Context, weight: Fraction) -> Obj:
    if not context.target.shares_fairly:
        return {}
    return {"fairSharing": {"weight": str(weight) if weight.denominator == 1 else f"{weight * 1000}m"}}


def with_own_spec(context: Context, queue: TeamQueue, obj: Obj, pools: Iterable[str]) -> Obj:
    """Return a ClusterQueue with the inventory's `spec` merged over it, if that is valid."""
    given = canonical({**obj, "spec": {key: value for key, value in queue.spec.items() if value is not None}})["spec"]
    if not given or not _may_set(context, queue, given):
        return obj
    whole = merged(obj["spec"], _without_checks_on(given, set(pools) - flavor_names(obj)))
    return checked_object({**obj, "spec": whole}, context.kueue.api, queue.path, context.problems) or obj


def _may_set(context: Context, queue: TeamQueue, given: Obj) -> bool:
    refused = {key: f"cannot be given here. {why}" for key, why in _OURS.items() if key in given}
    if context.settings.workers and "admissionChecksStrategy" in given:
        refused["admissionChecksStrategy"] = "cannot be given on a manager, whose check sends jobs to the workers."
    if given.get("stopPolicy") == "HoldAndDrain":
        refused["stopPolicy"] = "would evict jobs without consent. Hold admits nothing more, and lets them finish."
    if not queue.preemptible and dig(given, "preemption", "withinClusterQueue") not in (None, "Never"):
        refused["preemption.withinClusterQueue"] = "would evict work that is not preemptible. Remove one of the two."
    if "fairSharing" in given and not context.kueue.has_section("fairSharing"):
        refused["fairSharing"] = "has an effect only with fair sharing, which is off."
    for key, cause in refused.items():
        context.problems.error(f"{queue.path}.spec.{key}", cause)
    return not refused


def _without_checks_on(spec: Obj, flavors: set[str]) -> Obj:
    """Take out of the admission checks those pools that the team has in its other ClusterQueue."""
    checks = dig(spec, "admissionChecksStrategy", "admissionChecks")
    if not flavors or not isinstance(checks, list):
        return spec
    kept = []
    for check in checks:
        if not isinstance(named := dig(check, "onFlavors"), list) or not named:
            kept.append(check)
        elif left := [name for name in named if str(name) not in flavors]:
            kept.append({**check, "onFlavors": left})
    others = {key: value for key, value in spec.items() if key != "admissionChecksStrategy"}
    return {**others, "admissionChecksStrategy": {"admissionChecks": kept}} if kept else others
