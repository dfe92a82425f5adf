"""The record of the jobs that `max_idle` has stopped, from which `usage` takes the hours won back."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from .._kube.failure import Failure
from .._kube.names import SYSTEM_NAMESPACE
from .._kube.objects import Obj, Ref, compact_json, dig

STOPS = Ref("ConfigMap", SYSTEM_NAMESPACE, "gpufleet-idle")
WARNED, STOPPED = "warned", "stopped"
_KEY, _FORMAT = "stops.json", 1
# A ConfigMap holds 1 MiB.
_MOST = 5000


class Stop(NamedTuple):
    # Of the Workload.
    uid: str
    team: str
    # In cards.
    gpus: float
    # In Unix time. A stop ends at the first run that finds its job deleted or active again, and has 0 until then.
    since: int
    until: int = 0


def recorded_stops(record: Obj | None) -> list[Stop]:
    try:
        stored = json.loads(dig(record, "data", _KEY) or compact_json({"format": _FORMAT, "stops": []}))
        if stored["format"] == _FORMAT:
            return [Stop(*each) for each in stored["stops"]]
    except (KeyError, TypeError, ValueError):
        pass
    raise Failure(f"{STOPS} is damaged, or is of a later release. Upgrade the collection, or delete it.")


def updated(stops: Iterable[Stop], stopped: Mapping[str, tuple[str, float]], now: int) -> dict[str, str]:
    """Return the record's data, given the team and the cards of each job that is stopped now."""
    kept = [each if each.until or each.uid in stopped else each._replace(until=now) for each in stops]
    known = {each.uid for each in kept if not each.until}
    kept += [Stop(uid, team, gpus, now) for uid, (team, gpus) in stopped.items() if uid not in known]
    return {_KEY: compact_json({"format": _FORMAT, "stops": kept[-_MOST:]})}


def hours_won_back(stops: Iterable[Stop], start: int, end: int) -> dict[str, float]:
    hours: dict[str, float] = defaultdict(float)
    for each in stops:
        hours[each.team] += each.gpus * max(0, min(each.until or end, end) - max(each.since, start)) / 3600
    return dict(hours)
