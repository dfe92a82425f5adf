"""Plays a history on the model of Kueue's scheduler, and adds what takes time: runs, timeouts and reservations."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cache
from heapq import heappop, heappush
from itertools import count

from .._inventory.durations import seconds_in
from .._kube.objects import dig
from .._model.scheduling.lines import Job
from .._model.scheduling.workload import Condition, Workload
from .history import History, PastJob
from .planning import Planned
from .spreading import Spreading
from .submissions import Kind, Submissions

# A job that the model finds evicted again and again in one instant is left out for this long.
_PAUSE_IN_A_LOOP = 60
# Without any job that runs for this long, the jobs that only time out are given up.
_GIVE_UP_AFTER = 7 * 86_400


@dataclass(slots=True)
class Attempt:
    """One admission of a job. Times are seconds from the first submission."""

    pool: str
    admitted: float
    # When all its pods ran, if they ever did.
    started: float | None = None
    stopped: float = math.inf
    is_evicted: bool = False
    # The seconds of work that an eviction has undone.
    lost: float = 0


@dataclass(slots=True)
class Run:
    """What becomes of one job."""

    job: PastJob
    kind: Kind
    attempts: list[Attempt] = field(default_factory=list)
    # The seconds of work that it has saved, and those for which it has been admitted.
    saved: float = 0
    admitted_for: float = 0
    timeouts: int = 0
    ended: float | None = None
    is_cut_off: bool = False

    @property
    def current(self) -> Attempt | None:
        return self.attempts[-1] if self.attempts and self.attempts[-1].stopped == math.inf else None


@dataclass(frozen=True)
class Outcome:
    # In the order of the history.
    runs: list[Run]
    # Each plan, with the time from which it held.
    plans: list[tuple[float, Planned]]


class Timeline:
    def __init__(
        self, history: History, began: datetime, plan_at: Callable[[datetime], Planned], checkpoint: float | None
    ) -> None:
        # Each plan serves twice: for the limits that jobs meet, and when its time comes.
        self._began, self._plan_at, self._checkpoint = began, cache(plan_at), checkpoint
        planned = plan_at(began)
        self._runs = list(self._submitted(history, planned))
        self._plans, self._scheduler = [(0.0, planned)], planned.situation.scheduler(())
        self._spreading, self._now = Spreading(planned.pools), 0.0
        # Each is a time, a tie-breaker, what happens, to which job, and in which of its attempts.
        self._events: list[tuple[float, int, Callable[[int], None], int, Attempt | None]] = []
        self._order, self._unfinished = count(), sum(not run.kind.refusal for run in self._runs)
        # The latest time at which a job is submitted, or would end if it were left to run.
        self._last_change = max(job.submitted for job in history.jobs)
        waiting = dig(planned.situation.kueue.config, "waitForPodsReady")
        self._timeout = seconds_in(dig(waiting, "timeout")) if planned.situation.kueue.waits_for_pods else 0
        self._first_pause = dig(waiting, "requeuingStrategy", "backoffBaseSeconds") or 60
        self._longest_pause = dig(waiting, "requeuingStrategy", "backoffMaxSeconds") or 3600

    def _submitted(self, history: History, planned: Planned) -> Iterator[Run]:
        """Each job meets the limits of the plan that holds when it is submitted."""
        times, submissions = [0.0], [Submissions(planned, history)]
        last = max(job.submitted for job in history.jobs)
        while (until := planned.until) and (time := (until - self._began).total_seconds()) <= last:
            times.append(time)
            submissions.append(Submissions(planned := self._plan_at(until), history))
        return (Run(job, submissions[bisect_right(times, job.submitted) - 1].kind(job)) for job in history.jobs)

    def play(self, progress: Callable[[int], None] = lambda _: None) -> Outcome:
        """`progress` is told how many jobs are left."""
        for index, run in enumerate(self._runs):
            if not run.kind.refusal:
                self._at(run.job.submitted, self._submit, index)
        self._await_boundary()
        while self._events and self._unfinished:
            self._scheduler.elapse(self._events[0][0] - self._now)
            self._now = self._events[0][0]
            while self._events and self._events[0][0] == self._now:
                _, _, happen, index, attempt = heappop(self._events)
                if not attempt or attempt.stopped == math.inf:
                    happen(index)
            self._schedule()
            progress(self._unfinished)
        for attempt in filter(None, (run.current for run in self._runs)):
            attempt.stopped = self._now
        return Outcome(self._runs, self._plans)

    def _at(self, time: float, happen: Callable[[int], None], index: int, attempt: Attempt | None = None) -> None:
        if time < math.inf:
            heappush(self._events, (time, next(self._order), happen, index, attempt))

    def _instant(self, seconds: float) -> str:
        return (self._began + timedelta(seconds=seconds)).isoformat(timespec="seconds")

    def _workload(self, index: int) -> Workload:
        run, name = self._runs[index], f"{index:08}"
        ref = run.kind.workload.ref._replace(name=name)
        return replace(run.kind.workload, ref=ref, owners=(ref,), created=self._instant(run.job.submitted), uid=name)

    def _submit(self, index: int) -> None:
        self._scheduler.submit(self._workload(index))

    def _withdraw(self, index: int) -> None:
        self._scheduler.end(self._runs[index].kind.workload.ref._replace(name=f"{index:08}"))

    def _schedule(self) -> None:
        self._scheduler.settle()
        for job in self._scheduler.take_moved():
            index = int(job.workload.uid)
            if job.evictions and self._runs[index].current:
                self._stop(index, is_evicted=True)
            if job.held is not None and not self._runs[index].current:
                self._admit(index, job)
            elif job.evictions and job.has_left:
                self._withdraw(index)
                self._at(self._now + _PAUSE_IN_A_LOOP, self._submit, index)
            job.evictions = 0
        for index in self._spreading.bind():
            self._start(index)

    def _admit(self, index: int, job: Job) -> None:
        run, pool = self._runs[index], next(iter(job.held or ()))[0]
        run.attempts.append(attempt := Attempt(pool, self._now))
        self._at(self._now + run.kind.time_limit - run.admitted_for, self._cut_off, index, attempt)
        if job.placement:
            self._start(index)
            return
        [(device, amount)] = run.kind.pod_set.per_pod.items()
        self._spreading.add(index, pool, device, amount, run.kind.pod_set.pods)
        self._at(self._now + (self._timeout or math.inf), self._time_out, index, attempt)

    def _start(self, index: int) -> None:
        run = self._runs[index]
        run.attempts[-1].started = self._now
        self._at(end := self._now + run.job.duration - run.saved, self._finish, index, run.attempts[-1])
        self._last_change = max(self._last_change, end)

    def _stop(self, index: int, is_evicted: bool) -> None:
        run, attempt = self._runs[index], self._runs[index].attempts[-1]
        attempt.stopped, attempt.is_evicted = self._now, is_evicted
        run.admitted_for += self._now - attempt.admitted
        worked = 0 if attempt.started is None else self._now - attempt.started
        if is_evicted:
            attempt.lost = worked % self._checkpoint if self._checkpoint else worked
        run.saved += worked - attempt.lost
        self._spreading.remove(index)

    def _finish(self, index: int) -> None:
        self._stop(index, is_evicted=False)
        self._withdraw(index)
        self._runs[index].ended = self._now
        self._unfinished -= 1

    def _cut_off(self, index: int) -> None:
        self._finish(index)
        self._runs[index].is_cut_off = self._runs[index].saved < self._runs[index].job.duration

    def _time_out(self, index: int) -> None:
        if (run := self._runs[index]).attempts[-1].started is None:
            self._stop(index, is_evicted=True)
            self._withdraw(index)
            pause, run.timeouts = min(self._longest_pause, self._first_pause << min(run.timeouts, 30)), run.timeouts + 1
            # A job that Kueue keeps giving a pool whose nodes are too small would be tried for ever.
            if self._now < self._last_change + _GIVE_UP_AFTER:
                self._at(self._now + pause, self._submit, index)

    def _await_boundary(self) -> None:
        if until := self._plans[-1][1].until:
            self._at((until - self._began).total_seconds(), self._plan_again, -1)

    def _plan_again(self, _: int) -> None:
        """Stand in for the run of site.yml that a reservation needs when it begins or ends."""
        self._schedule()
        planned = self._plan_at(self._plans[-1][1].until or self._began)
        self._plans.append((self._now, planned))
        workloads = list(map(self._as_it_stands, self._scheduler.jobs.values()))
        self._scheduler = planned.situation.scheduler(workloads, self._scheduler.turns)
        self._scheduler.take_moved()
        self._scheduler.wake()
        self._await_boundary()

    def _as_it_stands(self, job: Job) -> Workload:
        workload, attempt = self._workload(index := int(job.workload.uid)), self._runs[index].current
        if not (attempt and job.held):
            return workload
        domains = tuple((leaf.name, pods) for leaf, _, pods in job.placement)
        return replace(
            workload,
            cluster_queue=job.line.account.name,
            held=job.held,
            pod_sets=(replace(workload.pod_sets[0], flavor=attempt.pool, domains=domains),),
            reserved=Condition(True, since=self._instant(attempt.admitted)),
        )
