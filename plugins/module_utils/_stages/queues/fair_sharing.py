"""What `gpufleet_fair_sharing` needs besides its switch in Kueue's Configuration."""

from __future__ import annotations

from collections.abc import Mapping

from ..._engine.context import Context
from ..._inventory.settings import Settings
from ..._kube.names import POOL_LABEL
from ..._kube.objects import Obj, new_object, with_metadata
from ..._model.capacity import total
from ..._model.fleet import Pool
from ..._model.kueue import Kueue
from ..._model.quota_tree import Grant
from ..._model.releases import EXACT_FAIR_SHARES
from .variables import asks_for_fair_sharing, wants_fair_sharing

# No pool's name has a dot.
BALLAST_FLAVOR = "gpufleet.ballast"
_BALLAST_FACTOR = 10_000
# Kueue adds quotas up in 64 bits.
_MOST_BALLAST = 2**62
_VARIABLE = "gpufleet_fair_sharing"


def ballast(context: Context, pools: Mapping[str, Pool]) -> Grant | None:
    """Return quota for the teams' cohort that makes accelerators alone decide a team's share.

    A share is what a team borrows divided by what its cohort holds, for the resource where that is largest. So the
    cohort gets a great deal of every other resource, in a flavor that no queue lists and no node has.
    """
    capacity = total(pool.capacity for pool in pools.values())
    if not context.target.shares_fairly or not context.accelerators.among(capacity):
        return None
    return Grant(
        {r: min(n * _BALLAST_FACTOR, _MOST_BALLAST) for r, n in capacity.items() if r not in context.accelerators}
    )


def ballast_flavor() -> Obj:
    flavor = new_object("ResourceFlavor", BALLAST_FLAVOR, spec={"nodeLabels": {POOL_LABEL: BALLAST_FLAVOR}})
    purpose = "No job runs here. Its quota in the cohort keeps CPU and memory from deciding fair shares."
    return with_metadata(flavor, "annotations", {"kubernetes.io/description": purpose})


def shares_fairly(settings: Settings, kueue: Kueue) -> bool:
    is_configured = kueue.config is None or kueue.has_section("fairSharing")
    is_possible = EXACT_FAIR_SHARES.is_in(kueue.version) and is_configured
    return asks_for_fair_sharing(settings) or (wants_fair_sharing(settings) and is_possible)


def check_fair_sharing(context: Context) -> None:
    kueue = context.kueue
    if not (asks_for_fair_sharing(context.settings) and kueue.api.kinds):
        return
    without = "To go without it, set this variable to false, and give no borrow_weight."
    if not EXACT_FAIR_SHARES.is_in(kueue.version):
        cause = f"needs Kueue {EXACT_FAIR_SHARES.since} or later, not {kueue.version}."
        context.problems.error(_VARIABLE, f"{cause} {without}")
    elif kueue.config is None:
        context.problems.warn("Kueue's configuration was not found. Weights count only if it has fairSharing.")
    elif not kueue.has_section("fairSharing"):
        cause = "Kueue's configuration has no fairSharing, so it would ignore the weights."
        context.problems.error(_VARIABLE, f"{cause} {kueue.how_to_configure('fairSharing')} {without}")


def fair_sharing_lines(context: Context) -> list[str]:
    """Return what to set, if several teams go without fair sharing only because this Kueue lacks it."""
    settings, kueue = context.settings, context.kueue
    if len(settings.teams) < 2 or context.target.shares_fairly or not wants_fair_sharing(settings):
        return []
    is_too_old = not EXACT_FAIR_SHARES.is_in(kueue.version)
    advice = f"Upgrade it to {EXACT_FAIR_SHARES.since}." if is_too_old else kueue.how_to_configure("fairSharing")
    return ["", f"Spare GPUs go to whoever comes first, as Kueue has no fair sharing. {advice}"]
