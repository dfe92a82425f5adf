"""A team's budget of GPU-hours, and the periods for which it holds."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from fractions import Fraction

from .._kube.objects import Obj
from .fields import Choice, MapOf, Number, Option, Record
from .kubernetes_fields import DNS_LABEL

MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}


@dataclass(frozen=True)
class Budget:
    # By pool.
    gpu_hours: dict[str, Fraction]
    path: str = ""
    per: str = "month"
    when_spent: str = "warn"

    def record(self) -> Obj:
        """Return it as the inventory could have it."""
        hours = {pool: f"{float(amount):f}" for pool, amount in self.gpu_hours.items()}
        return {"gpu_hours": hours, "per": self.per, "when_spent": self.when_spent}

    def period_at(self, time: datetime) -> tuple[datetime, datetime]:
        """Return the start and the end of the calendar period, in UTC. A week begins on Monday."""
        day = datetime(time.year, time.month, time.day, tzinfo=UTC)
        if self.per == "week":
            monday = day - timedelta(days=day.weekday())
            return monday, monday + timedelta(days=7)
        length = MONTHS_IN[self.per]
        first = (time.month - 1) // length * length
        start, end = (datetime(time.year + n // 12, n % 12 + 1, 1, tzinfo=UTC) for n in (first, first + length))
        return start, end


BUDGET = Record(
    {
        "gpu_hours": Option(
            MapOf(DNS_LABEL, Number(0, 10**9, whole=False)), "What it may use of each pool in a period.", required=True
        ),
        "per": Option(Choice(("week", *MONTHS_IN)), "The calendar period, in UTC."),
        "when_spent": Option(
            Choice(("warn", "no_borrowing", "hold")), "What a run does once the budget is spent. None evicts a job."
        ),
    },
    Budget,
    with_path=True,
)
