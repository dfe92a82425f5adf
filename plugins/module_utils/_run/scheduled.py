"""One run of the CronJob: it plans with the stored settings, and writes what time and hardware call for."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from .._cluster.reader import Reader
from .._engine.changes import Steps
from .._engine.execute import Step, Writes
from .._engine.lock import Ticket, run_locked
from .._inventory.instants import format_instant
from .._inventory.problems import Problems
from .._inventory.wording import count, join_truncated
from .._kube.client import Client
from .._kube.events import send_warning
from .._kube.failure import Failure
from .._kube.kinds import KNOWN_KINDS
from .._kube.names import SCHEDULE_NAME, SYSTEM_NAMESPACE
from .._model.schedule_record import FAILED, SUCCEEDED
from .._stages.kai.services import AnnotateServices
from .._stages.registry import read_settings
from .._stages.schedule.rights import Rights
from .._stages.schedule.stored import StoredSettings
from .pipeline import SCHEDULED_STAGES, plan_run

# Nobody waits for this run, and the probes of some waits need further rights.
_OVERRIDES = {"gpufleet_wait": False, "gpufleet_kai_install": "external"}


def scheduled_run(client: Client, folder: Path, problems: Problems, check: bool = False) -> list[str]:
    """Return the changes. The outcome is recorded in the cluster."""
    hidden: dict[str, str] = {}
    try:
        stored = StoredSettings.read(folder)
        hidden = _of_prometheus(stored)
        changes = _run(client, stored, problems, check)
        if problems.undone:
            raise Failure(" ".join([*problems.undone, f"The run made its other {count(len(changes), 'change')}."]))
    except Failure as failure:
        message = _masked(str(failure), hidden)
        if not check:
            with suppress(Failure):
                _record_failure(client, message)
        raise Failure(message) from None
    finally:
        problems.warnings = [_masked(warning, hidden) for warning in problems.warnings]
    if not check:
        _record(client, {SUCCEEDED: format_instant(datetime.now(UTC)), FAILED: None})
    return changes


def _run(client: Client, stored: StoredSettings, problems: Problems, check: bool) -> list[str]:
    faults = Problems()
    read_settings({name: value for name, value in stored.variables.items() if not name.startswith("_")}, faults)
    if paths := [error.path for error in faults.errors]:
        raise Failure(
            f"This image's collection cannot read {join_truncated(paths)} of the stored settings. Set "
            "gpufleet_schedule.image to an image of the release that runs site.yml."
        )
    # A plan of a cluster that another run has half changed could fail for a misleading cause.
    (reader := Reader(client)).read_lock()
    _require_latest(stored, reader.cluster.last_settings_id)
    plan, by_stage = plan_run(
        stored.variables | _OVERRIDES, SCHEDULED_STAGES, lambda: client, problems, is_scheduled=True
    )
    cluster = plan.context.cluster
    _require_latest(stored, cluster.last_settings_id)
    steps = _permitted(sum(by_stage.values(), Steps()), Rights(plan.context), problems)
    if not check:
        ticket = Ticket(cluster.lock_revision, makes_namespace=False, settings_id=stored.id)
        run_locked(client, ticket, steps.ordered, plan.context.settings.wait_timeout, problems)
    return list(map(str, steps.changes))


def _require_latest(stored: StoredSettings, last: str | None) -> None:
    if last != stored.id:
        raise Failure(
            "Another run has written with other settings than the stored ones, which a scheduled run would undo. If "
            "that run is over, it has failed or left out the role schedule: run all of site.yml."
        )


def _permitted(steps: Steps, rights: Rights, problems: Problems) -> Steps:
    updated = {change.write.path for change in steps.changes if change.write and change.action == "update"}
    may_send = partial(rights.may_send, updated=updated)
    ordered: list[Step] = []
    for step in steps.ordered:
        if isinstance(step, Writes):
            if writes := list(filter(may_send, step.writes)):
                ordered.append(replace(step, writes=writes))
        elif not isinstance(step, AnnotateServices):
            ordered.append(step)
    left = [c for c in steps.changes if c.ref.kind == "Service" or (c.write and not may_send(c.write))]
    if left:
        problems.warn(f"These changes are left to the next run of site.yml: {join_truncated(map(str, left), 20)}.")
    return Steps(ordered, [change for change in steps.changes if change not in left])


def _of_prometheus(stored: StoredSettings) -> dict[str, str]:
    """Return the values that messages may quote, each with its variable. They may have come from a vault."""
    names = (f"gpufleet_prometheus_{key}" for key in ("url", "token", "password"))
    return {str(stored.variables[name]).rstrip("/"): name for name in names if stored.variables.get(name)}


def _masked(text: str, hidden: dict[str, str]) -> str:
    for value, name in hidden.items():
        text = text.replace(value, name)
    return text


def _record(client: Client, data: dict[str, str | None]) -> None:
    client.patch(KNOWN_KINDS["ConfigMap"].path(SYSTEM_NAMESPACE, SCHEDULE_NAME), {"data": data}, SCHEDULE_NAME)


def _record_failure(client: Client, message: str) -> None:
    _record(client, {FAILED: format_instant(datetime.now(UTC))})
    cron_job = client.request("GET", KNOWN_KINDS["CronJob"].path(SYSTEM_NAMESPACE, SCHEDULE_NAME))
    about = {"apiVersion": "batch/v1", "kind": "CronJob", "namespace": SYSTEM_NAMESPACE, "name": SCHEDULE_NAME}
    send_warning(client, {**about, "uid": cron_job["metadata"]["uid"]}, "RunFailed", " ".join(message.split()))
