"""Recognises a large job whose GPUs go to smaller jobs that were submitted after it."""

from __future__ import annotations

from collections import Counter
from functools import cache

from ..._inventory.wording import count, join_truncated
from ..._kube.names import TEAM_LABEL
from ..._kube.objects import Ref, dig
from ..._model.quota_tree import Key
from ..._model.scheduling.queues import Ask, Queues, fit
from ..._model.scheduling.workload import Workload
from ..report.wording import measure
from .finding import Finding
from .quota import Quota

# One job that went first is chance.
_FEWEST = 2


class Overtaking:
    def __init__(self, queues: Queues, quota: Quota) -> None:
        self._queues, self._ledger, self._quota = queues, queues.ledger, quota
        self._rivals = cache(self._rivals_of)

    def noticed(self, workload: Workload, queue: str, asks: list[Ask], finding: Finding) -> Finding:
        """Return a finding of its own if the job could have had what they hold, or else add them to the given one."""
        is_strict = self._queues.spec("ClusterQueue", queue).get("queueingStrategy") == "StrictFIFO"
        if finding.cause not in ("quota", "topology") or is_strict:
            return finding
        sizes: Counter[Key] = Counter()
        for ask in asks:
            sizes.update({(flavor, r): n for flavor in ask.flavors for r, n in ask.amounts.items() if "/" in r})
        waits_since = workload.evicted.since if workload.evicted.holds else ""
        later = {
            rival.ref: (key, rival)
            for key, size in sizes.items()
            for rival in self._rivals(queue, key)
            if rival.created > workload.created and rival.held[key] < size and rival.priority <= workload.priority
            if rival.reserved.since >= waits_since
        }
        own = {ref: each for ref, each in later.items() if each[1].cluster_queue == queue}
        is_owed = not fit(asks, self._quota.own_room(queue, [rival for _, rival in own.values()])).stuck
        # Other teams have as much right to spare GPUs as a job that must borrow.
        later = later if is_owed else own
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
            self._advice(queue, is_owed),
            [finding.reason, *finding.details],
            finding.more,
        )

    def _advice(self, queue: str, is_owed: bool) -> str:
        """For a job that must borrow, `strict_order` would hold GPUs idle that it may never get."""
        team = dig(self._queues.objects.get(Ref("ClusterQueue", "", queue)), "metadata", "labels", TEAM_LABEL)
        if not is_owed or team != queue:
            return "It starts when there is a lull. To have it start now, end those jobs."
        return (
            "It starts when there is a lull. An administrator can give its team `strict_order: true`, which keeps "
            "freed GPUs for the job that is next."
        )

    def _rivals_of(self, queue: str, key: Key) -> list[Workload]:
        """Return the admitted workloads of the queue, and of those that borrow. The rest only use what is theirs."""
        ledger = self._ledger
        names = (n for n in ledger.family(queue) if n == queue or ledger.used[n][key] > ledger.nominal(n)[key])
        return [workload for name in names for workload in ledger.holders[name] if workload.held.get(key)]
