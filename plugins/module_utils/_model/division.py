"""Divides one pool between the departments, the teams and their queues."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction

from .._inventory.organisation import Organisation
from .._inventory.problems import Problems, Risk
from .._inventory.settings import Department, Owner, Settings, Team, TeamQueue
from .._kube.names import COHORT
from .._kube.quantity import Amounts
from .capacity import total
from .fleet import Pool
from .level import Level, divide_level
from .portions import resolve_caps, resolve_portion
from .quota_tree import Grant, QuotaNode, QuotaTree
from .reserving import reserve


@dataclass(frozen=True)
class Division:
    # By each owner's key: its whole quota, with that of the owners below it.
    grants: dict[str, Grant]
    # Owed to nobody, and borrowable by all.
    spare: Amounts
    # By each owner's key: what it has not passed on. For a team, that is the quota of its own queue.
    remainders: dict[str, Amounts]
    # Quotas that promise more than there is.
    risks: list[Risk]
    # The pool's capacity at the last run in which the fixed quotas fitted it, if that is known.
    fitted: Amounts | None = None


def divide(
    pool: Pool,
    settings: Settings,
    taken: Mapping[str, Amounts],
    problems: Problems,
    accepted: Collection[str] = (),
    fitted: Amounts | None = None,
) -> Division:
    """Divide a pool. Fixed quotas shrink if hardware has gone missing, but not if they never fitted it.

    `taken` holds the quota that other queues have on the pool's flavor, by the name to show for each.
    `accepted` names the reservations that an earlier run has accepted, and `fitted` is that run's Division.fitted.
    """

    def at_size(capacity: Amounts, scales: bool, found: Problems) -> Division:
        when_short = "scale" if scales else "refuse"
        sized = replace(pool, capacity=pool.capacity | capacity)
        repaired = at_size(pool.when_repaired, False, Problems()) if pool.when_repaired and not capacity else None
        return _divide(sized, replace(settings, when_short=when_short), taken, found, accepted, repaired)

    def fits(capacity: Amounts) -> bool:
        found = Problems()
        return not (at_size(capacity, False, found).risks or found.errors)

    whole, found = pool.when_repaired or pool.capacity, Problems()
    if not ((division := at_size({}, False, found)).risks or found.errors):
        problems.warnings += found.warnings
        return replace(division, fitted=whole)
    if pool.when_repaired and fits(whole):
        return replace(at_size({}, True, problems), fitted=whole)
    # Without a record, only the administrator can tell that nodes are missing.
    has_lost_nodes = (not pool.units or fits(fitted)) if fitted else "when_short" in settings.given
    return replace(at_size({}, settings.when_short == "scale" and has_lost_nodes, problems), fitted=fitted)


def _divide(
    pool: Pool,
    settings: Settings,
    taken: Mapping[str, Amounts],
    problems: Problems,
    accepted: Collection[str],
    repaired: Division | None,
) -> Division:
    """Divide a pool level by level, and then apply the reservations that are in force."""
    organisation = Organisation(settings)
    can_shrink = (settings.when_short == "scale" or repaired) and not pool.autoscale_limits
    protected = _protected(pool, organisation, repaired) if can_shrink else {}
    top = Level(pool, organisation.children[None], pool.capacity, taken=taken)
    held, spare, risks = divide_level(top, settings, protected, problems)
    for owner in organisation.owners:
        if below := organisation.children.get(owner.key):
            parts, held[owner.key], overcommitted = divide_level(
                Level(pool, below, held[owner.key], owner), settings, protected, problems
            )
            held |= parts
            risks += overcommitted
    held, spare = reserve(pool, settings, organisation, (held, spare), accepted, problems)

    grants: dict[str, Grant] = {}
    for owner in reversed(organisation.owners):
        whole = held[owner.key]
        if below := organisation.children.get(owner.key):
            whole = {**whole, **total([whole, *(grants[each.key].nominal for each in below)])}
        lending = resolve_caps(owner.lend, pool, whole, problems)
        grants[owner.key] = Grant(
            whole,
            resolve_caps(owner.borrow, pool, pool.capacity, problems),
            {resource: limit for resource, limit in lending.items() if limit < whole.get(resource, 0)},
        )
    return Division({owner.key: grants[owner.key] for owner in organisation.owners}, spare, held, risks)


def _protected(pool: Pool, organisation: Organisation, repaired: Division | None) -> dict[str, Amounts]:
    """Return the quota of the work that is not preemptible, at or below each owner.

    That is its fixed quota, or while nodes are sick, the devices that it has in the `repaired` pool.
    """
    found: dict[str, Amounts] = {}
    for owner in reversed(organisation.owners):
        is_kept = isinstance(owner, Team | TeamQueue) and not owner.preemptible
        if is_kept and repaired:
            found[owner.key] = {unit: repaired.grants[owner.key].nominal.get(unit, 0) for unit in pool.units}
        elif is_kept and pool.name in owner.quota:
            # Without a whole, a percentage counts as nothing. It follows the pool anyway.
            fixed = resolve_portion(owner.quota[pool.name], pool, {}, Problems())
            found[owner.key] = {resource: int(amount) for resource, amount in fixed.items()}
        else:
            found[owner.key] = total(found[each.key] for each in organisation.children.get(owner.key, ()))
    return found


def team_tree(settings: Settings, pools: Mapping[str, Pool], divisions: Mapping[str, Division]) -> QuotaTree:
    """Return Kueue's tree: a cohort for the root, each department and each team with further queues.

    Kueue adds a cohort's quota to its children's, so a cohort holds only what is not passed on.
    """
    organisation = Organisation(settings)
    spare = {pool: Grant(division.spare) for pool, division in divisions.items() if any(division.spare.values())}
    cohorts, queues = [QuotaNode(COHORT, grants=spare)], []
    for owner in organisation.owners:
        key, parent = owner.key, organisation.parent[owner.key] or COHORT
        whole = {pool: division.grants[key] for pool, division in divisions.items()}
        if not isinstance(owner, Department) and key not in organisation.children:
            queues.append(QuotaNode(key, parent, whole, borrow_weight(owner)))
            continue
        left = {pool: division.remainders[key] for pool, division in divisions.items()}
        if isinstance(owner, Team):
            caps = {
                p: resolve_caps(owner.preemptible and owner.own_queue_borrow, pools[p], {}, Problems()) for p in left
            }
            queues.append(QuotaNode(key, key, {pool: Grant(left[pool], caps[pool]) for pool in left}))
            left = {pool: dict.fromkeys(amounts, 0) for pool, amounts in left.items()}
        grants = {
            pool: Grant(left[pool], grant.borrowing, grant.lending)
            for pool, grant in whole.items()
            if any(left[pool].values()) or grant.borrowing or grant.lending
        }
        cohorts.append(QuotaNode(key, parent, grants, borrow_weight(owner)))
    return QuotaTree(cohorts, queues)


def borrow_weight(owner: Owner) -> Fraction:
    return Fraction(1) if owner.borrow_weight is None else owner.borrow_weight
