"""The order in which Kueue tries the waiting jobs of a ClusterQueue."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from functools import cache
from heapq import heapify, heappop, heappush

from ..._kube.objects import Ref, dig
from ..._model.scheduling.queues import Queues
from ..._model.scheduling.turns import Turns, takes_turns
from ..._model.scheduling.workload import Workload
from ..._stages.queues.per_user import PER_USER_CONFIG, SECTION
from ..report.live import Live


class Order:
    def __init__(self, live: Live, queues: Queues, is_in_line: Callable[[Workload], bool]) -> None:
        self._live, self._queues, self._is_in_line = live, queues, is_in_line
        self.line, self._places = cache(self._line), cache(self._places_in)
        self._pending: dict[str | None, list[Workload]] = defaultdict(list)
        for workload in live.unfinished:
            if workload.active and not workload.cluster_queue:
                self._pending[queues.cluster_queue(workload)].append(workload)

    def place(self, workload: Workload) -> tuple[int, int] | tuple[None, None]:
        """Return a workload's place in its queue, and how many wait there."""
        places = self._places(self._queues.cluster_queue(workload) or "")
        return (places[workload.ref], len(places)) if workload.ref in places else (None, None)

    def _places_in(self, queue: str) -> dict[Ref, int]:
        return {workload.ref: place for place, workload in enumerate(self.line(queue), 1)}

    def _line(self, queue: str) -> list[Workload]:
        line = sorted(filter(self._is_in_line, self._pending[queue]), key=self._queues.rank)
        return self._in_turns(queue, line) if takes_turns(self._queues.spec("ClusterQueue", queue)) else line

    def _in_turns(self, queue: str, line: list[Workload]) -> list[Workload]:
        """The user who has used least goes first, and each job that starts adds to that."""
        # A member cannot read the configuration.
        config = dig(self._live.kueue.config, SECTION) or PER_USER_CONFIG
        turns = Turns(config, self._queues.objects, self._queues.objects)
        for running in self._queues.ledger.holders[queue]:
            turns.runs(running)
        by_user = defaultdict(list)
        for index in reversed(range(len(line))):
            by_user[turns.user_of(line[index])].append(index)
        heads = [(turns.usage(line[own[-1]]), own.pop()) for own in by_user.values()]
        heapify(heads)
        ordered = []
        while heads:
            ordered.append(first := line[heappop(heads)[1]])
            asks = self._queues.asks(first, queue)[0]
            turns.admitted(first, {(ask.pod_set.name, r): n for ask in asks for r, n in ask.amounts.items()})
            if own := by_user[turns.user_of(first)]:
                heappush(heads, (turns.usage(first), own.pop()))
        return ordered
