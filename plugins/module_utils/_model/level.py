"""Divides a pool, or one owner's part of it, between the owners directly below."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from .._inventory.problems import Problems, Risk
from .._inventory.settings import Owner, Settings
from .._inventory.wording import join_truncated
from .._kube.quantity import Amounts, format_quantity
from .capacity import step_of, total
from .fleet import Pool
from .portions import largest_remainder, resolve_portion, rounded, shown, size_in, split

# The key of the quota that no owner gets. It sorts after every name, so it loses ties.
_SPARE = "~"
_NO_NODE = ", as it selects no node"


@dataclass
class Level:
    pool: Pool
    owners: Sequence[Owner]
    # What there is to divide, and whose it is. None stands for the whole pool.
    whole: Amounts
    parent: Owner | None = None
    # The quota that other queues have on the pool's flavor, by the name to show for each.
    taken: Mapping[str, Amounts] = field(default_factory=dict)


def divide_level(
    level: Level, settings: Settings, protected: Mapping[str, Amounts], problems: Problems
) -> tuple[dict[str, Amounts], Amounts, list[Risk]]:
    """Return each owner's part, what is left, and what is overcommitted. Fixed quotas go first, and then shares.

    CPU and memory are split in proportion to devices. `protected` is the quota of each owner that shrinks last.
    """
    pool, owners, others = level.pool, level.owners, total(level.taken.values())
    fixed = {
        owner.key: resolve_portion(owner.quota[pool.name], pool, level.whole, problems)
        for owner in owners
        if pool.name in owner.quota
    }
    # An autoscaled pool is never short of nodes: it counts those that it may have.
    if settings.when_short == "scale" and not pool.autoscale_limits:
        _scale_to_fit(level, fixed, protected, problems)
    resources = [*pool.units, *(resource for resource in pool.capacity if resource not in pool.units)]
    available = {resource: max(0, level.whole.get(resource, 0) - others.get(resource, 0)) for resource in resources}

    owed: dict[str, Amounts] = {owner.key: {} for owner in owners}
    spare: Amounts = {}

    def hand_out(resource: str, weights: dict[str, Fraction]) -> None:
        step = step_of(resource)
        promised = {name: math.floor(quota[resource]) for name, quota in fixed.items() if resource in quota}
        rest = max(0, available[resource] - sum(promised.values()))
        # What percentages lose by rounding down comes and goes as the pool grows, so no share counts on it.
        exact = sum(quota.get(resource, 0) for quota in fixed.values())
        shared = max(0, available[resource] - math.floor(exact))
        parts = split(pool, resource, shared // step, weights) if shared and any(weights.values()) else {}
        for name, amounts in owed.items():
            amounts[resource] = promised.get(name, 0) + parts.get(name, 0) * step
        spare[resource] = rest - sum(part * step for name, part in parts.items() if name != _SPARE)

    for resource in pool.units:
        hand_out(resource, {owner.key: owner.weight for owner in owners})
        _keep_protected(level, resource, (owed, spare), protected, problems)
    sizes = {name: size_in(pool, amounts) for name, amounts in owed.items()}
    whole_size, promised_size = size_in(pool, available), sum(sizes.values())
    for resource in resources[len(pool.units) :]:
        proportional = {name: size for name, size in sizes.items() if resource not in fixed.get(name, {})}
        if promised_size <= whole_size or not whole_size:
            hand_out(resource, {**proportional, _SPARE: size_in(pool, spare)})
            continue
        # Overcommitted devices are of no use without the CPU and memory that go with each.
        hand_out(resource, {})
        spare[resource] = 0
        for name, size in proportional.items():
            owed[name][resource] = rounded(resource, available[resource] * size / whole_size)
    return owed, spare, list(_overcommitted(level, fixed))


def _keep_protected(
    level: Level,
    resource: str,
    parts: tuple[dict[str, Amounts], Amounts],
    protected: Mapping[str, Amounts],
    problems: Problems,
) -> None:
    """Raise the owners whose share or percentage has fallen below their protected quota, at the others' cost."""
    owed, spare = parts
    surplus = {key: amounts[resource] - protected.get(key, {}).get(resource, 0) for key, amounts in owed.items()}
    lacking = {key: Fraction(-amount) for key, amount in surplus.items() if amount < 0}
    giving = {key: Fraction(amount) for key, amount in surplus.items() if amount > 0}
    from_spare = min(spare[resource], int(sum(lacking.values())))
    from_others = int(min(sum(lacking.values()) - from_spare, sum(giving.values())))
    if not from_spare + from_others:
        return
    spare[resource] -= from_spare
    for key, amount in largest_remainder(from_others, giving).items() if from_others else ():
        owed[key][resource] -= amount
    for key, amount in largest_remainder(from_spare + from_others, lacking).items():
        owed[key][resource] += amount
    problems.warn(
        f"In pool {level.pool.name}, the part of {join_truncated(sorted(lacking))} is less than its quota that is not "
        f"preemptible. Until a run finds more, it gets {format_quantity(resource, from_spare + from_others)} "
        f"{resource} from the others."
    )


