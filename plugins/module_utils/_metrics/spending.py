"""What teams have spent of their budgets."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta

from .._inventory.budgets import Budget
from .._inventory.instants import format_instant
from .._inventory.problems import Problems
from .._inventory.settings import Settings, Team
from .._inventory.wording import join_truncated
from .._kube.objects import Obj
from .._model.discovery.resources import Accelerators
from .._model.portions import card_fraction
from .access import read_access
from .history import HOUR, History, Period
from .prometheus import Prometheus
from .promql import QUOTA_LABELS, USAGE, any_of, matcher, queues_of


def names_of(team: Team) -> list[str]:
    return list(filter(None, (team.name, team.renamed_from)))


def read_spending(settings: Settings, problems: Problems) -> list[Obj]:
    """Return a row for each pool of each budget, or raise Failure if Prometheus cannot tell."""
    by_period: dict[str, list[tuple[Team, Budget]]] = defaultdict(list)
    for team in settings.teams:
        if team.budget and team.budget.gpu_hours:
            by_period[team.budget.per].append((team, team.budget))
    if not by_period:
        return []
    faults = Problems()
    access = read_access(settings.prometheus, faults)
    faults.raise_errors()
    prometheus = Prometheus(access, problems)
    present = datetime.fromtimestamp(int(prometheus.now()), UTC)
    now = settings.now if settings.now and "now" in settings.given else present
    rows: list[Obj] = []
    for teams in by_period.values():
        start, end = teams[0][1].period_at(now)
        period = Period.between(start.timestamp(), min(now, present).timestamp(), (end - start).total_seconds())
        rows += _rows(History(prometheus, period, Accelerators(settings.accelerators).pattern), teams, end)
    return sorted(rows, key=lambda row: (row["team"], row["pool"]))


def _rows(history: History, teams: Sequence[tuple[Team, Budget]], end: datetime) -> Iterable[Obj]:
    period, team_of = history.period, {name: team.name for team, _ in teams for name in names_of(team)}
    pools = matcher("flavor", "=~", any_of(pool for _, budget in teams for pool in budget.gpu_hours))
    gauge = f"max by ({QUOTA_LABELS}) ({history.kueue(USAGE, history.of_devices, queues_of(team_of), pools)} > 0)"
    spent: dict[tuple[str, str], float] = defaultdict(float)
    for key, hours in history.hours(gauge).items():
        labels = dict(key)
        weight = float(card_fraction(labels["resource"]))
        spent[team_of[labels["cluster_queue"].partition(".")[0]], labels["flavor"]] += weight * sum(hours.values())
    measured = history.measured(period.start, period.end)
    for team, budget in teams:
        for pool, allowed in budget.gpu_hours.items():
            used = spent[team.name, pool]
            yield {
                "team": team.name,
                "pool": pool,
                "gpu_hours": float(allowed),
                "per": budget.per,
                "when_spent": budget.when_spent,
                "spent": round(used, 3) if measured else None,
                "is_spent": used >= allowed,
                "runs_out": _runs_out(float(allowed) - used, used / measured if measured else 0, period.end, end),
                "until": format_instant(end),
                "hours_without_data": round((period.seconds - measured) / HOUR, 2),
                "gaps": spans_of(history.gaps),
            }


def _runs_out(left: float, per_second: float, now: int, end: datetime) -> str | None:
    """Return when the rest is spent at the period's mean rate so far, if that is before the period ends."""
    if left <= 0 or left >= per_second * (end.timestamp() - now):
        return None
    return format_instant((datetime.fromtimestamp(now, UTC) + timedelta(seconds=left / per_second)).replace(second=0))


BUDGET_COLUMNS = ("TEAM", "POOL", "BUDGET", "SPENT", "RUNS OUT", "WHEN SPENT")


def budget_cells(row: Obj) -> tuple[str, ...]:
    spent, allowed = row["spent"], row["gpu_hours"]
    amount = "no data" if spent is None else f"{'at least ' if row['hours_without_data'] else ''}{spent:,.0f}"
    outlook = "unknown" if spent is None else row["runs_out"] or f"not this {row['per']}"
    return (
        row["team"],
        row["pool"],
        f"{allowed:,.10g} a {row['per']}",
        f"{amount} ({int(100 * spent / allowed)}%)" if spent is not None and allowed else amount,
        f"spent, until {row['until']}" if row["is_spent"] else outlook,
        row["when_spent"],
    )


def spans_of(gaps: Iterable[tuple[int, int]]) -> str:
    """Name the longest gaps."""
    longest = sorted(gaps, key=lambda gap: gap[0] - gap[1])
    return join_truncated((" to ".join(format_instant(datetime.fromtimestamp(t, UTC)) for t in g) for g in longest), 3)


def gap_warnings(rows: Iterable[Obj]) -> list[str]:
    with_gaps = {row["per"]: row for row in rows if row["hours_without_data"]}
    return [
        f"Prometheus has no data of Kueue for {row['hours_without_data']:g} hours of this {per} ({row['gaps']}), so "
        "more may be spent than is shown."
        for per, row in with_gaps.items()
    ]
