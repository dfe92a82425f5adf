"""The arithmetic of parts of a pool."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from fractions import Fraction
from functools import cache
from heapq import heappop, heappush

from .._inventory.fields import typed_keys
from .._inventory.kubernetes_fields import Amount
from .._inventory.problems import Problems
from .._inventory.settings import Portion
from .._inventory.wording import suggest
from .._kube.quantity import Amounts, format_quantity
from .capacity import step_of
from .claims import OTHER_NAME
from .fleet import Pool

_PARTITIONS_PER_CARD = {"dpx": 2, "tpx": 3, "qpx": 4, "cpx": 8}
_FOUR_SLICES = re.compile(r"a30\b|rtx.pro.6000")


def largest_remainder(whole: int, weights: Mapping[str, Fraction]) -> dict[str, int]:
    """Split a whole number exactly, in proportion. Ties go by name. Some weight must be above zero."""
    scaled = _whole_weights(weights)
    divisor = sum(scaled.values())
    parts = {name: divmod(whole * weight, divisor) for name, weight in scaled.items()}
    left = whole - sum(part for part, _ in parts.values())
    rounded_up = set(sorted(parts, key=lambda name: (-parts[name][1], name))[:left])
    return {name: part + (name in rounded_up) for name, (part, _) in parts.items()}


def in_turns(whole: int, weights: Mapping[str, Fraction]) -> dict[str, int]:
    """Split a whole number in proportion, so that a larger one gives nobody less. Some weight must be above zero.

    Units go out one by one, each to whoever would fall behind soonest, among those who are owed enough of one. This is
    Tijdeman's rule, which keeps every part within one of its exact size. Ties go by name.
    """
    scaled = {name: weight for name, weight in _whole_weights(weights).items() if weight}
    divisor, common = sum(scaled.values()), math.lcm(*scaled.values())
    # All parts are exact after each round. A unit is owed enough once 1/margin of it is.
    (rounds, rest), margin = divmod(whole, divisor), max(2, 2 * len(scaled) - 2)
    parts = dict.fromkeys(weights, 0)

    def next_turn(name: str) -> tuple[int, str]:
        return -(-divisor * (parts[name] * margin + 1) // (margin * scaled[name])), name

    early, owed = sorted(map(next_turn, scaled)), list[tuple[int, str]]()
    for turn in range(1, rest + 1):
        while early and early[0][0] <= turn:
            name = heappop(early)[1]
            heappush(owed, ((parts[name] * margin + margin - 1) * (common // scaled[name]), name))
        name = heappop(owed)[1]
        parts[name] += 1
        heappush(early, next_turn(name))
    return {name: part + rounds * scaled.get(name, 0) for name, part in parts.items()}


def _whole_weights(weights: Mapping[str, Fraction]) -> dict[str, int]:
    scale = math.lcm(*(weight.denominator for weight in weights.values()))
    scaled = {name: weight.numerator * (scale // weight.denominator) for name, weight in weights.items()}
    common = math.gcd(*scaled.values())
    return {name: weight // common for name, weight in scaled.items()}


def split(pool: Pool, resource: str, whole: int, weights: Mapping[str, Fraction]) -> dict[str, int]:
    """Split steps of a resource. Millicores and MiB are too many to go out in turns, and too small to be missed."""
    return (in_turns if resource in pool.units and resource != "cpu" else largest_remainder)(whole, weights)


def resolve_portion(portion: Portion, pool: Pool, whole: Amounts, problems: Problems) -> dict[str, Fraction]:
    """Return exact amounts, with percentages taken of `whole`."""
    parts = portion.by_resource
    if portion.percent is not None:
        parts = dict.fromkeys(pool.units, portion)
    elif portion.quantity is not None:
        if len(pool.units) > 1 and Amount("").read(portion.quantity, portion.path, problems):
            example = ", ".join(f"{unit}: 1" for unit in pool.units)
            problems.error(portion.path, f"the pool has several kinds of device. Write a percentage, or {{{example}}}.")
            return {}
        if pool.units == ["cpu"] and not pool.is_cpu_only and Amount("").read(portion.quantity, portion.path, problems):
            cause = "the pool's devices are published only through DRA, and have no quota. For cores, write {cpu: 8}."
            problems.error(portion.path, cause)
            return {}
        parts = dict.fromkeys(pool.units or ["devices"], portion)
    resolved = {}
    for resource in typed_keys(parts):
        part = parts.get(resource)
        if resource not in pool.units and OTHER_NAME.get(resource) in pool.units:
            resource = OTHER_NAME[resource]
        if (
            portion.quantity is None
            and portion.percent is None
            and pool.units
            and resource not in (*pool.capacity, *pool.units)
        ):
            cause = f"pool {pool.name} has no such resource. {suggest(resource, pool.capacity)}"
            problems.error(f"{portion.path}.{resource}", cause)
        elif not part:
            continue
        elif part.percent is not None:
            exact = whole.get(resource, 0) * part.percent / 100
            resolved[resource] = exact if step_of(resource) == 1 else Fraction(rounded(resource, exact))
        elif (amount := Amount(resource).read(part.quantity, part.path, problems)) is not None:
            resolved[resource] = Fraction(amount)
    return resolved


def resolve_caps(
    setting: bool | Mapping[str, bool | Portion], pool: Pool, whole: Amounts, problems: Problems
) -> Amounts:
    cap = setting if isinstance(setting, bool) else setting.get(pool.name, True)
    if cap is True:
        return {}
    # A share of a node's one network card rounds to nothing, so a limit on such a device would strand jobs.
    limited = [r for r in {**pool.capacity, **dict.fromkeys(pool.units)} if "/" not in r or r in pool.accelerators]
    if cap is False:
        return dict.fromkeys(limited, 0)
    limits = {resource: math.floor(exact) for resource, exact in resolve_portion(cap, pool, whole, problems).items()}
    if pool.units and all(unit in limits for unit in pool.units):
        part = size_in(pool, limits) / (size_in(pool, whole) or 1)
        return {
            **{resource: rounded(resource, whole.get(resource, 0) * part, up=True) for resource in limited},
            **limits,
        }
    return limits


def card_count(devices: Amounts) -> Fraction:
    """Add up devices by how much of a card each is, so that a large MIG slice weighs more than a small one."""
    return sum((amount * card_fraction(resource) for resource, amount in devices.items()), Fraction(0))


def size_in(pool: Pool, amounts: Amounts) -> Fraction:
    return card_count({unit: amounts.get(unit, 0) for unit in pool.units})


@cache
def card_fraction(resource: str) -> Fraction:
    if slices := re.search(r"/mig-(?:\d+c\.)?(\d+)g\.", resource):
        return Fraction(int(slices[1]), 7)
    return Fraction(1, _PARTITIONS_PER_CARD.get(resource.rpartition("/")[2].partition("_")[0], 1))


def part_of_card(profile: str, model: str) -> float | None:
    """Return the fraction of a card for a profile such as 3g.40gb or cpx_nps4, or None for anything else."""
    profile, model = profile.lower(), model.lower()
    if mig := re.match(r"([1-7])g\.", profile):
        return min(1, int(mig[1]) / (4 if _FOUR_SLICES.search(model) else 7))
    if profile[:3] == "cpx" and "mi300a" in model:
        return 1 / 6
    return 1 / _PARTITIONS_PER_CARD[profile[:3]] if profile[:3] in _PARTITIONS_PER_CARD else None


def rounded(resource: str, exact: Fraction, up: bool = False) -> int:
    steps = exact / step_of(resource)
    return (math.ceil(steps) if up else math.floor(steps)) * step_of(resource)


def shown(resource: str, exact: Fraction | int) -> str:
    if exact == int(exact) or resource == "cpu":
        return format_quantity(resource, math.ceil(exact))
    return f"{float(exact):.2f}".rstrip("0")
