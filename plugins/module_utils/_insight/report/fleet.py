"""Adds the hardware of a manager's workers up."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import replace

from ..._inventory.settings import Settings
from ..._kube.client import Client, concurrently
from ..._kube.kinds import KNOWN_KINDS
from ..._kube.objects import Obj
from ..._model.discovery.resources import Accelerators
from ..._multikueue.offer import Offer
from ..._multikueue.workers import record_ref
from .live import Live
from .stock import Stock, take_stock
from .workers import Workers, read_connections

WORKER_COLUMNS = ("WORKER", "STATE", "POOL", "RESOURCE", "INSTALLED", "SENT", "LOCAL", "FREE")


def worker_cells(row: Obj) -> tuple[str, ...]:
    return tuple("?" if row[key] is None else str(row[key]) for key in map(str.lower, WORKER_COLUMNS))


def fleet_stock(client: Client, live: Live, workers: Workers, settings: Settings) -> tuple[dict[str, Stock], list[Obj]]:
    """Return the fleet's pools, and a row for each worker's accelerators. Notes are added to `live`."""
    connections, accelerators = read_connections(client), Accelerators(settings.accelerators)
    concurrently(workers.visit, [name for name in connections if name in workers.hosts])
    pools: dict[str, Stock] = defaultdict(Stock)
    rows = []
    for name, why_not in sorted(connections.items()):
        visit = workers.visit(name) if name in workers.hosts else None
        if why_not:
            live.notes.append(f"The manager is not connected to {name}, and sends it no job: {why_not}")
        if visit and visit.live:
            found, notes = take_stock(visit.live, replace(settings, pools=[]))
            live.notes += [f"{name}: {note}" for note in notes]
        else:
            cause = visit.failure if visit else "The inventory does not say how to reach it."
            live.notes.append(f"{name} was not read, so its pools are as the last run saw them. {cause}")
            found = _recorded(client, name, is_down=bool(why_not))
        sent, local = _held(visit.live) if visit and visit.live else (None, None)
        for pool, stock in found.items():
            pools[pool].nodes += stock.nodes
            has = stock.figures
            for figure, amounts in has.items():
                pools[pool].figures[figure].update(amounts)
            # The manager's queues do not count what was submitted to the worker itself.
            pools[pool].figures["unqueued"].update(local[pool] if local is not None else ())
            for resource in accelerators.among(has["installed"]):
                row: Obj = {"worker": name, "state": "disconnected" if why_not else "connected", "pool": pool}
                row |= {"resource": resource, "installed": has["installed"][resource]}
                row |= dict.fromkeys(("sent", "local", "free"))
                if sent is not None and local is not None:
                    row |= {"sent": sent[pool][resource], "local": local[pool][resource] + has["unqueued"][resource]}
                    working = row["installed"] + has["launchable"][resource] - has["unavailable"][resource]
                    taken = row["sent"] + row["local"] + has["overhead"][resource] - has["draining"][resource]
                    row["free"] = working - taken
                rows.append(row)
    return dict(pools), rows


def _held(live: Live) -> tuple[dict[str, Counter[str]], dict[str, Counter[str]]]:
    """Return, by pool, what the manager's jobs hold and what the worker's own do."""
    sent: dict[str, Counter[str]] = defaultdict(Counter)
    local: dict[str, Counter[str]] = defaultdict(Counter)
    for workload in live.unfinished:
        for (pool, resource), amount in workload.held.items():
            (sent if workload.is_copy else local)[pool][resource] += amount
    return sent, local


def _recorded(client: Client, name: str, is_down: bool) -> dict[str, Stock]:
    ref = record_ref(name)
    offer = Offer.recorded_in(client.get(KNOWN_KINDS[ref.kind].path(ref.namespace, ref.name)))
    pools: dict[str, Stock] = defaultdict(Stock)
    for pool, part in offer.pools.items() if offer else ():
        counted, figures = Counter(part.counted), pools[pool].figures
        figures["installed"].update(counted)
        figures["unavailable" if is_down else "overhead"].update(
            counted if is_down else counted - Counter(part.capacity)
        )
    return pools
