"""The computed reference: one big node, no delay, no quota and no eviction."""

import heapq

from .model import Attempt, History, Pool, Record, Trace


def simulate(trace: Trace, pool: Pool) -> Record:
    """Whenever a job arrives or ends, start every waiting job that fits, the oldest first."""
    histories = [History(job) for job in trace.jobs]
    waiting = list(histories)
    watched = trace.seconds + trace.drain
    free = pool.gpus
    events = sorted((job.submitted, 0) for job in trace.jobs)
    while events and (now := events[0][0]) < watched:
        while events and events[0][0] == now:
            free += heapq.heappop(events)[1]
        for history in waiting:
            job = history.job
            if job.submitted <= now and job.gpus <= free:
                free -= job.gpus
                history.attempts.append(Attempt(now, now, now, now + job.duration))
                heapq.heappush(events, (now + job.duration, job.gpus))
        waiting = [history for history in waiting if not history.attempts]
    return Record(histories, watched)
