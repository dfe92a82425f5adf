"""Moves quota to the teams that have reserved it. What nobody is owed goes first, and the rest in proportion."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable
from datetime import datetime
from fractions import Fraction

from .._inventory.instants import format_instant
from .._inventory.organisation import Organisation
from .._inventory.problems import Problems
from .._inventory.settings import Reservation, Settings, Team, TeamQueue
from .._inventory.wording import join_truncated
from .._kube.quantity import Amounts, format_quantity
from .capacity import step_of
from .fleet import Pool
from .portions import largest_remainder, resolve_portion, rounded, size_in

# What each owner has not passed on, and what is owed to nobody.
Holdings = tuple[dict[str, Amounts], Amounts]
# A resource, how much of it is reserved, and how much can be.
Shortage = tuple[str, int, int]
_SPARE = "~"


def reserve(
    pool: Pool,
    settings: Settings,
    organisation: Organisation,
    held: Holdings,
    accepted: Collection[str],
    problems: Problems,
) -> Holdings:
    """Return the holdings under the reservations that are in force, and report any that cannot be kept later."""
    now, teams = settings.now, {owner.key for owner in organisation.owners if isinstance(owner, Team)}
    coming = [
        each
        for each in settings.reservations
        if now and each.until > now and pool.name in each.quota and each.team in teams
    ]
    if not (now and coming):
        return held
    least = {each.name: resolve_portion(each.quota[pool.name], pool, pool.capacity, problems) for each in coming}
    result, reported = held, set[str]()
    # What is reserved is at its most whenever a reservation begins.
    for time in sorted({max(now, each.start) for each in coming}):
        active = sorted((each for each in coming if each.holds_at(time)), key=lambda each: each.name)
        moves = _Moves(pool, organisation, held)
        # Missing nodes must not stop the run that is to deal with them.
        is_excused = settings.when_short == "scale" and all(each.name in accepted for each in active)
        for short in moves.make((each.team or "", least[each.name]) for each in active):
            if (last := max(active, key=lambda each: each.start).name) not in reported:
                reported.add(last)
                _report(pool, time, active, short, is_excused, problems)
        if time == now:
            result = moves.holdings()
    return result


def _report(
    pool: Pool, time: datetime, active: list[Reservation], short: Shortage, is_excused: bool, problems: Problems
) -> None:
    resource, needed, most = short
    cause = (
        f"cannot be kept at {format_instant(time)}. The reservations in force then "
        f"({join_truncated(each.name for each in active)}) need {format_quantity(resource, needed)} {resource}, and "
        f"{format_quantity(resource, most)} of the pool's can be reserved."
    )
    path = max(active, key=lambda each: each.start).quota[pool.name].path
    if is_excused:
        problems.warn(f"{path}: {cause} Until a run finds more nodes, they get what there is.")
    else:
        problems.error(path, f"{cause} Quota that is not preemptible, or is not of a team, does not give way.")


class _Moves:
    def __init__(self, pool: Pool, organisation: Organisation, held: Holdings) -> None:
        self.pool, self.before = pool, {**held[0], _SPARE: held[1]}
        self.held = {key: dict(amounts) for key, amounts in self.before.items()}
        owners = organisation.owners
        self.keys_of = {t.key: [t.key, *(q.key for q in t.all_queues[1:])] for t in owners if isinstance(t, Team)}
        self.fixed = {each.key for each in owners if isinstance(each, Team | TeamQueue) and not each.preemptible}

    def holdings(self) -> Holdings:
        return {key: amounts for key, amounts in self.held.items() if key != _SPARE}, self.held[_SPARE]

    def make(self, reserved: Iterable[tuple[str, dict[str, Fraction]]]) -> list[Shortage]:
        """Make the moves, and return what is short."""
        floors: dict[str, dict[str, int]] = {}
        for team, amounts in reserved:
            for resource, amount in amounts.items():
                of_teams = floors.setdefault(resource, {})
                of_teams[team] = max(of_teams.get(team, 0), math.floor(amount))
        short = [self._raise_to(unit, floors.pop(unit)) for unit in self.pool.units if unit in floors]
        self._follow_devices()
        short += [self._raise_to(resource, of_teams) for resource, of_teams in sorted(floors.items())]
        return list(filter(None, short))

    def _raise_to(self, resource: str, floors: dict[str, int]) -> Shortage | None:
        has = {key: amounts.get(resource, 0) for key, amounts in self.held.items()}
        can_give = {key: amount for key, amount in has.items() if key not in self.fixed and key != _SPARE}
        lacking = {}
        for team, floor in floors.items():
            keys = self.keys_of[team]
            lacking[team] = max(0, floor - sum(has[key] for key in keys))
            own = {key: can_give[key] for key in keys if key in can_give}
            can_give |= _split(min(max(0, sum(has[key] for key in keys) - floor), sum(own.values())), own)
        needed = sum(lacking.values())
        from_spare = min(needed, has[_SPARE])
        from_others = min(needed - from_spare, sum(can_give.values()))
        for key, amount in {**_split(from_others, can_give), _SPARE: from_spare}.items():
            self.held[key][resource] = has[key] - amount
        for team, amount in _split(from_spare + from_others, lacking).items():
            self.held[team][resource] = self.held[team].get(resource, 0) + amount
        missing = needed - from_spare - from_others
        return (resource, sum(floors.values()), sum(floors.values()) - missing) if missing else None

    def _follow_devices(self) -> None:
        """Move CPU and memory in proportion to the devices that have moved."""
        pool = self.pool
        gains = {key: size_in(pool, self.held[key]) - size_in(pool, old) for key, old in self.before.items()}
        gainers = {key: gain for key, gain in gains.items() if gain > 0}
        for resource in (r for r in pool.capacity if r not in pool.units and gainers):
            moved = 0
            for key in (key for key, gain in gains.items() if gain < 0):
                old = self.before[key]
                part = rounded(resource, old[resource] * -gains[key] / size_in(pool, old))
                self.held[key][resource] -= part
                moved += part
            step = step_of(resource)
            for key, steps in largest_remainder(moved // step, gainers).items():
                self.held[key][resource] += steps * step


def _split(whole: int, weights: dict[str, int]) -> dict[str, int]:
    if not whole:
        return dict.fromkeys(weights, 0)
    return largest_remainder(whole, {key: Fraction(weight) for key, weight in weights.items()})
