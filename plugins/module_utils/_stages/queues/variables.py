"""The variables that say how a full cluster is shared, and what they need in Kueue's Configuration."""

from __future__ import annotations

from dataclasses import dataclass

from ..._inventory.durations import Duration
from ..._inventory.fields import Boolean, Choice, Option
from ..._inventory.problems import Problems
from ..._inventory.settings import Settings
from ..._kube.names import HOSTNAME_LABEL
from ..._kube.objects import Obj
from ..._model.releases import NODE_TAINTS_GATE
from .budgets import check_budget_settings
from .per_user import PER_USER_CONFIG, SECTION


@dataclass(frozen=True)
class SharingSettings:
    placement: str = "quota"
    # In seconds. The default is that of Kueue 0.19, and long enough to pull a large image.
    start_timeout: int = 1800
    fair_sharing: bool = False
    dra: bool = True

    @property
    def places_on_nodes(self) -> bool:
        return self.placement == "nodes"


SHARING_VARIABLES = {
    "placement": Option(
        Choice(("quota", "nodes")), "With `nodes`, a job is admitted only when all its pods fit real nodes."
    ),
    "start_timeout": Option(
        Duration(5, 7 * 86_400), "How long a job may hold GPUs while some of its pods are not Ready."
    ),
    "fair_sharing": Option(Boolean(), "Divide spare GPUs by borrow_weight, not by who came first."),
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
    if sharing.places_on_nodes:
        config["featureGates"] = {NODE_TAINTS_GATE: False}
    if sharing.fair_sharing:
        config["fairSharing"] = {"preemptionStrategies": _preemption_strategies(settings)}
    if any(team.per_user for team in settings.teams):
        config[SECTION] = PER_USER_CONFIG
    return config


def _preemption_strategies(settings: Settings) -> list[str]:
    """By the first strategy, a borrower evicts only from a team that still has at least its share afterwards.

    Kueue works shares out before it evicts a team's own jobs. So a job that fits its department's quota only without
    those counts as borrowing, and needs the second strategy to get that quota back.
    """
    is_nested = any(team.preempt_lower_priority and (team.department or team.queues) for team in settings.teams)
    return ["LessThanOrEqualToFinalShare", *(["LessThanInitialShare"] if is_nested else [])]


def check_sharing_settings(settings: Settings, problems: Problems) -> Settings:
    """Refuse the settings that would have no effect."""
    sharing = settings.of(SharingSettings)
    if not (sharing.fair_sharing or problems.has_error_at("gpufleet_fair_sharing")):
        for owner in (owner for owner in settings.owners if owner.borrow_weight is not None):
            problems.error(f"{owner.path}.borrow_weight", "has an effect only with `gpufleet_fair_sharing: true`.")
    check_budget_settings(settings, problems)
    for pool in settings.pools:
        if sharing.places_on_nodes and pool.topology and pool.topology[-1] != HOSTNAME_LABEL:
            cause = (
                f"must end in {HOSTNAME_LABEL}, or Kueue could not see single nodes for `gpufleet_placement: nodes`."
            )
            problems.error(f"{pool.path}.topology", cause)
    return settings
