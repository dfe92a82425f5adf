"""The set-ups under comparison. Each is the inventory with some changes."""

from collections.abc import Callable
from dataclasses import dataclass

from tools.sandbox.api import Object

from .model import ReplayError

NEW_SETTINGS = {"gpufleet_placement": "nodes", "gpufleet_fair_sharing": True}
OLD_SETTINGS = {"gpufleet_placement": "quota", "gpufleet_fair_sharing": False}
REFERENCE = "reference"


@dataclass(frozen=True)
class Setup:
    name: str
    # From the inventory's variables and the pool's name.
    variables: Callable[[Object, str], Object]
    # From a ClusterQueue's spec and the pool's name, a merge patch for what no variable can say.
    queue_patch: Callable[[Object, str], Object] | None = None


def with_pool(variables: Object, name: str, **settings: object) -> Object:
    pools = variables.get("gpufleet_pools") or []
    if not isinstance(pools, list) or not all(isinstance(pool, dict) for pool in pools):
        raise ReplayError("This set-up edits gpufleet_pools, which must therefore be a plain list, not a template.")
    if all(pool.get("name") != name for pool in pools):
        pools = [*pools, {"name": name}]
    return variables | {"gpufleet_pools": [pool | settings if pool.get("name") == name else pool for pool in pools]}


def _old(variables: Object, _pool: str) -> Object:
    old = {name: value for name, value in variables.items() if name != "gpufleet_start_timeout"} | OLD_SETTINGS
    if isinstance(teams := old.get("gpufleet_teams"), list):
        # Weights need fair sharing.
        old["gpufleet_teams"] = [
            {key: value for key, value in team.items() if key != "borrow_weight"} if isinstance(team, dict) else team
            for team in teams
        ]
    return old


def _strict(variables: Object, _pool: str) -> Object:
    teams = variables.get("gpufleet_teams")
    if not isinstance(teams, list):
        raise ReplayError("This set-up edits gpufleet_teams, which must therefore be a plain list, not a template.")
    ordered = [(team if isinstance(team, dict) else {"name": team}) | {"strict_order": True} for team in teams]
    return variables | NEW_SETTINGS | {"gpufleet_teams": ordered}


def _as_in_manual(spec: Object, pool: str) -> Object:
    """Kueue's "Administer cluster quotas" has a cohort and one flavor, and sets no preemption."""
    groups = [
        group | {"flavors": flavors}
        for group in spec["resourceGroups"]
        if (flavors := [flavor for flavor in group["flavors"] if flavor["name"] == pool])
    ]
    return {"resourceGroups": groups, "preemption": None, "flavorFungibility": None, "queueingStrategy": None}


SETUPS = {
    setup.name: setup
    for setup in (
        Setup("old", _old),
        Setup("manual", _old, _as_in_manual),
        Setup("new", lambda variables, _: variables | NEW_SETTINGS),
        Setup("strict", _strict),
        Setup("kai", lambda variables, pool: with_pool(_old(variables, pool), pool, scheduler="kai", topology=None)),
        Setup("inventory", lambda variables, _: variables),
    )
}
