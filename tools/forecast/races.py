"""The model with the timing left to chance, to tell Kueue's races and ties from faults of the model."""

from collections.abc import Callable
from functools import partial
from random import Random

from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.objects import Ref
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.scheduling.lines import Job, Line
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.scheduling.queues import Queues
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.scheduling.scheduler import Scheduler
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.scheduling.situation import Situation
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.scheduling.topology import Nodes
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.scheduling.turns import Turns
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.scheduling.workload import Workload


class Racing(Scheduler):
    """Decides by the model's rules. But between any two cycles a victim may stop, the waiting jobs may wake, or a held
    queue may be released. Equal shares of departments, and equal use of users, are in a random order.
    """

    def __init__(self, situation: Situation, workloads: list[Workload], chance: Random, is_held: bool) -> None:
        queues = Queues(situation.objects, situation.kueue, ())
        turns = Turns((situation.kueue.config or {})["admissionFairSharing"], situation.objects, situation.live)
        super().__init__(queues, Nodes(queues, situation.nodes, {}), turns, workloads)
        self._chance, self._to_come = chance, list[Callable[[], None]]()
        turns._used = {user: used and used + chance.random() * 1e-6 for user, used in sorted(turns._used.items())}
        for cohort in dict.fromkeys(each for line in self.lines.values() for each in line.account.path[1:]):
            cohort.name = str(chance.random())
        for line in self.lines.values() if is_held else ():
            line.is_stopped = True
            self._to_come.append(partial(self._release, line))

    def settle(self) -> dict[Ref, Workload]:
        evicted: dict[Ref, Workload] = {}
        idle, haste, stopping = 0, self._chance.choice([0.05, 0.2, 0.6]), set[Job]()
        while True:
            self._now += self._chance.random() < 0.3
            is_calm = idle > self._most_flavors + 1
            if (self._to_come or self._wake_is_due) and (is_calm or self._chance.random() < haste):
                index = self._chance.randrange(len(self._to_come) + self._wake_is_due)
                (self._to_come.pop(index) if index < len(self._to_come) else self._wake_lines)()
                idle = 0
                continue
            if is_calm:
                return evicted
            started = len(self._moved), self._set_aside
            has_changed = self._cycle() and not self._preempting
            idle = 0 if has_changed or started != (len(self._moved), self._set_aside) else idle + 1
            # Kueue nominates a job anew in every cycle until its victims have stopped.
            for nomination in self._preempting:
                for victim in (each for each in nomination.victims if each not in stopping):
                    evicted.setdefault(victim.workload.ref, nomination.job.workload)
                    stopping.add(victim)
                    self._to_come.append(partial(self._stopped, victim, stopping))
            self._awake |= dict.fromkeys([*(each.job.line for each in self._preempting), *self._next_to_preempt])
            self._preempting.clear()
            self._next_to_preempt.clear()

    @property
    def _set_aside(self) -> int:
        return sum(len(line._shapes_aside) for line in self.lines.values())

    def _are_taken(self, victims: list[Job]) -> bool:
        return any(victim in each.victims for each in self._preempting for victim in victims)

    def _stopped(self, victim: Job, stopping: set[Job]) -> None:
        stopping.remove(victim)
        self._requeue(victim)

    def _release(self, line: Line) -> None:
        line.is_stopped, self._awake[line] = False, None
        # A change of priority puts a job back into its queue at once.
        if self._chance.random() < 0.7:
            line.wake()
        self._changes += 1
        self._failed.clear()
        self.wake()
