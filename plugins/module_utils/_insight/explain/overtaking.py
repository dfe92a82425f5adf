"""Recognises a large job whose GPUs go to smaller jobs that were submitted after it."""

from __future__ import annotations

from collections import Counter
from functools import cache

from ..._inventory.wording import count, join_truncated
from ..._model.quota_tree import Key
from ..._model.scheduling.queues import Ask, Queues, fit
from ..._model.scheduling.workload import Workload
from ..report.wording import measure
from .finding import Finding

# One job that went first is chance.
_FEWEST = 2


class Overtaking:
    def __init__(self, queues: Queues) -> None:
        self._queues, self._ledger = queues, queues.ledger
        self._rivals = cache(self._rivals_of)

    def noticed(self, workload: Workload, queue: str, asks: list[Ask], finding: Finding) -> Finding:
        """Return a finding of its own if the job could have had what they hold, or else add them to the given one."""
        if finding.cause not in ("quota", "topology"):
            return finding
        sizes: Counter[Key] = Counter()
        for ask in asks:
            sizes.update({(flavor, r): n for flavor in ask.flavors for r, n in ask.amounts.items() if "/" in r})
        later = {
            rival.ref: (key, rival)
            for key, size in sizes.items()
            for rival in self._rivals(queue, key)
            if rival.created > workload.created and rival.held[key] < size and rival.priority <= workload.priority
        }
        if len(later) < _FEWEST:
            return finding
        room = Counter(self._queues.free(queue))
        for _, rival in later.values():
            room.update(rival.held)
        resource = next(iter(later.values()))[0][1]
        held = measure(resource, sum(rival.held[key] for key, rival in later.values() if key[1] == resource))
        said = (
            f"{count(len(later), 'smaller job')} came after it and started before it, and hold {held}: "
            f"{join_truncated(sorted(str(rival.job) for _, rival in later.values()), 3)}."
        )
        if fit(asks, room).stuck:
            finding.details.append(said)
            return finding
        return Finding(
            "overtaken",
            f"GPUs go to smaller jobs as they fall free, so that enough are never free at once. {said}",
            "It starts when there is a lull. An administrator can give its team `strict_order: true`, which keeps "
            "freed GPUs for the job that is next.",
            [finding.reason, *finding.details],
            finding.more,
        )

    def _rivals_of(self, queue: str, key: Key) -> list[Workload]:
        """Return the admitted workloads of the queue, and of those that borrow. The rest only use what is theirs."""
        ledger = self._ledger
        names = (n for n in ledger.family(queue) if n == queue or ledger.used[n][key] > ledger.nominal(n)[key])
        return [workload for name in names for workload in ledger.holders[name] if workload.held.get(key)]
