"""The variable gpufleet_schedule: who makes the runs that time and hardware call for."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Any

from .durations import Duration, format_duration
from .fields import Choice, Field, Invalid, Option, Record, Text, as_structure, describe
from .kubernetes_fields import OBJECT_NAME
from .problems import Problems
from .shape import Shape

# Cron starts anew with each hour and each day, so any other interval would be uneven.
_INTERVALS = (
    *(60 * minutes for minutes in range(1, 60) if not 60 % minutes),
    *(3600 * hours for hours in range(1, 25) if not 24 % hours),
)
_IMAGE = r"(?!.*://)[A-Za-z0-9][A-Za-z0-9._:/@-]*"


@dataclass(frozen=True)
class Schedule:
    """The CronJob that makes the runs."""

    image: str
    # In seconds.
    every: int
    pull_secret: str = ""

    @property
    def cron(self) -> str:
        hours, minutes = divmod(self.every // 60, 60)
        return f"*/{minutes} * * * *" if minutes else f"0 */{hours} * * *" if hours < 24 else "0 0 * * *"


class _Interval(Duration):
    def convert(self, value: Any, path: str, problems: Problems) -> int:
        if (seconds := super().convert(value, path, problems)) not in _INTERVALS:
            even = ", ".join(map(format_duration, _INTERVALS))
            raise Invalid(f"{describe(value)} does not divide an hour or a day, as cron needs. Take one of {even}.")
        return seconds


def _bad_image(text: str) -> str | None:
    advice = "is not the name of an image, such as registry.example.com/gpufleet:0.4.0."
    return None if re.fullmatch(_IMAGE, text) else advice


_EXTERNAL = Choice(("external",))
_CRON_JOB = Record(
    {
        "image": Option(Text(_bad_image, _IMAGE, "the name of an image"), "The collection's image.", required=True),
        "every": Option(_Interval(), "The time between two runs. 10m by default."),
        "pull_secret": Option(OBJECT_NAME, "A Secret in gpufleet-system with which to pull the image."),
    },
    lambda **given: Schedule(**{"every": 600, **given}),
)


class ScheduleField(Field):
    def convert(self, value: Any, path: str, problems: Problems) -> Any:
        if isinstance(as_structure(value), dict):
            return _CRON_JOB.convert(value, path, problems)
        if not _EXTERNAL.read(value, path, Problems()):
            raise Invalid(
                f"must be `external`, or a mapping such as {{image: ..., every: 10m}}, not {describe(value)}."
            )
        return "external"

    def shape(self) -> Shape:
        return replace(_CRON_JOB.shape() | _EXTERNAL.shape(), choices=())
