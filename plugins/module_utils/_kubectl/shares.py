"""The commands `quota` and `usage`."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from fractions import Fraction

from .._insight.explain.member import quota_rows, quota_table
from .._insight.report.wording import printable
from .._inventory.budgets import BUDGET, Budget
from .._inventory.instants import format_instant
from .._inventory.problems import Problems
from .._inventory.settings import Settings, Team
from .._inventory.wording import table
from .._kube.client import Client
from .._kube.failure import Failure
from .._kube.names import ALLOWANCE_ANNOTATION, TEAM_LABEL
from .._kube.objects import Obj, Ref, annotations_of, condition, dig, labels_of
from .._kube.quantity import amounts
from .._metrics.access import ACCESS_FIELDS
from .._metrics.spending import gap_warnings, read_spending
from .._model.discovery.resources import looks_like_accelerator
from .._model.portions import card_fraction
from .._model.restriction import Restriction
from .._model.scheduling.queues import Queues
from .access import View
from .answers import Answer

_WITHOUT_PROMETHEUS = (
    "Only the last run of each job that still exists is counted. For all of them, as a budget counts them, set "
    "GPUFLEET_PROMETHEUS_URL."
)


def quota(views: list[View]) -> Answer:
    rows = printable(list({repr(row): row for view in views for row in _quota_rows(view)}.values()))
    return Answer(
        {"quota": rows}, quota_table(rows)[1:] or ["No quota of GPUs, and none in use."], _restrictions(views)
    )


def usage(client: Client, views: list[View]) -> Answer:
    teams = {team.name: (team, view) for view in views for team in _teams(view)}
    given = {name: os.environ.get(f"GPUFLEET_{name.upper()}") for name in ACCESS_FIELDS}
    problems, spent = Problems(), {}
    if is_complete := bool(given["prometheus_url"]):
        found = read_spending(
            Settings(teams=[_in_all_pools(*each) for each in teams.values()], prometheus=given), problems
        )
        spent, notes = {(row["team"], row["pool"]): row["spent"] for row in found}, gap_warnings(found)
    else:
        spent, notes = {key: n for each in teams.values() for key, n in _of_jobs(client, *each)}, [_WITHOUT_PROMETHEUS]
    rows = []
    for team, view in teams.values():
        budget = team.budget or Budget({})
        for pool in sorted({*budget.gpu_hours, *(pool for name, pool in spent if name == team.name)}):
            allowed, used = budget.gpu_hours.get(pool), spent.get((team.name, pool), 0)
            rows.append(
                {
                    "team": team.name,
                    "pool": pool,
                    "since": format_instant(budget.period_at(view.live.now)[0]),
                    "gpu_hours": None if used is None else round(used, 2),
                    "is_complete": is_complete and not notes,
                    "budget": None if allowed is None else float(allowed),
                    "per": budget.per,
                    "when_spent": None if allowed is None else budget.when_spent,
                }
            )
    rows = printable(rows)
    lines = table(("TEAM", "POOL", "SINCE", "GPU-HOURS", "BUDGET", "WHEN SPENT"), list(map(_cells, rows)), len(rows))
    return Answer({"usage": rows}, lines[1:], [*notes, *problems.warnings, *_restrictions(views)])


def _cells(row: Obj) -> tuple[str, ...]:
    used = "no data" if row["gpu_hours"] is None else f"{'at least ' * (not row['is_complete'])}{row['gpu_hours']:,.1f}"
    budget = "none" if row["budget"] is None else f"{row['budget']:,.10g} a {row['per']}"
    return row["team"], row["pool"], row["since"], used, budget, row["when_spent"] or "-"


def _local_queues(view: View) -> list[Obj]:
    found = [q for q in view.live.cluster.objects.of("LocalQueue") if view.namespace in ("", Ref.of(q).namespace)]
    if not found:
        raise Failure(f"{view.namespace or 'The cluster'} has no queue. Give -n with a team's namespace, or -A.")
    return found


def _quota_rows(view: View) -> list[Obj]:
    live, names = view.live, {queue["spec"]["clusterQueue"] for queue in _local_queues(view)}
    rows = quota_rows(Queues(live.cluster.objects, live.kueue, live.unfinished))
    return [row for row in rows if row["queue"] in names]


def _teams(view: View) -> Iterator[Team]:
    objects = view.live.cluster.objects
    for name in sorted({labels_of(q).get(TEAM_LABEL) or q["spec"]["clusterQueue"] for q in _local_queues(view)}):
        queue = objects.get(Ref("ClusterQueue", "", name))
        budget = BUDGET.read(annotations_of(queue).get(ALLOWANCE_ANNOTATION) if queue else None, "", Problems())
        yield Team(name, budget=budget)


def _in_all_pools(team: Team, view: View) -> Team:
    """Give the team a budget in every pool that it has or uses, as only those are measured."""
    budget = team.budget or Budget({})
    pools = (row["pool"] for row in _quota_rows(view) if row["queue"].partition(".")[0] == team.name)
    return replace(team, budget=replace(budget, gpu_hours={**dict.fromkeys(pools, Fraction(0)), **budget.gpu_hours}))


def _of_jobs(client: Client, team: Team, view: View) -> Iterator[tuple[tuple[str, str], float]]:
    live, hours = view.live, defaultdict[tuple[str, str], float](float)
    start = (team.budget or Budget({})).period_at(live.now)[0]
    queues = live.cluster.objects.of("LocalQueue")
    own = {Ref.of(q).namespace for q in queues if q["spec"]["clusterQueue"].partition(".")[0] == team.name}
    for workload in (each for name in own for each in client.list_objects(live.cluster.api.kinds["Workload"], name)):
        admission = dig(workload, "status", "admission") or {}
        since, until = (condition(workload, name) for name in ("Admitted", "Finished"))
        if since.get("status") != "True" or admission.get("clusterQueue", "").partition(".")[0] != team.name:
            continue
        end = datetime.fromisoformat(until["lastTransitionTime"]) if until.get("status") == "True" else live.now
        seconds = max(0, (end - max(start, datetime.fromisoformat(since["lastTransitionTime"]))).total_seconds())
        for each in admission["podSetAssignments"]:
            for resource, amount in amounts(each.get("resourceUsage")).items():
                if looks_like_accelerator(resource):
                    hours[team.name, each["flavors"][resource]] += (
                        float(card_fraction(resource)) * amount * seconds / 3600
                    )
    yield from hours.items()


def _restrictions(views: list[View]) -> list[str]:
    found = {
        labels_of(queue).get(TEAM_LABEL): restriction
        for view in views
        for queue in _local_queues(view)
        if (restriction := Restriction.recorded_on(queue))
    }
    return [
        f"{team} has spent its budget in {', '.join(each.gpu_hours)}, and is restricted until {each.until}."
        for team, each in found.items()
    ]
