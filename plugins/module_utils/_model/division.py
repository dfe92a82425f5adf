"""Divides one pool between the teams."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

from .._inventory.kubernetes_fields import Amount
from .._inventory.problems import Problems
from .._inventory.settings import Portion, Settings, Team
from .._inventory.wording import join_truncated, suggest
from .._kube.names import COHORT
from .._kube.quantity import Amounts, format_quantity
from .capacity import step_of, total
from .discovery.resources import is_accelerator
from .fleet import Pool
from .quota_tree import Grant, QuotaNode, QuotaTree

# The key of the quota that no team gets. It sorts after every team, so it loses ties.
_SPARE = "~"
_NO_NODE = ", as it selects no node"
_SCALE_HINT = " If nodes are missing, `gpufleet_when_short: scale` shrinks the quotas until they are back."
_PARTITIONS_PER_CARD = {"dpx": 2, "tpx": 3, "qpx": 4, "cpx": 8}


@dataclass
class Division:
    grants: dict[str, Grant]
    # Owed to nobody, and borrowable by all.
    spare: Amounts


def team_tree(teams: Sequence[Team], divisions: Mapping[str, Division]) -> QuotaTree:
    """Return a queue for each team, under one cohort that holds what nobody is owed. `divisions` are by pool."""
    spare = {pool: Grant(division.spare) for pool, division in divisions.items() if any(division.spare.values())}
    queues = (
        QuotaNode(
            team.name,
            COHORT,
            {pool: division.grants[team.name] for pool, division in divisions.items()},
            _borrow_weight(team),
        )
        for team in teams
    )
    return QuotaTree([QuotaNode(COHORT, grants=spare)], queues)


def _borrow_weight(team: Team) -> Fraction:
    return Fraction(1) if team.borrow_weight is None else team.borrow_weight


def largest_remainder(whole: int, weights: Mapping[str, Fraction]) -> dict[str, int]:
    """Split a whole number exactly, in proportion. Ties go by name. Some weight must be above zero."""
    scale = math.lcm(*(weight.denominator for weight in weights.values()))
    scaled = {name: weight.numerator * (scale // weight.denominator) for name, weight in weights.items()}
    divisor = sum(scaled.values())
    parts = {name: divmod(whole * weight, divisor) for name, weight in scaled.items()}
    left = whole - sum(part for part, _ in parts.values())
    rounded_up = set(sorted(parts, key=lambda name: (-parts[name][1], name))[:left])
    return {name: part + (name in rounded_up) for name, (part, _) in parts.items()}


def divide(pool: Pool, settings: Settings, taken: Mapping[str, Amounts], problems: Problems) -> Division:
    """Divide a pool between the teams: fixed quotas first, then the rest by share.

    CPU and memory are split in proportion to devices. `taken` holds the quota that other queues have on the pool's
    flavor, by the name to show for each.
    """
    teams, others = settings.teams, total(taken.values())
    fixed = {
        team.name: _resolve(team.quota[pool.name], pool, pool.capacity, problems)
        for team in teams
        if pool.name in team.quota
    }
    # An autoscaled pool is never short of nodes: it counts those that it may have.
    if settings.when_short == "scale" and not pool.autoscale_limits:
        _scale_to_fit(pool, teams, fixed, others, problems)
    if "overcommit" not in settings.allow:
        _check_promises(pool, settings, fixed, taken, problems)
    resources = [*pool.units, *(resource for resource in pool.capacity if resource not in pool.units)]
    available = {resource: max(0, pool.capacity.get(resource, 0) - others.get(resource, 0)) for resource in resources}

    grants = {team.name: Grant() for team in teams}
    spare: Amounts = {}

    def hand_out(resource: str, weights: dict[str, Fraction]) -> None:
        step = step_of(resource)
        promised = {name: math.floor(quota[resource]) for name, quota in fixed.items() if resource in quota}
        rest = max(0, available[resource] - sum(promised.values()))
        parts = largest_remainder(rest // step, weights) if any(weights.values()) else {}
        for name, grant in grants.items():
            grant.nominal[resource] = promised.get(name, 0) + parts.get(name, 0) * step
        spare[resource] = rest - sum(part * step for name, part in parts.items() if name != _SPARE)

    for resource in pool.units:
        hand_out(resource, {team.name: team.weight for team in teams})
    sizes = {name: _size(pool, grant.nominal) for name, grant in grants.items()}
    pool_size, promised_size = _size(pool, available), sum(sizes.values())
    for resource in resources[len(pool.units) :]:
        proportional = {name: size for name, size in sizes.items() if resource not in fixed.get(name, {})}
        if promised_size <= pool_size or not pool_size:
            hand_out(resource, {**proportional, _SPARE: _size(pool, spare)})
            continue
        # Overcommitted devices are of no use without the CPU and memory that go with each.
        hand_out(resource, {})
        spare[resource] = 0
        for name, size in proportional.items():
            grants[name].nominal[resource] = _rounded(resource, available[resource] * size / pool_size)

    for team in teams:
        grant = grants[team.name]
        grant.borrowing = _limits(team.borrow, pool, pool.capacity, problems)
        lending = _limits(team.lend, pool, grant.nominal, problems)
        grant.lending = {r: limit for r, limit in lending.items() if limit < grant.nominal.get(r, 0)}
    return Division(grants, spare)


def _resolve(portion: Portion, pool: Pool, whole: Amounts, problems: Problems) -> dict[str, Fraction]:
    """Return exact amounts, with percentages taken of `whole`."""
    parts = portion.by_resource
    if portion.percent is not None:
        parts = dict.fromkeys(pool.units, portion)
    elif portion.quantity is not None:
        if len(pool.units) > 1 and Amount("").read(portion.quantity, portion.path, problems):
            example = ", ".join(f"{unit}: 1" for unit in pool.units)
            problems.error(portion.path, f"the pool has several kinds of device. Write a percentage, or {{{example}}}.")
            return {}
        parts = dict.fromkeys(pool.units or ["devices"], portion)
    resolved = {}
    for resource, part in parts.items():
        if portion.by_resource and pool.units and resource not in (*pool.capacity, *pool.units):
            problems.error(part.path, f"pool {pool.name} has no such resource. {suggest(resource, pool.capacity)}")
        elif part.percent is not None:
            exact = whole.get(resource, 0) * part.percent / 100
            resolved[resource] = exact if step_of(resource) == 1 else Fraction(_rounded(resource, exact))
        elif (amount := Amount(resource).read(part.quantity, part.path, problems)) is not None:
            resolved[resource] = Fraction(amount)
    return resolved


def _scale_to_fit(
    pool: Pool, teams: Sequence[Team], fixed: Mapping[str, dict[str, Fraction]], others: Amounts, problems: Problems
) -> None:
    """Shrink the amounts in `fixed` in proportion, where they exceed the pool. Percentages have shrunk with it."""
    portions = {team.name: team.quota[pool.name] for team in teams if team.name in fixed}
    for resource in sorted({resource for amounts in fixed.values() for resource in amounts}):
        amounts = {name: quota[resource] for name, quota in fixed.items() if quota.get(resource)}
        absolute = {
            name: n
            for name, n in amounts.items()
            if portions[name].by_resource.get(resource, portions[name]).percent is None
        }
        held = pool.capacity.get(resource, 0)
        left = held - others.get(resource, 0) - sum(n for name, n in amounts.items() if name not in absolute)
        # Percentages and other queues that exceed the pool by themselves are a mistake, and no shortage.
        if not 0 <= left < sum(absolute.values()):
            continue
        step = step_of(resource)
        scaled = {name: part * step for name, part in largest_remainder(left // step, absolute).items()}
        for name, amount in scaled.items():
            fixed[name][resource] = Fraction(amount)
        cuts = (
            f"{name} {format_quantity(resource, n)} of {_shown(resource, absolute[name])}" for name, n in scaled.items()
        )
        problems.warn(
            f"Pool {pool.name} holds {format_quantity(resource, held)} {resource}, which is less than is promised. "
            f"Until a run finds more, fixed quotas are scaled down: {join_truncated(cuts, 10)}."
        )


def _check_promises(
    pool: Pool,
    settings: Settings,
    fixed: Mapping[str, Mapping[str, Fraction]],
    taken: Mapping[str, Amounts],
    problems: Problems,
) -> None:
    could_scale = settings.when_short != "scale" and not pool.autoscale_limits and bool(fixed)
    promises: dict[str, Mapping[str, Fraction | int]] = {
        team.quota[pool.name].path: fixed[team.name] for team in settings.teams if team.name in fixed
    }
    # Ignore resources that pools do not count, such as pods.
    promises |= {
        holder: {r: amount for r, amount in amounts.items() if r in pool.capacity or is_accelerator(r)}
        for holder, amounts in taken.items()
    }
    for resource in sorted({resource for amounts in promises.values() for resource in amounts}):
        parts = {path: amounts[resource] for path, amounts in promises.items() if amounts.get(resource)}
        promised, held = sum(parts.values()), pool.capacity.get(resource, 0)
        if promised <= held:
            continue
        largest = sorted(parts, key=lambda path: -parts[path])
        why = ""
        if pool.counted.get(resource, 0) > held:
            why = f" after DaemonSets and the reserve (of {format_quantity(resource, pool.counted[resource])})"
        elif pool.autoscale_limits:
            why = f" at its max_nodes of {pool.autoscale_limits.max_nodes}"
        elif not pool.nodes:
            why = _NO_NODE
        problems.error(
            largest[0],
            f"{_shown(resource, promised)} {resource} are promised in pool {pool.name}, which holds "
            f"{format_quantity(resource, held)}{why}: "
            f"{join_truncated(f'{_shown(resource, parts[p])} at {p}' for p in largest)}. Lower a quota, or add "
            f"`overcommit` to gpufleet_allow.{_SCALE_HINT if could_scale else ''}",
        )


def _limits(setting: bool | Mapping[str, bool | Portion], pool: Pool, whole: Amounts, problems: Problems) -> Amounts:
    cap = setting if isinstance(setting, bool) else setting.get(pool.name, True)
    if cap is True:
        return {}
    # A share of a node's one network card rounds to nothing, so a limit on such a device would strand jobs.
    limited = [r for r in {**pool.capacity, **dict.fromkeys(pool.units)} if "/" not in r or is_accelerator(r)]
    if cap is False:
        return dict.fromkeys(limited, 0)
    limits = {resource: math.floor(exact) for resource, exact in _resolve(cap, pool, whole, problems).items()}
    if pool.units and all(unit in limits for unit in pool.units):
        part = _size(pool, limits) / (_size(pool, whole) or 1)
        return {
            **{resource: _rounded(resource, whole.get(resource, 0) * part, up=True) for resource in limited},
            **limits,
        }
    return limits


def card_count(devices: Amounts) -> Fraction:
    """Add up devices by how much of a card each is, so that a large MIG slice weighs more than a small one."""
    return sum((amount * _card_fraction(resource) for resource, amount in devices.items()), Fraction(0))


def _size(pool: Pool, amounts: Amounts) -> Fraction:
    return card_count({unit: amounts.get(unit, 0) for unit in pool.units})


@cache
def _card_fraction(resource: str) -> Fraction:
    if slices := re.search(r"/mig-(?:\d+c\.)?(\d+)g\.", resource):
        return Fraction(int(slices[1]), 7)
    return Fraction(1, _PARTITIONS_PER_CARD.get(resource.rpartition("/")[2].partition("_")[0], 1))


def _rounded(resource: str, exact: Fraction, up: bool = False) -> int:
    steps = exact / step_of(resource)
    return (math.ceil(steps) if up else math.floor(steps)) * step_of(resource)


def _shown(resource: str, exact: Fraction | int) -> str:
    if exact == int(exact) or resource == "cpu":
        return format_quantity(resource, math.ceil(exact))
    return f"{float(exact):.2f}".rstrip("0")
