"""Keeps two runs from writing to one cluster at once, and a run from applying a plan that another has outdated.

The lock is a ConfigMap, which needs no right that a run does not have anyway. It stays when it is released, so that
its resourceVersion tells whether any run has written since a plan was read.
"""

from __future__ import annotations

import socket
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from uuid import uuid4

from .._inventory.problems import Problems
from .._kube.client import ApiError, Client, ignoring_forbidden
from .._kube.failure import Failure
from .._kube.kinds import KNOWN_KINDS
from .._kube.names import LOCK_NAME, SYSTEM_NAMESPACE
from .._kube.objects import Obj, dig, new_object
from .execute import Progress, Step, Wait, run_steps, unheard
from .writes import EnsureNamespace

RENEW_SECONDS = 5
# A holder that is silent for this long has been killed. Whoever waits measures that, so no two clocks need agree.
EXPIRY_SECONDS = 30

_CONFIG_MAPS = KNOWN_KINDS["ConfigMap"]
_PATH = _CONFIG_MAPS.path(SYSTEM_NAMESPACE, LOCK_NAME)


@dataclass(frozen=True)
class Ticket:
    """What entitles the stages of one plan to the lock."""

    # The lock's resourceVersion before the plan read anything else, or nothing if there was no lock.
    revision: str
    # Whether the plan has our namespace. A run without it does not create that only to lock.
    makes_namespace: bool
    # Stands for the run's settings. A scheduled run writes only if the last run to write had the same.
    settings_id: str = ""
    run: str = field(default_factory=lambda: uuid4().hex)


class _OvertakenError(Exception):
    """No Failure, so that no step cleans up what is now the other run's to finish."""


def run_locked(
    client: Client,
    ticket: Ticket,
    steps: Sequence[Step],
    timeout: float,
    problems: Problems | None = None,
    progress: Progress = unheard,
) -> None:
    lock = _Lock(client, ticket)

    def report(text: str) -> None:
        lock.confirm()
        progress(text)

    try:
        if not all(isinstance(step, Wait) for step in steps):
            with ignoring_forbidden():
                lock.acquire(progress)
        run_steps(client, steps, timeout, problems, report)
    except _OvertakenError as other:
        raise Failure(
            f"Another run{other} has been writing to this cluster since this run made its plan, so this run stops. "
            "Run it again when the other has ended."
        ) from None
    finally:
        lock.release()


def remove_lock(client: Client) -> None:
    with ignoring_forbidden():
        if lock := client.get(_PATH):
            client.delete(_PATH, lock["metadata"]["uid"])


class _Lock:
    def __init__(self, client: Client, ticket: Ticket) -> None:
        self._client, self._ticket = client, ticket
        # The lock as this run last wrote it, and when. None while this run does not hold it.
        self._written: Obj | None = None
        self._written_at = 0.0
        self._overtaken: _OvertakenError | None = None
        self._writing, self._released = threading.RLock(), threading.Event()

    def acquire(self, progress: Progress) -> None:
        expiry = time.monotonic() + EXPIRY_SECONDS
        while (live := self._client.get(_PATH)) and dig(live, "data", "run") != self._ticket.run:
            if live["metadata"]["resourceVersion"] != self._ticket.revision:
                raise _OvertakenError(_holder(live))
            if not dig(live, "data", "renewed") or time.monotonic() > expiry:
                break
            progress(f"waiting up to {EXPIRY_SECONDS} s to see whether another run{_holder(live)} is still alive")
            time.sleep(1)
        if not (live or self._has_namespace()):
            return
        self._write(live, _now())
        threading.Thread(target=self._keep_renewing, daemon=True).start()

    def confirm(self) -> None:
        """Raise unless the lock is still this run's. After a long pause, such as a laptop's sleep, ask the server."""
        if self._written and time.time() - self._written_at > EXPIRY_SECONDS / 2:
            self._renew()
        if self._overtaken:
            raise self._overtaken

    def release(self) -> None:
        self._released.set()
        # A lock that cannot be released expires.
        with self._writing, suppress(Failure, _OvertakenError):
            if self._written and not self._overtaken:
                self._write(self._written, "")

    def _has_namespace(self) -> bool:
        path = KNOWN_KINDS["Namespace"].path("", SYSTEM_NAMESPACE)
        exists = self._client.get(path) is not None
        if not exists and self._ticket.makes_namespace:
            EnsureNamespace(path, new_object("Namespace", SYSTEM_NAMESPACE)).send(self._client)
        return exists or self._ticket.makes_namespace

    def _keep_renewing(self) -> None:
        while not (self._released.wait(RENEW_SECONDS) or self._overtaken):
            with suppress(Failure, _OvertakenError):
                self._renew()

    def _renew(self) -> None:
        with self._writing:
            if not (self._released.is_set() or self._overtaken):
                self._write(self._written, _now())

    def _write(self, live: Obj | None, renewed: str) -> None:
        """Write the lock, unless someone else has since `live` was read."""
        ticket, began = self._ticket, time.time()
        data = {"run": ticket.run, "host": socket.gethostname(), "renewed": renewed, "settings": ticket.settings_id}
        try:
            if live:
                unchanged = {"resourceVersion": live["metadata"]["resourceVersion"]}
                self._written = self._client.patch(_PATH, {"metadata": unchanged, "data": data})
            else:
                lock = new_object("ConfigMap", LOCK_NAME, SYSTEM_NAMESPACE, data=data)
                self._written = self._client.create(_CONFIG_MAPS.path(SYSTEM_NAMESPACE), lock)
        except ApiError as error:
            if error.status not in (404, 409):
                raise
            # A write whose reply was lost meets itself when it is repeated.
            if (live := self._client.get(_PATH)) and dig(live, "data", "run") != self._ticket.run:
                self._overtaken = _OvertakenError(_holder(live))
                raise self._overtaken from None
            if error.status == 404 and not self._written:
                raise
            self._write(live, renewed)
        self._written_at = began


def _holder(lock: Obj) -> str:
    return f", from {host}," if (host := dig(lock, "data", "host")) else ""


def _now() -> str:
    return datetime.now(UTC).isoformat()
