"""Reads a job trace from a CSV file."""

import csv
import datetime
import math
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from .model import Job, ReplayError

MAX_BYTES = 64 * 2**20
MAX_ROWS = 500_000
MAX_GPUS = 100_000
COLUMNS = {name: name for name in ("submitted", "duration", "gpus", "team")}
# A spreadsheet stores the dates of the years 2000 to 2100 as these numbers of days.
_FIRST_DAY, _LAST_DAY = 36_526, 73_051
_NUMBER = re.compile(r"\d+(\.\d+)?([eE][+-]?\d+)?", re.ASCII)


def read_trace(path: Path, columns: Mapping[str, str] = COLUMNS, teams: Collection[str] | None = None) -> list[Job]:
    """Return the jobs in order of submission, the first at 0. `columns` gives the file's name for each field."""
    jobs: list[Job] = []
    kinds = set()
    for line, cells in _rows(path, columns):
        try:
            kind, submitted = _time(cells["submitted"])
            kinds.add(kind)
            if len(kinds) > 1:
                raise ValueError(f"{cells['submitted']!r} is {kind}, unlike the times above it. Use one form")
            jobs.append(_job(submitted, cells, teams))
        except ValueError as error:
            raise ReplayError(f"{path}, line {line}: {error}.") from None
    if not jobs:
        raise ReplayError(f"{path} has no jobs.")
    jobs.sort(key=lambda job: job.submitted)
    if _FIRST_DAY <= jobs[0].submitted <= jobs[-1].submitted <= _LAST_DAY:
        raise ReplayError(
            f"{path}: times such as {jobs[0].submitted:g} could be a spreadsheet's days or seconds. "
            "Write them as 2025-03-01 14:30:00, or count seconds from 0."
        )
    return [replace(job, submitted=job.submitted - jobs[0].submitted) for job in jobs]


def _rows(path: Path, columns: Mapping[str, str]) -> Iterator[tuple[int, dict[str, str]]]:
    try:
        if not path.is_file():
            raise ReplayError(f"{path} is not a file.")
        if path.stat().st_size > MAX_BYTES:
            raise ReplayError(f"{path} is larger than the limit of {MAX_BYTES // 2**20} MiB.")
        with path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.reader(file, strict=True, skipinitialspace=True)
            header: list[str] = []
            for row in reader:
                place = f"{path}, line {reader.line_num}"
                if reader.line_num > MAX_ROWS:
                    raise ReplayError(f"{path} has more than the limit of {MAX_ROWS:,} lines.")
                cells = [cell.strip() for cell in row]
                if not any(cells):
                    continue
                if not header:
                    header = _header(place, cells, columns.values())
                    continue
                if any(cells[len(header) :]):
                    raise ReplayError(f"{place}: {len(cells)} cells, but the header has {len(header)}.")
                named = dict(zip(header, cells, strict=False))
                wanted = {"priority": "priority", **columns}
                yield reader.line_num, {field: named.get(name, "") for field, name in wanted.items()}
    except UnicodeDecodeError:
        raise ReplayError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except csv.Error as error:
        raise ReplayError(f"{path}, line {reader.line_num}: not valid CSV: {error}.") from None
    except OSError as error:
        raise ReplayError(f"Cannot read {path}: {error.strerror}.") from None


def _header(place: str, cells: list[str], required: Collection[str]) -> list[str]:
    header = [cell.lower() for cell in cells]
    if missing := [name for name in required if name not in header]:
        raise ReplayError(
            f"{place}: the header lacks {', '.join(missing)}; it reads {','.join(cells)[:100]!r}. The first row must "
            "name the columns, with no title above it, and commas must separate them, not semicolons or tabs."
        )
    if repeated := [name for name in (*required, "priority") if header.count(name) > 1]:
        raise ReplayError(f"{place}: the header has {repeated[0]} twice.")
    return header


def _job(submitted: float, cells: Mapping[str, str], teams: Collection[str] | None) -> Job:
    duration, gpus, team = _number(cells["duration"]), _number(cells["gpus"]), cells["team"]
    if duration is None:
        raise ValueError(f"the duration {cells['duration']!r} is not a number of seconds, such as 90 or 1200.5")
    if gpus is None or not gpus.is_integer() or not 1 <= gpus <= MAX_GPUS:
        raise ValueError(f"the GPU count {cells['gpus']!r} is not a whole number from 1 to {MAX_GPUS}")
    if not team:
        raise ValueError("the team is empty")
    if teams is not None and team not in teams:
        raise ValueError(f"the inventory has no team {team!r}. It has {', '.join(sorted(teams)[:20])}")
    return Job(submitted, duration, int(gpus), team, cells["priority"])


def _number(text: str) -> float | None:
    return float(text) if _NUMBER.fullmatch(text) and math.isfinite(float(text)) else None


def _time(text: str) -> tuple[str, float]:
    if (seconds := _number(text)) is not None:
        return "a number of seconds", seconds
    try:
        moment = datetime.datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"the time {text!r} is neither seconds nor ISO 8601, such as 2025-03-01 14:30:00") from None
    if moment.tzinfo:
        return "a time with a zone", moment.timestamp()
    return "a time without a zone", moment.replace(tzinfo=datetime.UTC).timestamp()
