"""Says why a job was evicted, and for which job."""

from __future__ import annotations

import re
from dataclasses import replace

from ..._model.scheduling.workload import Workload
from ..report.live import Live
from ..report.wording import age, quoted
from .finding import Finding

_PREEMPTED = re.compile(r"Preempted to accommodate a workload \(UID: ([^,)]*)[^)]*\) due to ([^;]*)")
# The first word of Kueue's reason, and the same in ours.
_FAIR = "Fair"
_REASONS = {
    "prioritization": "which has a higher priority",
    "reclamation": "which took lent quota back",
    _FAIR: "whose team had less than its fair share",
}


class Evictions:
    def __init__(self, live: Live) -> None:
        self._now, self._jobs = live.now, {workload.uid: workload.job for workload in live.workloads}

    def cause(self, workload: Workload) -> str:
        """Return words that can follow "evicted". A job that is gone, or that this account cannot see, has no name."""
        if not (found := _PREEMPTED.match(workload.evicted.message)):
            return f": {quoted(workload.evicted.message)}"
        reason = _REASONS.get(found[2].partition(" ")[0], f"due to {quoted(found[2])}")
        return f" for {self._jobs.get(found[1], 'another job')}, {reason}"

    def last(self, workload: Workload) -> str:
        if not workload.evicted.holds or workload.cluster_queue:
            return ""
        return f"It was evicted {age(workload.evicted.since, self._now)} ago{self.cause(workload)}."


def for_a_fair_share(workload: Workload, finding: Finding) -> Finding:
    """Give the cause of a job that still has to borrow, and was evicted so that others may."""
    found = _PREEMPTED.match(workload.evicted.message) if workload.evicted.holds else None
    if not (found and found[2].startswith(_FAIR)):
        return finding
    return replace(
        finding,
        cause="fair_share",
        reason="It runs on borrowed GPUs, and its team had more of those than its fair share.",
        advice="It starts again as jobs end. To have it start sooner, end as much of the team's other work. An "
        "administrator can also give the team more quota.",
    )
