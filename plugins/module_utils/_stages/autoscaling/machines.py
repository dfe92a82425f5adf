"""The kinds of machine that a set of overlays can tell apart.

Only the cloud provider knows its instance types. So whatever the inventory leaves unsaid about one may be anything,
and each label is tried with every value that some requirement could treat differently.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product, starmap

from ..._inventory.autoscale_settings import InstanceType
from ..._model.node_labels import CAPACITY_TYPE, INSTANCE_TYPE
from .requirements import ZONE, Allowed

# Stands for any value that no requirement names. No label can have it.
OTHER = "(other)"
MOST_KINDS = 100_000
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
    # The indexes of the filters that it passes.
    passes: frozenset[int]


@dataclass(frozen=True)
class Machine:
    declared: InstanceType | None
    offerings: list[Offering]


def machine_kinds(
    filters: Sequence[Filter], given: Mapping[str, str | None], declared: Iterable[InstanceType], within: Filter
) -> Iterator[Machine]:
    """Yield each kind of machine that the filters can tell apart, the undeclared instance types last.

    Every machine has the labels `given`. Only instance types that pass `within` are yielded.
    """
    keys = sorted({key for each in (*filters, within) for key in each} | {CAPACITY_TYPE, INSTANCE_TYPE})
    values = {key: _distinguishing_values(key, [*filters, within]) for key in keys}
    catalogue: list[tuple[InstanceType | None, list[str | None]]] = [(item, [item.name]) for item in declared]
    names = {item.name for item, _ in catalogue if item}
    catalogue.append((None, [name for name in values[INSTANCE_TYPE] if name not in names]))

    @cache
    def failing(key: str, value: str | None) -> frozenset[int]:
        return frozenset(index for index, each in enumerate(filters) if key in each and not each[key].admits(value))

    for item, names_of_kind in catalogue:
        known = {**given, **(item.labels if item else {})}
        choices = {**values, **{key: [known[key]] for key in keys if key in known}, INSTANCE_TYPE: names_of_kind}
        if item and item.zones and ZONE in choices:
            choices[ZONE] = list(item.zones)
        offered = [key for key in (CAPACITY_TYPE, ZONE) if key in choices]
        offers = [dict(zip(offered, offer, strict=True)) for offer in product(*map(choices.pop, offered))]
        for key in choices.keys() & within.keys():
            choices[key] = list(filter(within[key].admits, choices[key]))
        for passes, labels in _distinct(frozenset(range(len(filters))), choices, failing).items():
            offerings = [
                Offering({**labels, **offer}, passes.difference(*starmap(failing, offer.items()))) for offer in offers
            ]
            yield Machine(item, offerings)


def _distinct(
    everything: frozenset[int],
    choices: Mapping[str, list[str | None]],
    failing: Callable[[str, str | None], frozenset[int]],
) -> dict[frozenset[int], Labels]:
    """Return example labels for each set of filters that some choice of labels passes."""
    found: dict[frozenset[int], Labels] = {everything: {}} if all(choices.values()) else {}
    for key, values in choices.items():
        narrowed: dict[frozenset[int], Labels] = {}
        worth_naming = len(values) > 1 or key == INSTANCE_TYPE
        for value, (passes, labels) in product(values, found.items()):
            narrowed.setdefault(passes - failing(key, value), {**labels, key: value} if worth_naming else labels)
        if len(found := narrowed) > MOST_KINDS:
            raise TooManyKinds
    return found


def is_custom_label(key: str) -> bool:
    """Tell whether a label is the user's own, which no provider gives its instance types."""
    return not any(word in key.rpartition("/")[0] for word in ("kubernetes.io", "k8s.", "karpenter", "amazonaws.com"))


def _distinguishing_values(key: str, filters: Sequence[Filter]) -> list[str | None]:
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
