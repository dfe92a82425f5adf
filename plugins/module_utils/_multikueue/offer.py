"""What a worker offers its manager. The manager stores it as offer.json, which docs/multikueue.md describes."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass

from .._kube.objects import Obj, compact_json, dig
from .._kube.quantity import Amounts

OFFER_KEY, OFFER_FORMAT = "offer.json", 1


@dataclass(frozen=True)
class OfferedPool:
    nodes: int
    units: list[str]
    counted: Amounts
    # What the manager's queues can get of it.
    capacity: Amounts
    # Those of its flavor.
    labels: dict[str, str]
    taints: list[Obj]
    # What jobs can use of the smallest node, and the sizes of the largest.
    smallest: Amounts
    largest: list[Amounts]


@dataclass(frozen=True)
class Offer:
    # The uid of the namespace kube-system, which tells a cluster from every other.
    cluster: str | None
    pools: dict[str, OfferedPool]
    # The pools that the manager's jobs cannot reach.
    other_pools: list[str]
    frameworks: list[str]
    # The most that a queue can get, by pool. Many queues share one, so `queues` has an index into it for each.
    maxima: list[dict[str, Amounts]]
    queues: dict[str, int]
    format: int = OFFER_FORMAT

    @classmethod
    def from_data(cls, data: Obj) -> Offer:
        return cls(**{**data, "pools": {name: OfferedPool(**pool) for name, pool in data["pools"].items()}})

    @classmethod
    def recorded_in(cls, record: Obj | None) -> Offer | None:
        """Return None if the ConfigMap is missing, damaged, or of another format."""
        try:
            data = json.loads(dig(record, "data", OFFER_KEY) or "")
            return cls.from_data(data) if data["format"] == OFFER_FORMAT else None
        except (ValueError, KeyError, TypeError, AttributeError):
            return None

    def text(self) -> str:
        return compact_json(asdict(self))
