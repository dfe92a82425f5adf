"""Reads a history of jobs: a CSV file, or what Slurm's `sacct --parsable2` prints."""

from __future__ import annotations

import csv
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import chain, repeat
from pathlib import Path

from .._inventory.fields import comma_hint
from .._inventory.wording import count
from .._kube.failure import Failure

MOST_BYTES, MOST_LINES, MOST_GPUS = 256 * 2**20, 2_000_000, 100_000
_LONGEST_SECONDS = 3650 * 86_400
_REQUIRED = ("submitted", "duration", "gpus", "team")
_OPTIONAL = ("pool", "queue", "priority", "user", "pods")
# The names in Microsoft's Philly trace.
_ALIASES = {"timestamp": "submitted", "num_gpus": "gpus", "cluster": "team"}
# A spreadsheet stores the dates of the years 2000 to 2100 as these numbers of days.
_FIRST_DAY, _LAST_DAY = 36_526, 73_051
# The same years, written as in 20250301.
_FIRST_DATE, _LAST_DATE = 20_000_101, 21_001_231
# A number of seconds beyond this counts from 1970.
_YEAR_2001 = 978_307_200
_NUMBER = re.compile(r"[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_ELAPSED = re.compile(r"(?:([0-9]+)-)?(?:([0-9]+):)?([0-9]+):([0-9]+)")

Cells = Mapping[str, str]


@dataclass(frozen=True, slots=True)
class PastJob:
    # In seconds from the first submission.
    submitted: float
    duration: float
    gpus: int
    team: str
    pool: str = ""
    queue: str = ""
    priority: str = ""
    user: str = ""
    # 0 stands for as few as the nodes allow.
    pods: int = 0
    line: int = 0
    # Slurm's name for the kind of its GPUs.
    gpu_type: str = ""


@dataclass(frozen=True)
class History:
    # In the order of the file.
    jobs: list[PastJob]
    path: str = ""
    # The first submission, if the file has dates.
    began: datetime | None = None
    # Slurm's partitions and QOS need not be pools and priority classes.
    is_from_slurm: bool = False
    notes: tuple[str, ...] = ()


def read_history(path: Path) -> History:
    jobs, forms, left_out, is_from_slurm = list[PastJob](), set[str](), Counter[str](), False
    for line, row in _rows(path):
        try:
            is_from_slurm = "submit" in row
            if isinstance(cells := _from_slurm(row) if is_from_slurm else row, str):
                left_out[cells] += 1
                continue
            form, submitted = _time(cells["submitted"])
            if len(forms := forms | {form}) > 1:
                raise ValueError(f"{cells['submitted']!r} is {form}, unlike the times above it. Use one form")
            jobs.append(_job(submitted, cells, line))
        except ValueError as error:
            raise Failure(f"{path}, line {line}: {str(error).rstrip('. ')}.") from None
    notes = tuple(f"Left out: {count(number, 'job')} {why}." for why, number in left_out.items() if why)
    if not jobs:
        raise Failure(f"{path} has no jobs with GPUs. {' '.join(notes)}".strip())
    first, last = min(job.submitted for job in jobs), max(job.submitted for job in jobs)
    advice = "Write them as 2025-03-01 14:30:00, or count seconds from 0."
    if _FIRST_DATE <= first <= last <= _LAST_DATE:
        raise Failure(f"{path}: times such as {first:.0f} could be dates or seconds. {advice}")
    if _FIRST_DAY <= first <= last <= _LAST_DAY:
        raise Failure(f"{path}: times such as {first:g} could be a spreadsheet's days or seconds. {advice}")
    if last - first > _LONGEST_SECONDS or last > 10 * _YEAR_2001:
        raise Failure(f"{path}: its times span over ten years. Give them in seconds, and not in milliseconds.")
    began = datetime.fromtimestamp(first, UTC) if first > _YEAR_2001 else None
    jobs = [replace(job, submitted=job.submitted - first) for job in jobs]
    return History(jobs, str(path), began, is_from_slurm, notes)


def _rows(path: Path) -> Iterator[tuple[int, Cells]]:
    try:
        if not path.is_file():
            raise Failure(f"{path} is not a file.")
        if path.stat().st_size > MOST_BYTES:
            raise Failure(f"{path} is larger than the limit of {MOST_BYTES // 2**20} MiB.")
        with path.open(encoding="utf-8-sig", newline="") as file:
            blank, first = 0, file.readline()
            while first.isspace():
                blank, first = blank + 1, file.readline()
            lines, header = chain(repeat("\n", blank), [first], file), list[str]()
            if "|" in first:
                # sacct quotes nothing.
                reader = csv.reader(lines, delimiter="|", quoting=csv.QUOTE_NONE)
            else:
                reader = csv.reader(lines, strict=True, skipinitialspace=True)
            for cells in (cells for row in reader if any(cells := [cell.strip() for cell in row])):
                place = f"{path}, line {reader.line_num}"
                if reader.line_num > MOST_LINES:
                    raise Failure(f"{path} has more than the limit of {MOST_LINES:,} lines.")
                if not header:
                    header = _header(place, cells)
                elif any(cells[len(header) :]):
                    raise Failure(f"{place}: it has {len(cells)} cells, but the header has {len(header)}.")
                else:
                    yield reader.line_num, dict(zip(header, chain(cells, [""] * len(header)), strict=False))
    except UnicodeDecodeError:
        raise Failure(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except csv.Error as error:
        raise Failure(f"{path}, line {reader.line_num}: not valid CSV: {error}.") from None
    except OSError as error:
        raise Failure(f"Cannot read {path}: {error.strerror}.") from None


def _header(place: str, cells: list[str]) -> list[str]:
    header, shown = [cell.lower() for cell in cells], repr(",".join(cells)[:100])
    if {"submit", "jobid", "jobidraw"} & set(header) and "submitted" not in header:
        needs = (("JobID", "JobIDRaw"), ("Submit",), ("Account",), ("AllocTRES",), ("ElapsedRaw", "Elapsed"))
        if missing := [names[0] for names in needs if not {name.lower() for name in names} & set(header)]:
            raise Failure(f"{place}: sacct's --format must also have {', '.join(missing)}. The header reads {shown}.")
        return header
    header = [name if _ALIASES.get(name) in header else _ALIASES.get(name, name) for name in header]
    if missing := [name for name in _REQUIRED if name not in header]:
        raise Failure(
            f"{place}: the header lacks {', '.join(missing)}; it reads {shown}. The first row must name the columns, "
            "and commas must separate them, not semicolons or tabs. sacct needs --parsable2, and no --noheader."
        )
    if repeated := [name for name in (*_REQUIRED, *_OPTIONAL) if header.count(name) > 1]:
        raise Failure(f"{place}: the header has {repeated[0]} twice.")
    return [name if name in (*_REQUIRED, *_OPTIONAL) else "" for name in header]


def _from_slurm(cells: Cells) -> Cells | str:
    """Return a row in the columns of the CSV, or else why it is left out. A job's steps need no mention."""
    if "." in cells.get("jobid", cells.get("jobidraw", "")):
        return ""
    resources = dict(each.partition("=")[::2] for each in cells["alloctres"].split(","))
    # The total stands beside the counts of each type, unless the site accounts only for those.
    types = {name.partition(":")[2]: n for name, n in resources.items() if name.startswith("gres/gpu:")}
    typed = sum(_whole(n, "GPU count") for n in types.values())
    if not (gpus := _whole(resources["gres/gpu"], "GPU count") if "gres/gpu" in resources else typed):
        return "without GPUs" if cells["alloctres"] else "that never started"
    if (duration := cells.get("elapsedraw")) is None:
        if not (parts := _ELAPSED.fullmatch(cells["elapsed"])):
            raise ValueError(f"the time {cells['elapsed']!r} is not one such as 1-02:30:00")
        duration = str(sum(int(n or 0) * unit for n, unit in zip(parts.groups(), (86_400, 3600, 60, 1), strict=True)))
    named = {"submitted": "submit", "team": "account", "user": "user", "pool": "partition", "priority": "qos"}
    given = {field: cells.get(name, "") for field, name in named.items()}
    given["gpu_type"] = next(iter(types), "")
    return {**given, "duration": duration, "gpus": str(gpus), "pods": resources.get("node", "")}


def _job(submitted: float, cells: Cells, line: int) -> PastJob:
    duration, gpus = _number(cells["duration"]), _whole(cells["gpus"], "GPU count")
    if duration is None or duration > _LONGEST_SECONDS:
        text = cells["duration"]
        raise ValueError(f"the duration {text!r} is not a number of seconds, such as 90 or 1200.5. {comma_hint(text)}")
    if not gpus:
        raise ValueError("the job has no GPU. Leave such jobs out")
    if not cells["team"]:
        raise ValueError("the team is empty")
    pool, queue, priority, user, pods = (cells.get(name, "") for name in _OPTIONAL)
    size = min(gpus, _whole(pods, "number of pods")) if pods else 0
    return PastJob(
        submitted, duration, gpus, cells["team"], pool, queue, priority, user, size, line, cells.get("gpu_type", "")
    )


def _whole(text: str, what: str) -> int:
    if (number := _number(text)) is None or not number.is_integer() or number > MOST_GPUS:
        raise ValueError(f"the {what} {text!r} is not a whole number up to {MOST_GPUS:,}")
    return int(number)


def _number(text: str) -> float | None:
    return float(text) if _NUMBER.fullmatch(text) and math.isfinite(float(text)) else None


def _time(text: str) -> tuple[str, float]:
    if (seconds := _number(text)) is not None:
        if seconds > _YEAR_2001 and len(text.lower().partition("e")[0]) < len(f"{seconds:.0f}"):
            raise ValueError(f"the time {text!r} has lost its last digits. Save the column as whole numbers")
        return "a number of seconds", seconds
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"the time {text!r} is neither seconds nor ISO 8601, such as 2025-03-01 14:30:00") from None
    if moment.tzinfo:
        return "a time with a zone", moment.timestamp()
    return "a time without a zone", moment.replace(tzinfo=UTC).timestamp()
