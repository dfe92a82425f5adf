"""Moves quota to the teams that have reserved it. What nobody is owed goes first, and then others' quota."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime
from fractions import Fraction
from typing import NamedTuple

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


class _Floor(NamedTuple):
    amount: int
    taken_from: tuple[str, ...]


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
        for short in moves.make((each, least[each.name]) for each in active):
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
        named = " Nor does that of teams outside taken_from." if any(each.taken_from for each in active) else ""
        problems.error(path, f"{cause} Quota that is not preemptible, or is not of a team, does not give way.{named}")


class _Moves:
    def __init__(self, pool: Pool, organisation: Organisation, held: Holdings) -> None:
        self.pool, self.before = pool, {**held[0], _SPARE: held[1]}
        self.held = {key: dict(amounts) for key, amounts in self.before.items()}
        owners, self.lineage = organisation.owners, organisation.lineage
        self.keys_of = {t.key: [t.key, *(q.key for q in t.all_queues[1:])] for t in owners if isinstance(t, Team)}
        self.fixed = {each.key for each in owners if isinstance(each, Team | TeamQueue) and not each.preemptible}

    def holdings(self) -> Holdings:
        return {key: amounts for key, amounts in self.held.items() if key != _SPARE}, self.held[_SPARE]

    def make(self, reserved: Iterable[tuple[Reservation, dict[str, Fraction]]]) -> list[Shortage]:
        """Make the moves, and return what is short. Of a team's reservations, the largest counts."""
        floors: dict[str, dict[str, _Floor]] = {}
        for each, amounts in reserved:
            for resource, amount in amounts.items():
                of_teams, floor = floors.setdefault(resource, {}), _Floor(math.floor(amount), tuple(each.taken_from))
                of_teams[each.team or ""] = max(of_teams.get(each.team or "", floor), floor)
        short = [self._raise_to(unit, floors.pop(unit)) for unit in self.pool.units if unit in floors]
        self._follow_devices()
        short += [self._raise_to(resource, of_teams) for resource, of_teams in sorted(floors.items())]
        return list(filter(None, short))

    def _raise_to(self, resource: str, floors: dict[str, _Floor]) -> Shortage | None:
        has = {key: amounts.get(resource, 0) for key, amounts in self.held.items()}
        can_give = {key: amount for key, amount in has.items() if key not in self.fixed}
        lacking: dict[tuple[str, ...], dict[str, int]] = defaultdict(dict)
        for team, (floor, taken_from) in floors.items():
            keys = self.keys_of[team]
            lacking[taken_from][team] = max(0, floor - sum(has[key] for key in keys))
            own = {key: can_give[key] for key in keys if key in can_give}
            can_give |= _split(min(max(0, sum(has[key] for key in keys) - floor), sum(own.values())), own)
        node, missing = self.pool.most_devices if resource in self.pool.units else 0, 0
        # Those that name who gives way go first, as they have less choice.
        for taken_from, teams in sorted(lacking.items(), reverse=True):
            giving = {
                key: amount
                for key, amount in can_give.items()
                if key != _SPARE and (not taken_from or set(taken_from).intersection(self.lineage(key)))
            }
            needed = sum(teams.values())
            from_spare = min(needed, can_give[_SPARE])
            from_others = min(needed - from_spare, sum(giving.values()))
            for key, amount in {**_split_by_nodes(from_others, giving, node or 1), _SPARE: from_spare}.items():
                self.held[key][resource] = self.held[key].get(resource, 0) - amount
                can_give[key] -= amount
            for team, amount in _split(from_spare + from_others, teams).items():
                self.held[team][resource] = self.held[team].get(resource, 0) + amount
            missing += needed - from_spare - from_others
        reserved = sum(floor.amount for floor in floors.values())
        return (resource, reserved, reserved - missing) if missing else None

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


def _split_by_nodes(whole: int, quotas: dict[str, int], node: int) -> dict[str, int]:
    """Take `whole` from the quotas about in proportion, so that at most one which was whole nodes no longer is."""
    nodes = {key: amount // node for key, amount in quotas.items() if amount % node == 0}
    loose = {key: amount for key, amount in quotas.items() if key not in nodes}
    in_proportion = round(Fraction(whole * sum(nodes.values()), sum(quotas.values()) or 1))
    at_least = math.ceil(Fraction(whole - sum(loose.values()), node))
    number = min(max(in_proportion, at_least), whole // node)
    from_loose = min(whole - number * node, sum(loose.values()))
    taken = {key: part * node for key, part in _split(number, nodes).items()} | _split(from_loose, loose)
    if rest := whole - sum(taken.values()):
        taken[max(sorted(nodes), key=lambda key: quotas[key] - taken[key])] += rest
    return taken
