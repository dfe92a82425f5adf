"""The statement of use for a period, as data."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime
from fractions import Fraction

from ..._inventory.instants import format_instant
from ..._inventory.wording import count, join_truncated
from ..._kube.objects import Obj
from ..._metrics.history import HOUR, History
from ..._metrics.spending import spans_of
from .accounts import LEVELS, Account, Accounts

COLUMNS = (
    *("level", "name", "department", "team", "pool"),
    *("gpu_hours", "own", "borrowed", "busy", "idle", "cost"),
    *("admissions", "mean_wait_seconds", "waiting_job_hours", "evictions", "won_back"),
)


def statement(accounts: Accounts, history: History, prices: Mapping[str, Fraction], notes: list[str]) -> Obj:
    period = history.period
    ordered = sorted(accounts.figures, key=lambda each: (LEVELS.index(each.level), each.team, each.name, each.pool))
    costs: dict[Account, float] = defaultdict(float)
    for account in (account for account in ordered if account.pool in prices):
        for each in (account, account._replace(pool="")):
            costs[each] += accounts.total(account, "gpu_hours") * float(prices[account.pool])
    pools = sorted({account.pool for account in ordered} - {""})
    measured = history.measured(period.start, period.end)
    return {
        "from": _instant(period.start),
        "until": _instant(period.end),
        "step_seconds": period.step,
        "measured_hours": round(measured / HOUR, 4),
        "hours_without_data": round((period.seconds - measured) / HOUR, 4),
        "gaps": [{"from": _instant(since), "until": _instant(until)} for since, until in history.gaps],
        "notes": [
            *_gap_notes(history.gaps, period.seconds, "Kueue", "GPU-hours"),
            *_gap_notes(accounts.exporter_gaps, period.seconds, "the exporter", "busy and idle hours"),
            *_price_notes(pools, prices),
            *notes,
        ],
        "rows": [_row(accounts, account, costs.get(account)) for account in ordered],
        "over_time": _over_time(accounts, history, ordered),
    }


def _instant(time: int) -> str:
    return format_instant(datetime.fromtimestamp(time, UTC))


def _row(accounts: Accounts, account: Account, cost: float | None) -> Obj:
    """Return an account's figures. One that cannot be known at its level is None."""
    has, team = accounts.figures[account], accounts.teams.get(account.team)
    total = {name: sum(values.values()) for name, values in has.items()}
    figures = {"gpu_hours": total.get("gpu_hours", 0), "cost": cost, "won_back": total.get("won_back")}
    if account.level != "user":
        borrowed = total.get("borrowed", 0)
        figures |= {"own": total.get("gpu_hours", 0) - borrowed, "borrowed": borrowed}
        if not account.pool:
            figures |= {name: total.get(name, 0) for name in ("admissions", "waiting_job_hours", "evictions")}
            if admissions := total.get("admissions"):
                figures["mean_wait_seconds"] = total.get("wait_seconds", 0) / admissions
    if has.keys() & {"busy", "idle"}:
        figures |= {name: total.get(name, 0) for name in ("busy", "idle")}
    names = {**account._asdict(), "department": team and team.department}
    rounded = {name: round(value, 4) for name, value in figures.items() if value is not None}
    return {**{column: names.get(column) or None for column in COLUMNS}, **rounded}


def _over_time(accounts: Accounts, history: History, ordered: list[Account]) -> Obj:
    buckets = history.period.buckets
    measured = [history.measured(*bucket) for bucket in buckets]

    def series(account: Account, figure: str) -> list[float | None]:
        values = accounts.figures[account].get(figure, {})
        return [round(values.get(index, 0), 4) if seconds else None for index, seconds in enumerate(measured)]

    gpu_hours: dict[str, Obj] = defaultdict(dict)
    for account in (account for account in ordered if account.level == "team" and account.pool):
        gpu_hours[account.pool][account.name] = series(account, "gpu_hours")
    return {
        "from": [_instant(start) for start, _ in buckets],
        "seconds": [end - start for start, end in buckets],
        "measured_seconds": measured,
        "gpu_hours": dict(gpu_hours),
        **{figure: series(Account("cluster", ""), figure) for figure in ("waiting_job_hours", "evictions")},
    }


def _gap_notes(gaps: list[tuple[int, int]], whole: int, source: str, figures: str) -> list[str]:
    if not gaps:
        return []
    missing, spans = sum(until - since for since, until in gaps), spans_of(gaps)
    return [
        f"Prometheus has no data of {source} for {round(missing / HOUR, 2):,g} hours, or {missing / whole:.1%} of the "
        f"period, in {count(len(gaps), 'gap')}: {spans}. The {figures} of that time are unknown, and are left out."
    ]


def _price_notes(pools: list[str], prices: Mapping[str, Fraction]) -> list[str]:
    notes = []
    if prices and (unpriced := [pool for pool in pools if pool not in prices]):
        notes.append(f"gpufleet_prices has no price for {join_truncated(unpriced)}, so the costs leave that out.")
    if unused := [pool for pool in prices if pool not in pools]:
        notes.append(f"gpufleet_prices names {join_truncated(unused)}, but no pool of that name was used.")
    return notes
