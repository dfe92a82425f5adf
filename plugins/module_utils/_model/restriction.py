"""What a spent budget does to a team, as its LocalQueues record it."""

from __future__ import annotations

import json
from typing import NamedTuple

from .._kube.names import BUDGET_ANNOTATION
from .._kube.objects import Obj, annotations_of, compact_json, with_metadata


class Restriction(NamedTuple):
    # no_borrowing or hold
    when_spent: str
    # The budgets that are spent, by pool.
    gpu_hours: dict[str, float]
    # The end of their period.
    until: str

    @classmethod
    def recorded_on(cls, local_queue: Obj | None) -> Restriction | None:
        try:
            record = json.loads(annotations_of(local_queue or {"metadata": {}})[BUDGET_ANNOTATION])
            hours = {pool: float(amount) for pool, amount in record["gpu_hours"].items()}
            return cls(str(record["when_spent"]), hours, str(record["until"]))
        except (KeyError, ValueError, TypeError, AttributeError):
            return None

    def record_on(self, local_queue: Obj) -> Obj:
        return with_metadata(local_queue, "annotations", {BUDGET_ANNOTATION: compact_json(self._asdict())})
