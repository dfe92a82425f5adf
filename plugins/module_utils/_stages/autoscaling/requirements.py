"""Node requirements, matched as Karpenter matches them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ..._kube.objects import Obj
from ..._model.node_labels import INSTANCE_TYPE

NODE_POOL = "karpenter.sh/nodepool"
# Exostellar does not document this label. Karpenter names it after its API group, which Exostellar has changed.
EXO_NODE_POOL = "exokarpenter.sh/nodepool"
ZONE = "topology.kubernetes.io/zone"
CAPACITY_TYPES = ("on-demand", "spot", "reserved")
BOUNDS = ("Gt", "Gte", "Lt", "Lte")
OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist", *BOUNDS)

_OLD_KEYS = {
    "beta.kubernetes.io/arch": "kubernetes.io/arch",
    "beta.kubernetes.io/instance-type": INSTANCE_TYPE,
    "beta.kubernetes.io/os": "kubernetes.io/os",
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone": ZONE,
}


@dataclass(frozen=True)
class Allowed:
    """The values that one label may have: those listed, or with `inverted` all others within the bounds."""

    values: frozenset[str] = frozenset()
    inverted: bool = False
    least: int | None = None
    most: int | None = None

    @classmethod
    def of(cls, requirement: Obj) -> Allowed:
        operator, values = requirement["operator"], requirement.get("values") or []
        if operator in ("Gt", "Gte"):
            return cls(inverted=True, least=int(values[0]) + (operator == "Gt"))
        if operator in ("Lt", "Lte"):
            return cls(inverted=True, most=int(values[0]) - (operator == "Lt"))
        return cls(frozenset(values if operator in ("In", "NotIn") else ()), operator in ("NotIn", "Exists"))

    def __and__(self, other: Allowed) -> Allowed:
        if not (self.inverted and other.inverted):
            listed = other.values if self.inverted else self.values
            return Allowed(frozenset(value for value in listed if self.admits(value) and other.admits(value)))
        least = max((bound for bound in (self.least, other.least) if bound is not None), default=None)
        most = min((bound for bound in (self.most, other.most) if bound is not None), default=None)
        if least is not None and most is not None and least > most:
            return Allowed()
        within = Allowed(inverted=True, least=least, most=most)
        return Allowed(frozenset(filter(within.admits, self.values | other.values)), True, least, most)

    def admits(self, value: str | None) -> bool:
        """Tell whether the label may have this value, or with None be missing.

        As in Karpenter, whatever reduces to NotIn or DoesNotExist admits a missing label, even a contradiction.
        """
        if value is None:
            return self.inverted == bool(self.values)
        if (value in self.values) == self.inverted:
            return False
        if self.least is None and self.most is None:
            return True
        if not re.fullmatch(r"[+-]?[0-9]+", value):
            return False
        return (self.least is None or self.least <= int(value)) and (self.most is None or int(value) <= self.most)


def by_label(requirements: Iterable[Obj]) -> dict[str, Allowed]:
    allowed: dict[str, Allowed] = {}
    for requirement in requirements:
        key, this = _OLD_KEYS.get(requirement["key"]) or requirement["key"], Allowed.of(requirement)
        allowed[key] = allowed[key] & this if key in allowed else this
    return allowed


def satisfies(labels: Mapping[str, str], requirements: Iterable[Obj]) -> bool:
    return all(allowed.admits(labels.get(key)) for key, allowed in by_label(requirements).items())


def one_of(key: str, values: Iterable[str]) -> Obj:
    return {"key": key, "operator": "In", "values": sorted(set(values))}
