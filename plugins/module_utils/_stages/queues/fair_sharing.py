"""What `gpufleet_fair_sharing` needs besides its switch in Kueue's Configuration."""

from __future__ import annotations

from collections.abc import Mapping

from ..._engine.context import Context
from ..._kube.names import POOL_LABEL
from ..._kube.objects import Obj, new_object, with_metadata
from ..._model.capacity import total
from ..._model.fleet import Pool
from ..._model.quota_tree import Grant
from ..._model.releases import EXACT_FAIR_SHARES
from .variables import SharingSettings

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
    if not context.settings.of(SharingSettings).fair_sharing or not context.accelerators.among(capacity):
        return None
    return Grant(
        {r: min(n * _BALLAST_FACTOR, _MOST_BALLAST) for r, n in capacity.items() if r not in context.accelerators}
    )


def ballast_flavor() -> Obj:
    flavor = new_object("ResourceFlavor", BALLAST_FLAVOR, spec={"nodeLabels": {POOL_LABEL: BALLAST_FLAVOR}})
    purpose = "No job runs here. Its quota in the cohort keeps CPU and memory from deciding fair shares."
    return with_metadata(flavor, "annotations", {"kubernetes.io/description": purpose})


def check_fair_sharing(context: Context) -> None:
    kueue = context.kueue
    if not (context.settings.of(SharingSettings).fair_sharing and kueue.api.kinds):
        return
    if not EXACT_FAIR_SHARES.is_in(kueue.version):
        context.problems.error(_VARIABLE, f"needs Kueue {EXACT_FAIR_SHARES.since} or later, not {kueue.version}.")
    elif kueue.config is None:
        context.problems.warn("Kueue's configuration was not found. Weights count only if it has fairSharing.")
    elif not kueue.has_section("fairSharing"):
        cause = "Kueue's configuration has no fairSharing, so it would ignore the weights."
        context.problems.error(_VARIABLE, f"{cause} {context.kueue.how_to_configure('fairSharing')}")


def sharing_advice(context: Context, pools: Mapping[str, Pool]) -> list[str]:
    """Return a line for an inventory whose teams compete for accelerators, and that has decided on neither setting."""
    settings = context.settings
    contended = len(settings.teams) > 1 and any(
        unit in pool.accelerators for pool in pools.values() for unit in pool.units
    )
    if not contended or settings.given & {"placement", "fair_sharing"}:
        return []
    return [
        "",
        "Advice: `gpufleet_placement: nodes` and `gpufleet_fair_sharing: true` keep a full cluster busy and fair.",
    ]
