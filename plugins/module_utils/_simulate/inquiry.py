"""What the module `simulate` does: validate, plan, play and render."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from .._cluster.reader import Reader
from .._insight.report.wording import printable
from .._inventory.playbook_variables import REPORT_ROWS, SIMULATION_FIELDS
from .._inventory.problems import Problems
from .._inventory.settings import Settings
from .._inventory.wording import MOST_ROWS, count, join_truncated
from .._kube import yaml_text
from .._kube.client import Client
from .._kube.download import fetch
from .._kube.failure import Failure
from .._kube.objects import Obj
from .._kube.packing import pack
from .._stages.registry import read_settings
from . import hardware as nodes
from .figures import figures
from .history import History, read_history
from .page import simulation_page
from .planning import plan_at
from .tables import sides_of, simulation_lines
from .timeline import Timeline

_AGAINST = "gpufleet_simulate_against"
# Too large for a task's result. The JSON file has them.
_ONLY_IN_FILES = ("jobs", "in_use", "waiting")


def simulate(
    variables: dict[str, Any],
    cluster: str,
    connect: Callable[[], Client],
    problems: Problems,
    say: Callable[[str], None],
) -> dict[str, Any]:
    """`say` is told how far the simulation is."""
    given = _options(variables, SIMULATION_FIELDS, problems)
    rows = REPORT_ROWS.read(variables.get("gpufleet_report_rows"), "gpufleet_report_rows", problems) or 4 * MOST_ROWS
    if not given["history"] and not problems.has_error_at("gpufleet_simulate_history"):
        problems.error("gpufleet_simulate_history", "is required: a CSV file of jobs, or the output of sacct.")
    inventories = [read_settings(variables, problems)]
    problems.raise_errors()
    history, hardware = read_history(Path(given["history"])), _hardware(given["nodes"], connect)
    began = history.began or inventories[0].now or datetime.now(UTC).replace(microsecond=0)
    notes = list(history.notes)

    def timeline(settings: Settings, hardware: nodes.Hardware, checkpoint: float | None) -> Timeline:
        declared = {pool.name for pool in settings.pools}
        notes.extend(f"The inventory declares no pool {n}." for n in hardware.counted if declared and n not in declared)
        return Timeline(history, began, lambda at: plan_at(settings, hardware, at, Problems()), checkpoint)

    # Both are planned before either is played.
    timelines = [timeline(inventories[0], hardware, given["checkpoint"])]
    if given["against"]:
        try:
            other = _variables_in(given["against"])
            inventories.append(read_settings({**variables, **other}, problems))
            own = _options(other, ("nodes", "checkpoint"), problems)
            problems.raise_errors()
            hardware = _hardware(own["nodes"], connect) if own["nodes"] else hardware
            timelines.append(timeline(inventories[1], hardware, own["checkpoint"] or given["checkpoint"]))
        except Failure as failure:
            raise Failure(f"With {_AGAINST} ({given['against']}): {failure}") from None
    first, *second = (figures(each.play(_reporter(say, history, number))) for number, each in enumerate(timelines, 1))
    result = {**first, **({"against": second[0]} if second else {})}
    result["notes"] = printable([*dict.fromkeys(notes), *_notes(result, inventories)])

    returned = {"changed": False, "simulation": _summary(result), "lines": simulation_lines(result, rows)}
    if given["dest"]:
        texts = {"html": simulation_page(result, cluster), "json": json.dumps({"cluster": cluster, **result}) + "\n"}
        returned["_files"] = pack({"dir": given["dest"], "texts": texts})
    return returned


def _options(variables: Obj, keys: Iterable[str], problems: Problems) -> Obj:
    names = {key: f"gpufleet_simulate_{key}" for key in keys}
    return {key: SIMULATION_FIELDS[key].read(variables.get(name), name, problems) for key, name in names.items()}


def _hardware(given: dict[str, str] | str | None, connect: Callable[[], Client]) -> nodes.Hardware:
    if given:
        return nodes.counted(given) if isinstance(given, dict) else nodes.from_file(given)
    reader = Reader(connect())
    reader.read_hardware()
    return nodes.repaired(reader.cluster)


def _variables_in(path: str) -> Obj:
    if b"{{" in (text := fetch(path)):
        raise Failure("it has a template, and those are not filled in here. Write the values themselves.")
    try:
        content = yaml_text.load(text)
    except ValueError as error:
        raise Failure(f"it {error}.") from None
    found = {k: v for k, v in content.items() if str(k).startswith("gpufleet_")} if isinstance(content, dict) else {}
    if not found:
        raise Failure("it sets no variable that starts with gpufleet_. Write it like a file of group_vars.")
    return found


def _reporter(say: Callable[[str], None], history: History, inventory: int) -> Callable[[int], None]:
    said = time.monotonic()

    def report(left: int) -> None:
        nonlocal said
        if time.monotonic() > said + 1:
            said = time.monotonic()
            say(f"inventory {inventory}: {len(history.jobs) - left:,} of {len(history.jobs):,} jobs have ended")

    return report


def _summary(side: Obj) -> Obj:
    kept = {key: value for key, value in side.items() if key not in _ONLY_IN_FILES}
    return kept | ({"against": _summary(side["against"])} if "against" in side else {})


def _notes(result: Obj, inventories: list[Settings]) -> Iterator[str]:
    for where, side, settings in zip(("", "With the other inventory: "), sides_of(result), inventories, strict=False):
        for why, number in side["refused"].items():
            yield f"{where}{count(number, 'job')} would be refused, as {why}."
        if ignored := join_truncated(side["ignored"]):
            yield f"{where}Jobs were played without {ignored}, as no pool or priority class has such a name."
        if stuck := side["total"]["unfinished"] - sum(side["refused"].values()):
            yield f"{where}{count(stuck, 'job')} never ended, so the waits leave them out."
        if cut_off := side["total"]["cut_off"]:
            yield f"{where}{count(cut_off, 'job')} ended early, at their queue's time limit."
        if budgets := [team.name for team in settings.teams if team.budget and team.budget.when_spent != "warn"]:
            yield f"{where}Budgets are not simulated, so nothing holds back {join_truncated(budgets)}."
        if others := [pool.name for pool in settings.pools if pool.scheduler != "kueue"]:
            yield f"{where}Only Kueue is simulated, though it does not schedule {join_truncated(others)}."
