"""The kinds of machine that a set of overlays can tell apart.

Only the cloud provider knows its instance types. So whatever the inventory leaves unsaid about one may be anything,
and each label is tried with every value that some requirement could treat differently.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ..._core.requirements import CAPACITY_TYPE, INSTANCE_TYPE, ZONE, Allowed
from ..._validate.neighbour_settings import InstanceType

# Stands for any value that no requirement names. No label can have it.
OTHER = "(other)"
MOST_KINDS = 20_000
_ALWAYS_PRESENT = (CAPACITY_TYPE, INSTANCE_TYPE, ZONE, "kubernetes.io/arch", "kubernetes.io/os")

Labels = dict[str, str | None]
Filter = Mapping[str, Allowed]


class TooManyKinds(Exception):
    pass


@dataclass(frozen=True)
class Offering:
    """An instance type in one zone, with one capacity type."""

    # An example of its labels, as far as they were not given.
    labels: Labels
    # The places, in the list of filters, of those that it passes.
    passes: frozenset[int]


def machine_kinds(
    filters: Sequence[Filter], given: Mapping[str, str | None], declared: Iterable[InstanceType]
) -> list[tuple[InstanceType | None, list[Offering]]]:
    """Each kind with its offerings. `given` holds for all. The types that are not declared come last."""
    keys = sorted({key for each in filters for key in each} | {CAPACITY_TYPE, INSTANCE_TYPE})
    values = {key: _telling_values(key, filters) for key in keys}
    catalogue: list[tuple[InstanceType | None, list[str | None]]] = [(item, [item.name]) for item in declared]
    names = {item.name for item, _ in catalogue if item}
    catalogue.append((None, [name for name in values[INSTANCE_TYPE] if name not in names]))

    kinds = []
    for item, names_of_kind in catalogue:
        choices = {**values, INSTANCE_TYPE: names_of_kind}
        known = {**given, **(item.labels if item else {})}
        choices.update({key: [known[key]] for key in keys if key in known and key != INSTANCE_TYPE})
        if item and item.zones and ZONE in choices:
            choices[ZONE] = list(item.zones)
        capacity_types = choices.pop(CAPACITY_TYPE)
        zones = {ZONE: choices.pop(ZONE)} if ZONE in choices else {}
        everything = Offering({}, frozenset(range(len(filters))))
        for machine in _distinct(everything, choices, filters):
            offerings = [
                offering
                for capacity_type in capacity_types
                for offering in _distinct(machine, {CAPACITY_TYPE: [capacity_type], **zones}, filters)
            ]
            kinds.append((item, offerings))
    return kinds


def _distinct(start: Offering, choices: Mapping[str, list[str | None]], filters: Sequence[Filter]) -> list[Offering]:
    """One example for each set of filters that some choice of labels passes."""
    found = {start.passes: start.labels}
    for key, values in choices.items():
        narrowed: dict[frozenset[int], Labels] = {}
        worth_naming = len(values) > 1 or key in (CAPACITY_TYPE, INSTANCE_TYPE)
        for value in values:
            failing = {index for index, each in enumerate(filters) if key in each and not each[key].admits(value)}
            for passes, labels in found.items():
                narrowed.setdefault(passes - failing, {**labels, key: value} if worth_naming else labels)
        if len(found := narrowed) > MOST_KINDS:
            raise TooManyKinds
    return [Offering(labels, passes) for passes, labels in found.items()]


def _telling_values(key: str, filters: Sequence[Filter]) -> list[str | None]:
    rules = [each[key] for each in filters if key in each]
    named = {value for rule in rules for value in rule.values}
    if key == CAPACITY_TYPE:
        return ["on-demand", "spot", *(["reserved"] if "reserved" in named else [])]
    numbers = set()
    for bound in {bound for rule in rules for bound in (rule.least, rule.most) if bound is not None}:
        for start, step in ((bound, 1), (bound, -1), (bound + 1, 1), (bound - 1, -1)):
            while str(start) in named:
                start += step
            numbers.add(start)
    unnamed = [str(number) for number in sorted(numbers) if number >= 0]
    return [OTHER, *sorted(named), *unnamed, *(() if key in _ALWAYS_PRESENT else (None,))]
