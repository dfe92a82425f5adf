"""What a replay is given and what it records. Times are seconds from the start of the replay."""

import hashlib
import math
from dataclasses import dataclass, field

LARGE = 8
MAX_REPLAYED_JOBS = 5_000


class ReplayError(Exception):
    """A fault that the user can mend. It is shown without a traceback."""


@dataclass(frozen=True)
class Job:
    submitted: float
    duration: float
    gpus: int
    team: str
    priority: str = ""


@dataclass(frozen=True)
class Pool:
    name: str
    gpus: int
    node_gpus: int
    quotas: dict[str, float]

    def pods(self, gpus: int) -> tuple[int, int]:
        """Return a job's number of pods and the GPUs of each. A job larger than a node takes whole nodes."""
        return math.ceil(gpus / self.node_gpus), min(gpus, self.node_gpus)


@dataclass(frozen=True)
class Trace:
    """Jobs arrive for `seconds`. Those that still wait are then watched for at most `drain` more."""

    name: str
    jobs: tuple[Job, ...]
    seconds: float
    drain: float

    def fingerprint(self, pool: Pool) -> str:
        """Runs are comparable only if this is equal."""
        facts = (self.jobs, float(self.seconds), float(self.drain), pool.gpus, pool.node_gpus)
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:12]


@dataclass
class Attempt:
    """One admission of a job. A time of None means that the job did not get that far."""

    admitted: float
    placed: float | None = None  # All pods have a node.
    started: float | None = None  # All pods run.
    ended: float | None = None
    evicted: bool = False
    unschedulable: bool = False  # The scheduler found no node for one of its pods.


@dataclass
class History:
    job: Job
    attempts: list[Attempt] = field(default_factory=list)
    # When Kueue admitted it, and when it gave the quota back, in turn. That is a little after its pods have ended.
    holding: list[float] = field(default_factory=list)


@dataclass
class Record:
    histories: list[History]
    watched: float
    submit_lags: list[float] = field(default_factory=list)
    start_lags: list[float] = field(default_factory=list)
    end_lags: list[float] = field(default_factory=list)
    cpu_seconds: float = 0
    # The start of the replay, in Unix time.
    began: float = 0
    refusals: list[str] = field(default_factory=list)
