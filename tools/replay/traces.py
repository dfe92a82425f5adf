"""The traces of a comparison, fitted to its pool."""

from collections.abc import Sequence
from dataclasses import dataclass

from . import philly, scaling
from .generator import generate
from .model import Job, Pool, ReplayError, Trace

_GENERATED_LOAD = 1.0
_PHILLY_LOADS = (0.9, 1.2)


@dataclass(frozen=True)
class Fitting:
    """Without `loads`, each kind of trace has its own default."""

    pool: Pool
    seconds: float
    drain: float
    loads: Sequence[float] = ()

    def generated(self, seed: int) -> list[Trace]:
        return [
            self._trace(f"seed-{seed}@{load:.0%}", generate(seed, load, self.pool, self.seconds))
            for load in self.loads or [_GENERATED_LOAD]
        ]

    def from_philly(self, jobs: Sequence[Job], tuning: bool) -> list[Trace]:
        traces = []
        for week, window in philly.windows(jobs, tuning).items():
            fitting = [job for job in scaling.on_whole_nodes(window, self.pool) if job.gpus <= self.pool.gpus]
            short = scaling.compress(fitting, philly.WEEK / self.seconds, scaling.LONGEST)
            dealt = scaling.deal_teams(short, self.pool)
            traces += self._at_loads(f"philly-{week}", dealt, self.loads or _PHILLY_LOADS)
        return traces

    def from_history(self, name: str, jobs: Sequence[Job]) -> list[Trace]:
        """The last job arrives at nine tenths of the replay, so that it has time to count."""
        whole = scaling.on_whole_nodes(jobs, self.pool)
        if (largest := max(job.gpus for job in whole)) > self.pool.gpus:
            raise ReplayError(f"{name} has a job of {largest} GPUs, but the pool has {self.pool.gpus}. See --nodes.")
        short = scaling.compress(whole, max(1, jobs[-1].submitted / (0.9 * self.seconds)))
        if not {job.team for job in short} <= self.pool.quotas.keys():
            short = scaling.deal_teams(short, self.pool)
        return self._at_loads(name, short, self.loads) or [self._trace(name, scaling.sample(short))]

    def _at_loads(self, name: str, jobs: Sequence[Job], loads: Sequence[float]) -> list[Trace]:
        return [
            self._trace(f"{name}@{load:.0%}", scaling.to_load(jobs, load, self.pool, self.seconds)) for load in loads
        ]

    def _trace(self, name: str, jobs: Sequence[Job]) -> Trace:
        if not jobs:
            raise ReplayError(f"The jobs of {name} are too short to replay in {self.seconds:g} s. Raise --seconds.")
        return Trace(name, tuple(jobs), self.seconds, self.drain)
