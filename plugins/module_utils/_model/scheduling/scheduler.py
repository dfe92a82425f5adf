"""Kueue's scheduler: in each cycle the first job of every queue is nominated, and they then get their turn in order."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import replace
from operator import le

from ..._kube.kueue_api import is_stopped
from ..._kube.objects import Ref
from ..quota_tree import Key
from .lines import Job, Line, seconds, without
from .nomination import Nomination, Nominator
from .order import in_order
from .preemption import Preemption
from .queues import Queues
from .topology import Nodes, Placement, is_free
from .turns import Turns, takes_turns
from .workload import Workload

# Kueue can evict and admit the same jobs without end. The model stops trying a job after this many evictions.
_MOST_EVICTIONS = 4
# Jobs that would evict the same victims get them one after another. With more of them, each is nominated only when
# its turn comes, and not after every eviction, which would take quadratic time.
_MOST_RENOMINATED = 8
# With more queues than this, the waiting jobs wake once all evictions are over, and not after each.
_MOST_WOKEN = 40
# Kueue says this of a job that would fit, but for room that it holds for another. It tries that job again and again.
_IS_OVERTAKEN = "no longer fits after processing another workload"


class Scheduler:
    """Begins as a Kueue that has tried every waiting job. It changes the ledger of `queues`, which must be empty."""

    def __init__(self, queues: Queues, nodes: Nodes, turns: Turns | None, workloads: Iterable[Workload]) -> None:
        self._queues, self._nodes, tree = queues, nodes, queues.ledger.tree
        self.turns = turns
        self.jobs: dict[Ref, Job] = {}
        self._moved: dict[Job, None] = {}
        self.lines: dict[str, Line] = {}
        for name, node in tree.queues.items():
            # Kueue admits nothing below a cycle of cohorts.
            spec = queues.spec("ClusterQueue", name) | ({"stopPolicy": "Hold"} if tree.ancestors(node) is None else {})
            self.lines[name] = Line(queues.ledger.account(name), spec, turns if takes_turns(spec) else None)
        self._preemption = Preemption({line.account: line for line in self.lines.values()}, queues.fair_strategies)
        self._nominator = Nominator(queues, nodes, self._preemption)
        # Counts the starts and ends of jobs. A nomination is good while it stays the same.
        self._changes = 0
        self._nominated: dict[Line, tuple[object, Nomination]] = {}
        self._failed: dict[Hashable, list[Nomination]] = defaultdict(list)
        # The queues that may have a job to try.
        self._awake: dict[Line, None] = {}
        self._wake_is_due = False
        # The nominations whose victims are being stopped, and those that want some of the same victims.
        self._preempting: list[Nomination] = []
        self._next_to_preempt: dict[Line, Nomination] = {}
        self._postponed: dict[Line, Nomination] = {}
        # What the current cycle has set aside, and the nominations that it admits.
        self._reserved: list[Job] = []
        self._starting: list[Nomination] = []
        # In seconds, and later than any real start.
        self._now = 1e12
        self._most_flavors = len(queues.objects.of("ResourceFlavor"))
        waiting = [job for job in map(self._add, workloads) if job and job.is_waiting]
        busy = {job.line for job in waiting if _IS_OVERTAKEN in job.workload.reserved.message}
        for job in waiting:
            if job.line not in busy:
                job.line.set_aside(job)

    def submit(self, workload: Workload) -> None:
        if job := self._add(workload):
            self._note_new_status(job.line)

    def end(self, ref: Ref) -> None:
        job = self.jobs.pop(ref)
        job.has_left = True
        if job.held is not None:
            self._stop(job)
            self.wake()

    def elapse(self, seconds: float) -> None:
        """Let time pass while no job starts or stops."""
        self._now += seconds
        if self.turns:
            running = (job for line in self.lines.values() if line.turns for job in line.running)
            self.turns.elapse(seconds, [(job.workload, job.held or {}) for job in running])

    def take_moved(self) -> list[Job]:
        """Return the jobs that have started or stopped since this was last called."""
        moved, self._moved = self._moved, {}
        return list(moved)

    def wake(self) -> None:
        """Have every waiting job tried again, as Kueue does a second after a job has ended or a queue has changed."""
        self._wake_is_due = True

    def settle(self) -> dict[Ref, Workload]:
        """Schedule until nothing changes. Return what was evicted, each with the workload that first evicted it."""
        evicted: dict[Ref, Workload] = {}
        while True:
            idle, self._now = 0, self._now + 1
            # The first job of a strict queue is tried all the time, and so has its turn before the others wake.
            # A job goes through its flavors one cycle after another.
            while idle <= self._most_flavors and self._awake:
                idle = 0 if self._cycle() else idle + 1
            # Pods take longer than that second to stop.
            if self._wake_is_due and not (self._preempting and len(self.lines) > _MOST_WOKEN):
                self._wake_lines()
            elif self._preempting:
                self._release_victims(evicted)
            else:
                return evicted

    def _note_new_status(self, line: Line) -> None:
        """Any change to a queue's status has Kueue load the cohorts above it again, but for the root."""
        if line.account.parent and line.account.parent.parent:
            self.wake()

    def _wake_lines(self) -> None:
        self._wake_is_due = False
        busy = {each.job.line for each in self._preempting} | self._next_to_preempt.keys()
        self._awake |= dict.fromkeys(line for line in self.lines.values() if line.wake() and line not in busy)

    def _add(self, workload: Workload) -> Job | None:
        local_queue = {"spec": self._queues.spec("LocalQueue", workload.local_queue, workload.ref.namespace)}
        if not (line := self.lines.get(self._queues.cluster_queue(workload) or "")):
            return None
        has_left = not workload.active or is_stopped(local_queue)
        job = self.jobs[workload.ref] = Job(workload, line, self._queues.rank(workload), has_left=has_left)
        # A workload that is being evicted is about to wait again.
        if workload.cluster_queue and not workload.evicted.holds:
            self._start(job, workload.held, self._nodes.placement_of(workload), seconds(workload.reserved.since))
            if line.turns:
                line.turns.runs(workload)
        else:
            line.push(job)
            self._awake[line] = None
        return job

    def _start(self, job: Job, held: dict[Key, int], placement: Placement, since: float) -> None:
        job.held, job.placement, job.next_flavors = held, placement, ()
        job.eviction_order = True, job.workload.priority, -since, job.workload.uid
        job.count(1)
        job.line.started(job)
        self._changed(job)

    def _stop(self, job: Job) -> None:
        job.count(-1)
        job.held, job.placement = None, []
        job.line.stopped(job)
        self._changed(job)

    def _changed(self, job: Job) -> None:
        self._changes += 1
        self._moved[job] = None
        self._failed.clear()
        self._preemption.forget(job.line.account)

    def _release_victims(self, evicted: dict[Ref, Workload]) -> None:
        for nomination in self._preempting:
            self._awake[nomination.job.line] = None
            for victim in nomination.victims:
                evicted.setdefault(victim.workload.ref, nomination.job.workload)
                self._requeue(victim)
        self._awake |= dict.fromkeys(self._next_to_preempt)
        self._postponed = self._next_to_preempt if len(self._next_to_preempt) > _MOST_RENOMINATED else {}
        self._preempting, self._next_to_preempt = [], {}

    def _requeue(self, victim: Job) -> None:
        self._stop(victim)
        victim.evictions += 1
        victim.has_left |= victim.evictions >= _MOST_EVICTIONS
        # Its LocalQueue may lead to another ClusterQueue by now.
        victim.line = self.lines.get(self._queues.next_cluster_queue(victim.workload) or "", victim.line)
        victim.line.push(victim)
        self._awake[victim.line] = None
        self.wake()

    def _cycle(self) -> bool:
        """Run one cycle, and tell whether it has changed anything."""
        heads = [job for line in self._awake if not line.is_stopped and (job := line.head())]
        self._awake = dict.fromkeys(job.line for job in heads)
        nominations = list(map(self._nomination, heads))
        hopeless = [each for each in nominations if not each.is_possible]
        if not any(each.can_start for each in nominations):
            hopeless = nominations
        changes = sum(map(self._decline, hopeless))
        if len(hopeless) < len(nominations):
            for each in self._preempting:
                self._reserve(each, each.needs, each.placement)
            order = in_order(
                [each for each in nominations if each.is_possible], self._preemption.strategies is not None
            )
            changes += sum(map(self._take_turn, order))
            self._count_reserved(-1)
            for each in self._starting:
                self._admit(each)
            self._reserved, self._starting = [], []
        return changes > 0

    def _nomination(self, job: Job) -> Nomination:
        if (postponed := self._postponed.get(job.line)) and postponed.job is job:
            return postponed
        self._postponed.pop(job.line, None)
        state = job, job.next_flavors, self._changes
        if job.line not in self._nominated or self._nominated[job.line][0] != state:
            self._nominated[job.line] = state, self._nominate(job)
        return self._nominated[job.line][1]

    def _nominate(self, job: Job) -> Nomination:
        """A job cannot start if a smaller one like it cannot, as long as nothing has changed."""
        failed = self._failed[job.line, job.likeness, job.next_flavors]
        for each in failed:
            if all(map(le, each.job.requests, job.requests)):
                return replace(each, job=job)
        if not (nomination := self._nominator.nominate(job)).can_start:
            failed.append(nomination)
        return nomination

    def _take_turn(self, nomination: Nomination) -> bool:
        job, line = nomination.job, nomination.job.line
        if line in self._postponed:
            if self._preempting or self._starting:
                return bool(self._preempting) and self._wait_for_victims(nomination)
            del self._postponed[line]
            self._count_reserved(-1)
            nomination = self._nomination(job)
            self._count_reserved(1)
        if nomination.can_start and self._fits(nomination) == (True, False):
            nomination = self._nominator.nominate(job, keeping=nomination)
        if not nomination.can_start:
            self._hold_room_for(nomination)
            return self._decline(nomination)
        job.next_flavors = nomination.next_flavors
        if self._are_taken(nomination.victims) or self._fits(nomination) != (True, True):
            return bool(self._preempting and nomination.victims) and self._wait_for_victims(nomination)
        self._reserve(nomination, nomination.needs, nomination.placement)
        if nomination.victims:
            line.preemptor, job.next_flavors = job, ()
            self._preempting.append(nomination)
            del self._awake[line]
            for victim in nomination.victims:
                victim.line.stopping(victim)
            self._changes += 1
            self._failed.clear()
        else:
            self._starting.append(nomination)
        return True

    def _are_taken(self, victims: list[Job]) -> bool:
        return any(victim.is_stopping for victim in victims)

    def _wait_for_victims(self, nomination: Nomination) -> bool:
        line, nomination.job.next_flavors = nomination.job.line, ()
        self._next_to_preempt[line] = nomination
        del self._awake[line]
        return True

    def _fits(self, nomination: Nomination) -> tuple[bool, bool]:
        """Tell whether its quota, and its nodes, are still free after the earlier turns of this cycle."""
        account = nomination.job.line.account
        with without({victim for each in (*self._preempting, nomination) for victim in each.victims}):
            has_quota = all(amount <= account.available(key) for key, amount in nomination.needs.items())
            return has_quota, is_free(nomination.placement)

    def _decline(self, nomination: Nomination) -> bool:
        job = nomination.job
        job.next_flavors = nomination.next_flavors
        if not job.next_flavors:
            job.line.set_aside(job)
        return not (job.next_flavors or job.line.is_strict)

    def _hold_room_for(self, nomination: Nomination) -> None:
        """Keep the later jobs of this cycle from taking what a job waits for, unless it could evict them all."""
        job, account = nomination.job, nomination.job.line.account
        if not nomination.is_possible or (job.line.reclaims == "Any" and job.line.preemptor is not job):
            return
        if (placement := self._nominator.on_empty_nodes(nomination)) is not None:
            room = {key: account.ceiling(key, bool(nomination.borrowing)) for key in nomination.needs}
            needs = {key: max(0, min(amount, room[key])) for key, amount in nomination.needs.items()}
            self._reserve(nomination, needs, placement)

    def _reserve(self, nomination: Nomination, needs: dict[Key, int], placement: Placement) -> None:
        self._reserved.append(Job(nomination.job.workload, nomination.job.line, (), needs, placement))
        self._reserved[-1].count(1)
        self._preemption.forget(nomination.job.line.account)

    def _count_reserved(self, times: int) -> None:
        for each in self._reserved:
            each.count(times)
            self._preemption.forget(each.line.account)

    def _admit(self, nomination: Nomination) -> None:
        job, line = nomination.job, nomination.job.line
        self._start(job, nomination.needs, nomination.placement, self._now)
        self._note_new_status(line)
        line.preemptor = None if line.preemptor is job else line.preemptor
        if line.turns:
            line.turns.admitted(job.workload, nomination.needs)
