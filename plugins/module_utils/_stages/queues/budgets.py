"""Restricts the teams whose budgets are spent, in ways that evict nothing."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from ..._engine.context import Context
from ..._engine.stage_reader import StageReader
from ..._inventory.budgets import Budget
from ..._inventory.problems import Problems
from ..._inventory.settings import Owner, Portion, Settings, Team
from ..._inventory.wording import join_truncated, table
from ..._kube.failure import Failure
from ..._kube.kueue_api import is_our_hold, is_stopped
from ..._kube.names import PREEMPTIBLE_ANNOTATION, TEAM_LABEL
from ..._kube.objects import Obj, Objects, Ref, annotations_of, is_ours, labels_of, new_object, with_metadata
from ..._metrics.access import read_access
from ..._metrics.spending import BUDGET_COLUMNS, budget_cells, gap_warnings, names_of, read_spending
from ..._model.restriction import Restriction
from ..install.checks import check_resource_metrics

_EFFECTS = {"no_borrowing": "it may not borrow there", "hold": "it starts no more jobs"}


@dataclass
class Spending:
    rows: list[Obj] = field(default_factory=list)
    # Why Prometheus could not tell.
    failure: str = ""


def check_budget_settings(settings: Settings, problems: Problems) -> None:
    budgets = [(team, team.budget) for team in settings.teams if team.budget]
    if budgets:
        read_access(settings.prometheus, problems, "Kueue, which a team's budget needs")
    for team, budget in budgets:
        if not (budget.gpu_hours or problems.has_error_at(budget.path)):
            problems.error(f"{budget.path}.gpu_hours", "names no pool. Write it as in {h100: 40000}.")
        if budget.when_spent != "warn" and not any(queue.preemptible for queue in team.all_queues):
            cause = "would have no effect: a team that is not preemptible never borrows, and is never held."
            problems.error(f"{budget.path}.when_spent", cause)


def read_budgets(reader: StageReader) -> Spending:
    if reader.uninstalling or reader.problems.errors:
        return Spending()
    try:
        return Spending(read_spending(reader.settings, reader.problems))
    except Failure as failure:
        return Spending(failure=str(failure))


def restrictions_of(
    settings: Settings, live: Objects, spending: Spending, problems: Problems
) -> dict[str, Restriction]:
    """Return the restrictions that hold after this run, by team, and warn of them."""
    budgets = [(team, team.budget) for team in settings.teams if team.budget]
    if not budgets:
        return {}
    warn, rows = problems.warn, defaultdict(list)
    for row in spending.rows:
        rows[row["team"]].append(row)
    recorded = {
        labels_of(queue).get(TEAM_LABEL): restriction
        for queue in live.of("LocalQueue")
        if (restriction := Restriction.recorded_on(queue))
    }
    if spending.failure:
        problems.warn_of_undone(
            "The budgets were not checked, so restrictions stay as they are until their periods end. "
            f"{spending.failure}"
        )
        now = settings.now or datetime.now(UTC)
        recorded = {team: each for team, each in recorded.items() if datetime.fromisoformat(each.until) > now}
    problems.warnings += gap_warnings(spending.rows)
    restrictions = {}
    for team, budget in budgets:
        earlier = next(filter(None, map(recorded.get, names_of(team))), None)
        if not (found := earlier if spending.failure else _restriction(budget, rows[team.name], earlier)):
            continue
        spent = f"Team {team.name} has spent its budget in {join_truncated(found.gpu_hours)}"
        if effect := _EFFECTS.get(found.when_spent):
            restrictions[team.name] = found
            warn(f"{spent}, so {effect} until the first run after {found.until}. Its running jobs go on.")
        else:
            warn(f"{spent}. The next period begins at {found.until}.")
    return restrictions


def _restriction(budget: Budget, rows: list[Obj], earlier: Restriction | None) -> Restriction | None:
    until = rows[0]["until"] if rows else ""
    spent = {row["pool"]: row["gpu_hours"] for row in rows if row["is_spent"]}
    # Spending never falls within a period. So what was spent stays so if Prometheus may have lost data.
    if earlier and earlier.until == until and rows[0]["hours_without_data"]:
        allowed = {pool: float(hours) for pool, hours in budget.gpu_hours.items()}
        spent = {p: n for p, n in earlier.gpu_hours.items() if p in allowed and allowed[p] <= n} | spent
    return Restriction(budget.when_spent, dict(sorted(spent.items())), until) if spent else None


def check_budgets(context: Context) -> None:
    budgets = [team.budget for team in context.settings.teams if team.budget]
    for budget in budgets:
        for name in budget.gpu_hours:
            pool, path = context.fleet.pools.get(name), f"{budget.path}.gpu_hours.{name}"
            if pool and not pool.uses_kueue:
                context.problems.error(path, "cannot be measured, as Kueue's metrics do not cover a pool of KAI.")
            elif pool and pool.is_cpu_only:
                context.problems.error(path, "is a pool without accelerators, so it has no GPU-hours.")
    if budgets:
        check_resource_metrics(context, budgets[0].path)


def with_restricted_teams(settings: Settings, restrictions: dict[str, Restriction]) -> Settings:
    def restricted(team: Team) -> Team:
        if not (found := restrictions.get(team.name)) or found.when_spent != "no_borrowing":
            return team
        closed: dict[str, bool | Portion] = dict.fromkeys(found.gpu_hours, False)

        def capped(owner: Owner) -> bool | dict[str, bool | Portion]:
            return owner.borrow is not False and {**(owner.borrow if isinstance(owner.borrow, dict) else {}), **closed}

        team = replace(team, preempt_lower_priority=False, spec=_without_own_preemption(team.spec))
        if not team.queues:
            return replace(team, borrow=capped(team))
        # With the limit on the team's cohort, one of its queues would get its quota by evicting from another.
        queues = [replace(each, borrow=capped(each), spec=_without_own_preemption(each.spec)) for each in team.queues]
        return replace(team, own_queue_borrow=closed, queues=queues)

    return replace(settings, teams=list(map(restricted, settings.teams))) if restrictions else settings


def _without_own_preemption(spec: Obj) -> Obj:
    """An urgent job that may no longer borrow would evict its own team's jobs instead."""
    given = spec.get("preemption")
    return {**spec, "preemption": {**given, "withinClusterQueue": "Never"}} if isinstance(given, dict) else spec


