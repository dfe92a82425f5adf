"""The variables that say how a full cluster is shared, and what they need in Kueue's Configuration."""

from __future__ import annotations

from dataclasses import dataclass

from ..._inventory.durations import Duration
from ..._inventory.fields import Boolean, Choice, Option
from ..._inventory.problems import Problems
from ..._inventory.settings import Settings
from ..._kube.objects import Obj, dig
from ..._model.releases import NODE_TAINTS_GATE
from .budgets import check_budget_settings
from .per_user import PER_USER_CONFIG, SECTION, takes_turns


@dataclass(frozen=True)
class SharingSettings:
    # Unless the inventory gives it, this holds only where it harms nothing. The Target says what holds.
    placement: str = "nodes"
    # In seconds. The default is that of Kueue 0.19, and long enough to pull a large image.
    start_timeout: int = 1800
    # Likewise.
    fair_sharing: bool = True
    dra: bool = True


SHARING_VARIABLES = {
    "placement": Option(
        Choice(("quota", "nodes")),
        "With `nodes`, a job is admitted only when all its pods fit real nodes. Unset, it is `quota` where jobs could "
        "not start under `nodes`, or would have to name another queue.",
    ),
    "start_timeout": Option(
        Duration(5, 7 * 86_400), "How long a job may hold GPUs while some of its pods are not Ready."
    ),
    "fair_sharing": Option(Boolean(), "Divide spare GPUs by borrow_weight, not by who came first, if Kueue can."),
    "dra": Option(Boolean(), "Have Kueue count the devices of resource claims, if the cluster has DeviceClasses."),
}


def sharing_config(settings: Settings) -> Obj:
    sharing = settings.of(SharingSettings)
    timeout = f"{sharing.start_timeout}s"
    config: Obj = {
        "waitForPodsReady": {
            "timeout": timeout,
            # Without this, a job whose next pod finds no node would hold its GPUs for ever.
            "recoveryTimeout": timeout,
            "blockAdmission": False,
            # It keeps its place in the queue, and is tried again without limit.
            "requeuingStrategy": {"timestamp": "Creation"},
        }
    }
    if sharing.placement == "nodes":
        config["featureGates"] = {NODE_TAINTS_GATE: False}
    if wants_fair_sharing(settings):
        config["fairSharing"] = {"preemptionStrategies": _preemption_strategies(settings)}
    if takes_turns(settings):
        config[SECTION] = PER_USER_CONFIG
    return config


def asks_for_fair_sharing(settings: Settings) -> bool:
    """Tell whether the inventory itself asks for fair sharing, so that a Kueue without it is an error."""
    has_weights = any(owner.borrow_weight is not None for owner in settings.owners)
    return settings.of(SharingSettings).fair_sharing and ("fair_sharing" in settings.given or has_weights)


def wants_fair_sharing(settings: Settings) -> bool:
    """Unless it is asked for, it stays off where it would only change how hand-written queues preempt."""
    specs = [queue.spec for team in settings.teams for queue in team.all_queues]
    specs += [queue.spec for queue in settings.cluster_queues]
    # Under fair sharing, Kueue ignores this field.
    has_own_rule = any(dig(spec, "preemption", "borrowWithinCohort") for spec in specs)
    suits = bool(settings.teams or not settings.cluster_queues) and not has_own_rule
    return asks_for_fair_sharing(settings) or (settings.of(SharingSettings).fair_sharing and suits)


def _preemption_strategies(settings: Settings) -> list[str]:
    """By the first strategy, a borrower evicts only from a team that still has at least its share afterwards.

    Kueue works shares out before it evicts a team's own jobs. So a job that fits its department's quota only without
    those counts as borrowing, and needs the second strategy to get that quota back.
    """
    is_nested = any(team.preempt_lower_priority and (team.department or team.queues) for team in settings.teams)
    return ["LessThanOrEqualToFinalShare", *(["LessThanInitialShare"] if is_nested else [])]


def check_sharing_settings(settings: Settings, problems: Problems) -> Settings:
    """Refuse the settings that would have no effect."""
    if not settings.of(SharingSettings).fair_sharing:
        for owner in (owner for owner in settings.owners if owner.borrow_weight is not None):
            problems.error(f"{owner.path}.borrow_weight", "has no effect with `gpufleet_fair_sharing: false`.")
    check_budget_settings(settings, problems)
    return settings
