"""What Karpenter makes of a set of overlays: which it drops, and which wins where."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from ..._core.objects import Obj
from ..._core.quantity import Amounts, amounts
from ..._core.requirements import CAPACITY_TYPE, INSTANCE_TYPE, NODE_POOL, Allowed, by_label
from ..._validate.neighbour_settings import InstanceType
from .machines import Labels, Offering, machine_kinds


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
    # Those that set a price there, the winner first.
    pricing: tuple[Overlay, ...]
    # By resource, likewise.
    sizing: dict[str, tuple[Overlay, ...]]
    base_price: Decimal | None

    @property
    def price(self) -> Decimal | None:
        """Nothing stacks: only the winner counts."""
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


@dataclass
class _Machine:
    pool: str
    declared: InstanceType | None
    offerings: list[Offering]


def judge(overlays: Iterable[Overlay], targets: Sequence[Target], declared: Sequence[InstanceType]) -> Verdict:
    """Raises TooManyKinds."""
    ranked = sorted(overlays, key=lambda overlay: (overlay.weight, overlay.name), reverse=True)
    # No provider's instance type has a label that a pool's template sets.
    absent = dict.fromkeys(key for target in targets for key in target.labels)
    machines = [
        _Machine(target.name, item, offerings)
        for target in targets
        for item, offerings in machine_kinds(
            [*(overlay.requirements for overlay in ranked), by_label(target.requirements)],
            {**absent, **target.labels, NODE_POOL: target.name},
            declared,
        )
    ]
    verdict, accepted = Verdict(), list[int]()
    for index in range(len(ranked)):
        found = (_conflict(ranked, index, accepted, machine) for machine in machines)
        if conflict := next(filter(None, found), None):
            verdict.conflicts.append(conflict)
        else:
            accepted.append(index)
    for machine in machines:
        launchable = [offering for offering in machine.offerings if len(ranked) in offering.passes]
        verdict.outcomes += [_outcome(ranked, accepted, machine, offering) for offering in launchable]
    return verdict


def _conflict(ranked: list[Overlay], index: int, accepted: list[int], machine: _Machine) -> Conflict | None:
    overlay = ranked[index]
    reached = [offering for offering in machine.offerings if index in offering.passes]
    for offering in reached if overlay.price else ():
        for rival in (ranked[other] for other in accepted if other in offering.passes):
            if rival.price and rival.weight == overlay.weight:
                return Conflict(overlay.name, rival.name, "the price", machine.pool, offering.labels)
    # Karpenter remembers only the last overlay that set a capacity of the type.
    last = _sizing(ranked, accepted, machine)[-1:] if reached and overlay.capacity else []
    for rival in last:
        if rival.weight == overlay.weight and (shared := rival.capacity.keys() & overlay.capacity.keys()):
            labels = {key: value for key, value in reached[0].labels.items() if key != CAPACITY_TYPE}
            return Conflict(overlay.name, rival.name, min(shared), machine.pool, labels)
    return None


def _sizing(ranked: list[Overlay], accepted: list[int], machine: _Machine) -> list[Overlay]:
    """Capacity belongs to the instance type, so an overlay that reaches one offering changes all."""
    return [ranked[i] for i in accepted if ranked[i].capacity and any(i in each.passes for each in machine.offerings)]


def _outcome(ranked: list[Overlay], accepted: list[int], machine: _Machine, offering: Offering) -> Outcome:
    pricing = tuple(ranked[index] for index in accepted if index in offering.passes and ranked[index].price)
    sizing = _sizing(ranked, accepted, machine)
    resources = sorted({resource for overlay in sizing for resource in overlay.capacity})
    by_resource = {r: tuple(overlay for overlay in sizing if r in overlay.capacity) for r in resources}
    base = machine.declared.prices.get(offering.labels[CAPACITY_TYPE] or "") if machine.declared else None
    labels = {INSTANCE_TYPE: offering.labels[INSTANCE_TYPE], **offering.labels}
    return Outcome(machine.pool, labels, pricing, by_resource, base)
