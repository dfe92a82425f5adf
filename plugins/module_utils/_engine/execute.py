"""The kinds of step, and running them in order."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import count

from .._inventory.problems import Problems
from .._kube.client import Client, concurrently
from .._kube.failure import Failure
from .writes import Write, send_until_no_conflict

_LONGEST_PAUSE = 1.0

Progress = Callable[[str], object]


def unheard(text: str) -> None:
    return None


@dataclass(frozen=True)
class Execution:
    client: Client
    # Seconds that each wait may take.
    timeout: float
    problems: Problems = field(default_factory=Problems)
    # Is told what the current step is doing, as often as that changes.
    progress: Progress = unheard


@dataclass(frozen=True)
class Step:
    """Steps hold only plain data, because they travel from the module that plans to the one that applies."""

    def run(self, execution: Execution) -> None:
        raise NotImplementedError

    def clean_up(self, execution: Execution) -> str:
        """Do what must not be left undone, when this step or an earlier one has failed.

        Return what is left undone, if anything. The later steps then do not clean up.
        """
        return ""


@dataclass(frozen=True)
class Writes(Step):
    """Writes that are sent at the same time."""

    writes: list[Write]

    def run(self, execution: Execution) -> None:
        sent = count(1)

        def send(write: Write) -> None:
            send_until_no_conflict(execution.client, write)
            execution.progress(f"{next(sent):,} of {len(self.writes):,} writes are done")

        concurrently(send, self.writes)


@dataclass(frozen=True)
class Wait(Step):
    # Completes "waiting for".
    what: str

    def missing(self, client: Client) -> str | None:
        """Return what is still missing, or None when the wait is over."""
        raise NotImplementedError

    def may_be_over(self, client: Client) -> bool:
        """Return False if a cheap look shows that `missing` need not be asked yet."""
        return True

    def advice(self) -> str:
        """Return what to check after a timeout."""
        return "Check the API server"

    def run(self, execution: Execution) -> None:
        client, deadline, pause = execution.client, time.monotonic() + execution.timeout, 0.1
        execution.progress(f"waiting for {self.what}")
        while time.monotonic() < deadline:
            if self.may_be_over(client):
                if not (missing := self.missing(client)):
                    return
                execution.progress(f"waiting for {self.what}: {missing}")
            time.sleep(max(0, min(pause, deadline - time.monotonic())))
            pause = min(pause * 1.5, _LONGEST_PAUSE)
        if missing := self.missing(client):
            raise Failure(
                f"Gave up after {execution.timeout:g} s of waiting for {self.what}: {missing.rstrip('.')}. "
                f"{self.advice()}, or raise gpufleet_wait_timeout. Then run again."
            )


@dataclass(frozen=True)
class Recheck(Wait):
    """Repeats a guard just before the writes that it protects. Its `missing` raises Failure instead of waiting."""


def run_steps(
    client: Client,
    steps: Iterable[Step],
    timeout: float,
    problems: Problems | None = None,
    progress: Progress = unheard,
) -> None:
    listed, problems = list(steps), problems or Problems()

    def report(number: int, text: str) -> None:
        progress(f"step {number} of {len(listed)}, {text}")

    for index, step in enumerate(listed):
        execution = Execution(client, timeout, problems, partial(report, index + 1))
        execution.progress("under way")
        try:
            step.run(execution)
        except Failure as failure:
            if note := next(filter(None, (left.clean_up(execution) for left in listed[index:])), None):
                raise Failure(f"{failure} {note}") from failure
            raise
