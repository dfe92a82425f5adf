"""The yardstick: one big node, with no quota and no eviction."""

from collections import defaultdict, deque
from collections.abc import Sequence
from heapq import heapify, heappop, heappush

from ansible_collections.gpufleet.kueue.plugins.module_utils._simulate.history import PastJob


def starts(jobs: Sequence[PastJob], gpus: int) -> list[float]:
    """Whenever a job arrives or ends, start every waiting job that fits, the oldest first."""
    events = [(job.submitted, index) for index, job in enumerate(jobs)]
    heapify(events)
    started, free = dict[int, float](), gpus
    waiting: dict[int, deque[tuple[float, int]]] = defaultdict(deque)
    while events:
        now = events[0][0]
        while events and events[0][0] == now:
            if (index := heappop(events)[1]) in started:
                free += jobs[index].gpus
            else:
                waiting[jobs[index].gpus].append((now, index))
        while heads := [line[0] for size, line in waiting.items() if line and size <= free]:
            job = jobs[index := min(heads)[1]]
            waiting[job.gpus].popleft()
            started[index], free = now, free - job.gpus
            heappush(events, (now + job.duration, index))
    return [started[index] for index in range(len(jobs))]