def _scale_to_fit(
    level: Level, fixed: Mapping[str, dict[str, Fraction]], protected: Mapping[str, Amounts], problems: Problems
) -> None:
    """Shrink the amounts in `fixed` in proportion, where they exceed the whole. Percentages have shrunk with it."""
    pool, others = level.pool, total(level.taken.values())
    portions = {owner.key: owner.quota[pool.name] for owner in level.owners if owner.key in fixed}
    for resource in sorted({resource for amounts in fixed.values() for resource in amounts}):
        amounts = {name: quota[resource] for name, quota in fixed.items() if quota.get(resource)}
        absolute = {
            name: n
            for name, n in amounts.items()
            if portions[name].by_resource.get(resource, portions[name]).percent is None
        }
        held = level.whole.get(resource, 0)
        left = held - others.get(resource, 0) - sum(n for name, n in amounts.items() if name not in absolute)
        # Percentages and other queues that exceed the whole by themselves are a mistake, and no shortage.
        if not 0 <= left < sum(absolute.values()):
            continue
        kept = {name: min(int(n), protected.get(name, {}).get(resource, 0)) for name, n in absolute.items()}
        if sum(kept.values()) > left:
            absolute_parts, kept = {name: Fraction(n) for name, n in kept.items()}, dict.fromkeys(kept, 0)
        else:
            absolute_parts = {name: n - kept[name] for name, n in absolute.items()}
        step = step_of(resource)
        parts = split(pool, resource, (left - sum(kept.values())) // step, absolute_parts)
        for name, part in parts.items():
            fixed[name][resource] = Fraction(kept[name] + part * step)
        cuts = (
            f"{name} {shown(resource, fixed[name][resource])} of {shown(resource, n)}" for name, n in absolute.items()
        )
        holder = f"In pool {pool.name}, {level.parent.name}" if level.parent else f"Pool {pool.name}"
        problems.warn(
            f"{holder} holds {format_quantity(resource, held)} {resource}, which is less than is promised. "
            f"Until a run finds more, fixed quotas are scaled down: {join_truncated(cuts, 10)}."
        )


def _overcommitted(level: Level, fixed: Mapping[str, Mapping[str, Fraction]]) -> Iterator[Risk]:
    pool = level.pool
    promises: dict[str, Mapping[str, Fraction | int]] = {
        owner.quota[pool.name].path: fixed[owner.key] for owner in level.owners if owner.key in fixed
    }
    # Ignore resources that pools do not count, such as pods.
    promises |= {
        holder: {r: amount for r, amount in amounts.items() if r in pool.capacity or r in pool.accelerators}
        for holder, amounts in level.taken.items()
    }
    for resource in sorted({resource for amounts in promises.values() for resource in amounts}):
        parts = {path: amounts[resource] for path, amounts in promises.items() if amounts.get(resource)}
        promised, held = sum(parts.values()), level.whole.get(resource, 0)
        if promised <= held:
            continue
        largest = sorted(parts, key=lambda path: -parts[path])
        holder, why = "which holds", ""
        if level.parent:
            holder = f"where {level.parent.name} ({level.parent.path}) has"
        elif pool.counted.get(resource, 0) > held:
            why = f" after DaemonSets and the reserve (of {format_quantity(resource, pool.counted[resource])})"
        elif pool.autoscale_limits:
            why = f" at its max_nodes of {pool.autoscale_limits.max_nodes}"
        elif not pool.nodes:
            why = _NO_NODE
        yield Risk(
            "overcommit",
            largest[0],
            f"{shown(resource, promised)} {resource} are promised in pool {pool.name}, {holder} "
            f"{format_quantity(resource, held)}{why}: "
            f"{join_truncated(f'{shown(resource, parts[p])} at {p}' for p in largest)}. Lower a quota, or add "
            "`overcommit` to gpufleet_allow.",
        )
