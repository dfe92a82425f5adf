"""What a replay is given and what it records. Times are seconds from the start of the replay."""

import math
from dataclasses import dataclass, field


class ReplayError(Exception):
    """The sandbox is not as a replay needs it."""


@dataclass(frozen=True)
class Job:
    submitted: float
    duration: float
    gpus: int
    team: str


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

    jobs: tuple[Job, ...]
    seconds: float
    drain: float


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
    # The start of the replay, in Unix time.
    began: float = 0
