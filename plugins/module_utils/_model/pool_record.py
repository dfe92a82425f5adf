"""The ConfigMap in which a run records the pools' sizes, for the next run to compare with."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field

from .._inventory.problems import Problems
from .._inventory.settings import Settings
from .._kube.names import SYSTEM_NAMESPACE
from .._kube.objects import Obj, Objects, Ref, compact_json, dig, digest, new_object
from .._kube.quantity import Amounts
from .capacity import installed_resources, total
from .fleet import Fleet, Pool

RECORD = Ref("ConfigMap", SYSTEM_NAMESPACE, "gpufleet-pools")
RECORD_FORMAT = 1
_KEY = "pools.json"


@dataclass(frozen=True)
class PoolRecord:
    # A digest of the variables that decide which nodes each pool has.
    inventory: str = ""
    # The pools that have a selector.
    declared: list[str] = field(default_factory=list)
    # What each pool counted, and how much of those resources the whole cluster had installed.
    pools: dict[str, Amounts] = field(default_factory=dict)
    cluster: Amounts = field(default_factory=dict)
    # By `size_key`, for pools with fixed quotas: the capacity at the last run in which those fitted.
    fitted: dict[str, Amounts] = field(default_factory=dict)
    format: int = RECORD_FORMAT

    @classmethod
    def of(cls, settings: Settings, fleet: Fleet) -> PoolRecord:
        selectors = [(pool.name, pool.selector) for pool in settings.pools if pool.selector]
        pools = {name: {unit: pool.counted.get(unit, 0) for unit in pool.units} for name, pool in fleet.pools.items()}
        units = {unit for counted in pools.values() for unit in counted}
        installed = total(map(installed_resources, fleet.lasting(fleet.nodes)))
        counting = "healthy" if settings.capacity == "healthy" else "installed"
        return cls(
            digest([selectors, settings.exclude_nodes, counting, *sorted(settings.workers)]),
            sorted(dict(selectors)),
            pools,
            {resource: amount for resource, amount in installed.items() if resource in units},
        )

    @classmethod
    def stored(cls, objects: Objects) -> PoolRecord | None:
        """Return the last run's record, or None if it is damaged. Of a later format, only that number is read."""
        if (text := dig(objects.get(RECORD), "data", _KEY)) is None:
            return cls()
        try:
            data = json.loads(text)
            if (number := int(data.get("format", RECORD_FORMAT))) > RECORD_FORMAT:
                return cls(format=number)
            return cls(
                data["inventory"],
                list(data["declared"]),
                {name: {r: int(n) for r, n in had.items()} for name, had in data["pools"].items()},
                {resource: int(amount) for resource, amount in data["cluster"].items()},
                {key: {r: int(n) for r, n in had.items()} for key, had in data.get("fitted", {}).items()},
            )
        except (ValueError, KeyError, TypeError, AttributeError, OverflowError):
            return None

    def object(self) -> Obj:
        data = {key: value for key, value in asdict(self).items() if value or key != "fitted"}
        return new_object(RECORD.kind, RECORD.name, RECORD.namespace, data={_KEY: compact_json(data)})


def size_key(pool: Pool) -> str:
    """Return a key that changes when the inventory itself changes a pool's size."""
    return f"{pool.name}/{digest([pool.settings.selector, pool.settings.reserve])[:8]}"


def fitted_size(objects: Objects, pool: Pool) -> Amounts | None:
    return (PoolRecord.stored(objects) or PoolRecord()).fitted.get(size_key(pool))


def check_stored_record(objects: Objects, problems: Problems) -> None:
    if not (record := PoolRecord.stored(objects)):
        problems.warn(f"{RECORD} is damaged, so this run cannot tell whether a pool has shrunk.")
    elif record.format > RECORD_FORMAT:
        # This run would misread the record, and then overwrite it.
        cause = f"{_KEY} has the format {record.format}, and this release of gpufleet.kueue reads {RECORD_FORMAT}."
        problems.error(str(RECORD), f"{cause} A later release has written it, so upgrade the collection.")
