"""The options of `gpu_usage`: the period and the prices."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta

from ..._idle.options import FIELDS as IDLE_FIELDS
from ..._inventory.fields import Field, Text
from ..._inventory.instants import Instant, format_instant
from ..._inventory.playbook_variables import PRICES, REPORT_ROWS
from ..._inventory.problems import Problems
from ..._metrics.history import DAY, Period

DEFAULT_DAYS = 30
LONGEST_DAYS = 3 * 366
FIELDS: dict[str, Field] = {
    "gpufleet_usage_from": Instant(),
    "gpufleet_usage_until": Instant(),
    "gpufleet_prices": PRICES,
    "gpufleet_idle_threshold": IDLE_FIELDS["threshold"],
    "gpufleet_report_rows": REPORT_ROWS,
    "gpufleet_report_dir": Text(),
}


def check_order(since: datetime | None, until: datetime | None, problems: Problems) -> None:
    if since and until and since >= until:
        problems.error("gpufleet_usage_until", f"must be after gpufleet_usage_from, which is {format_instant(since)}.")
    elif since and until and (until - since).days > LONGEST_DAYS:
        problems.error("gpufleet_usage_from", f"makes a period of over {LONGEST_DAYS:,} days. Ask for less at a time.")


def period_of(since: datetime | None, until: datetime | None, now: float, problems: Problems) -> Period:
    """Return the period, which ends no later than now. `now` is Prometheus' time."""
    present = datetime.fromtimestamp(int(now), UTC)
    end = min(until or present, present)
    start = since or datetime.fromtimestamp((end - timedelta(days=DEFAULT_DAYS)).timestamp() // DAY * DAY, UTC)
    if start >= present:
        problems.error("gpufleet_usage_from", f"is not in the past: Prometheus' time is {format_instant(present)}.")
    else:
        check_order(start, end, problems)
    problems.raise_errors()
    return Period.between(start.timestamp(), end.timestamp())
