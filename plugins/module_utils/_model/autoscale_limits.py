"""What an autoscaled pool can grow to. It is stored on the pool's flavor or shard, for read-only modules."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass

from .._kube.names import AUTOSCALE_ANNOTATION
from .._kube.objects import Obj, Objects, annotations_of, compact_json, is_ours, with_metadata
from .._kube.quantity import Amounts


@dataclass(frozen=True)
class AutoscaleLimits:
    provider: str
    max_nodes: int
    # One node, and what DaemonSets and the reserve leave of it.
    node: Amounts
    usable: Amounts

    def recorded_on(self, obj: Obj) -> Obj:
        return with_metadata(obj, "annotations", {AUTOSCALE_ANNOTATION: compact_json(asdict(self))})


def recorded_autoscale_limits(objects: Objects) -> dict[str, AutoscaleLimits]:
    """Return the stored limits by pool. An invalid record is left out, and the next run of site.yml repairs it."""
    found = {}
    for obj in filter(is_ours, (*objects.of("ResourceFlavor"), *objects.of("SchedulingShard"))):
        try:
            record = json.loads(annotations_of(obj)[AUTOSCALE_ANNOTATION])
            node, usable = ({r: int(n) for r, n in record[field].items()} for field in ("node", "usable"))
            found[obj["metadata"]["name"]] = AutoscaleLimits(
                str(record["provider"]), int(record["max_nodes"]), node, usable
            )
        except (KeyError, ValueError, TypeError, AttributeError):
            continue
    return found