def with_restricted_queues(context: Context, objects: list[Obj]) -> list[Obj]:
    """Record each restriction on the team's LocalQueues, and hold them if it says so.

    Kueue cannot take borrowed quota back from a ClusterQueue that is held, but it can from a LocalQueue.
    """
    if not context.settings.prune:
        objects = [*objects, *_left_restricted(context, objects)]
    if not (restrictions := context.target.restrictions):
        return objects
    spared = {Ref.of(obj).name for obj in objects if annotations_of(obj).get(PREEMPTIBLE_ANNOTATION) == "false"}

    def restricted(obj: Obj) -> Obj:
        found = restrictions.get(labels_of(obj).get(TEAM_LABEL, ""))
        if not found or obj["kind"] != "LocalQueue" or obj["spec"]["clusterQueue"] in spared:
            return obj
        live = context.cluster.objects.get(Ref.of(obj))
        is_held_by_hand = live and is_stopped(live) and not is_our_hold(live)
        holds = found.when_spent == "hold" and not is_held_by_hand
        return found.record_on({**obj, "spec": {**obj["spec"], "stopPolicy": "Hold"}} if holds else obj)

    return list(map(restricted, objects))


def _left_restricted(context: Context, objects: list[Obj]) -> list[Obj]:
    """Return the restricted LocalQueues that have left the inventory but stay, so that they too are released."""
    wanted = set(map(Ref.of, objects))
    return [
        with_metadata(
            new_object(ref.kind, ref.name, ref.namespace, spec={"clusterQueue": live["spec"]["clusterQueue"]}),
            "labels",
            {TEAM_LABEL: labels_of(live).get(TEAM_LABEL, "")},
        )
        for live in context.cluster.objects.of("LocalQueue")
        if is_ours(live) and Restriction.recorded_on(live) and (ref := Ref.of(live)) not in wanted
    ]


def budget_lines(spending: Spending) -> list[str]:
    nearest_first = sorted(spending.rows, key=lambda row: (not row["is_spent"], row["runs_out"] or "~"))
    return table(BUDGET_COLUMNS, [budget_cells(row) for row in nearest_first if row["is_spent"] or row["runs_out"]])
