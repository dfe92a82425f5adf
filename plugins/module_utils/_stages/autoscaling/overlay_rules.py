"""What Karpenter makes of a set of overlays: which it drops, and which wins where."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import count, groupby

from ..._inventory.autoscale_settings import InstanceType
from ..._kube.objects import Obj
from ..._kube.quantity import Amounts, amounts
from ..._model.node_labels import CAPACITY_TYPE, INSTANCE_TYPE
from .machines import MOST_KINDS, Filter, Labels, Machine, Offering, TooManyKinds, is_custom_label, machine_kinds
from .requirements import NODE_POOL, ZONE, Allowed, by_label


@dataclass(frozen=True)
class Overlay:
    name: str
    weight: int
    requirements: dict[str, Allowed]
    # A price, or an adjustment with its sign.
    price: str | None
    capacity: Amounts

    @classmethod
    def from_object(cls, obj: Obj) -> Overlay:
        spec = obj["spec"]
        price = spec.get("price") or spec.get("priceAdjustment")
        requirements = by_label(spec.get("requirements") or [])
        return cls(obj["metadata"]["name"], spec.get("weight") or 0, requirements, price, amounts(spec.get("capacity")))


@dataclass(frozen=True)
class Target:
    """A NodePool. Overlays are matched against its labels, and not against its requirements."""

    name: str
    labels: dict[str, str]
    requirements: list[Obj]


@dataclass(frozen=True)
class Conflict:
    dropped: str
    kept: str
    # `the price`, or a resource.
    over: str
    pool: str
    labels: Labels


@dataclass(frozen=True)
class Outcome:
    """What holds for one kind of machine that a pool can launch."""

    pool: str
    labels: Labels
    # The overlays that set its price, the winner first.
    pricing: tuple[Overlay, ...]
    # The overlays that set its capacity, by resource, the winner first.
    sizing: dict[str, tuple[Overlay, ...]]
    base_price: Decimal | None

    @property
    def price(self) -> Decimal | None:
        """Return the price after the winning overlay. Adjustments do not add up."""
        change = self.pricing[0].price if self.pricing else None
        if change and change[0] not in "+-":
            return Decimal(change)
        if not change or self.base_price is None:
            return self.base_price
        step = self.base_price * Decimal(change[:-1]) / 100 if change.endswith("%") else Decimal(change)
        return max(Decimal(0), self.base_price + step)

    @property
    def overlays(self) -> set[str]:
        return {overlay.name for group in (self.pricing, *self.sizing.values()) for overlay in group}


@dataclass
class Verdict:
    conflicts: list[Conflict] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)


def judge(overlays: Iterable[Overlay], targets: Sequence[Target], declared: Sequence[InstanceType]) -> Verdict:
    """Return the overlays' conflicts, and their outcome for each kind of machine. May raise TooManyKinds."""
    ranked = sorted(overlays, key=lambda overlay: (overlay.weight, overlay.name), reverse=True)
    absent = dict.fromkeys(key for target in targets for key in target.labels if is_custom_label(key))
    seen = count(1)

    def machines(these: list[Overlay], target: Target, within: Filter) -> Iterator[Machine]:
        given = {**absent, **target.labels, NODE_POOL: target.name}
        for machine in machine_kinds([overlay.requirements for overlay in these], given, declared, within):
            if next(seen) > MOST_KINDS:
                raise TooManyKinds
            yield machine

    verdict = Verdict()
    # Only overlays of one weight can conflict.
    for peers in (list(group) for _, group in groupby(ranked, lambda overlay: overlay.weight)):
        if len(peers) > 1:
            verdict.conflicts += _conflicts(peers, [(t.name, each) for t in targets for each in machines(peers, t, {})])
    dropped = {conflict.dropped for conflict in verdict.conflicts}
    accepted = [overlay for overlay in ranked if overlay.name not in dropped]
    for target in targets:
        launchable = by_label(target.requirements)
        verdict.outcomes += _outcomes(accepted, target.name, machines(accepted, target, launchable), launchable)
    return verdict


def _conflicts(peers: list[Overlay], machines: list[tuple[str, Machine]]) -> Iterator[Conflict]:
    accepted: list[int] = []
    for index in range(len(peers)):
        found = (_conflict(peers, index, accepted, pool, machine) for pool, machine in machines)
        if conflict := next(filter(None, found), None):
            yield conflict
        else:
            accepted.append(index)


def _conflict(peers: list[Overlay], index: int, accepted: list[int], pool: str, machine: Machine) -> Conflict | None:
    overlay = peers[index]
    reached = [offering for offering in machine.offerings if index in offering.passes]
    if overlay.price:
        for offering in reached:
            for rival in (peers[other] for other in accepted if other in offering.passes and peers[other].price):
                return Conflict(overlay.name, rival.name, "the price", pool, offering.labels)
    # Karpenter remembers only the last overlay that set a capacity of the type.
    if reached and overlay.capacity and (earlier := [i for i in _sizing(peers, machine) if i in accepted]):
        rival = peers[earlier[-1]]
        if shared := rival.capacity.keys() & overlay.capacity.keys():
            labels = {key: value for key, value in reached[0].labels.items() if key not in (CAPACITY_TYPE, ZONE)}
            return Conflict(overlay.name, rival.name, min(shared), pool, labels)
    return None


def _sizing(overlays: list[Overlay], machine: Machine) -> list[int]:
    """Return the indexes of the overlays that set a machine's capacity.

    Capacity belongs to the instance type, so an overlay that matches one offering changes all.
    """
    reaching = frozenset[int]().union(*(offering.passes for offering in machine.offerings))
    return [index for index in sorted(reaching) if overlays[index].capacity]


def _outcomes(overlays: list[Overlay], pool: str, machines: Iterable[Machine], launchable: Filter) -> Iterator[Outcome]:
    """Yield one outcome for the machines of one type with the same winners, labelled as the least specific of them."""
    priced = frozenset(index for index, overlay in enumerate(overlays) if overlay.price)
    groups: dict[object, list[tuple[Machine, Offering]]] = defaultdict(list)
    for machine in machines:
        winners = {resource: i for i in reversed(_sizing(overlays, machine)) for resource in overlays[i].capacity}
        for each in machine.offerings:
            if all(launchable[key].admits(each.labels[key]) for key in launchable.keys() & {CAPACITY_TYPE, ZONE}):
                kind = (each.labels[INSTANCE_TYPE], each.labels[CAPACITY_TYPE])
                groups[kind, min(each.passes & priced, default=None), frozenset(winners.items())].append(
                    (machine, each)
                )

    for members in groups.values():
        machine, plainest = min(members, key=lambda member: len(member[1].passes))
        pricing = priced & frozenset[int]().union(*(offering.passes for _, offering in members))
        sizing = [overlays[i] for i in sorted({index for each, _ in members for index in _sizing(overlays, each)})]
        resources = sorted({resource for overlay in sizing for resource in overlay.capacity})
        yield Outcome(
            pool,
            {INSTANCE_TYPE: plainest.labels[INSTANCE_TYPE], **plainest.labels},
            tuple(overlays[index] for index in sorted(pricing)),
            {resource: tuple(overlay for overlay in sizing if resource in overlay.capacity) for resource in resources},
            machine.declared.prices.get(plainest.labels[CAPACITY_TYPE] or "") if machine.declared else None,
        )
