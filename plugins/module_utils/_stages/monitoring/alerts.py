"""The alerting rules. docs/alerts.md says what to do about each."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from ..._inventory.budgets import MONTHS_IN, Budget
from ..._inventory.schedule import Schedule
from ..._inventory.settings import Team
from ..._kube.names import SCHEDULE_NAME
from ..._kube.objects import Obj
from ..._metrics.promql import (
    ADMITTED,
    EVICTED,
    FIRST_EVICTED,
    PENDING,
    QUOTA,
    QUOTA_LABELS,
    RESERVATION,
    STATUS,
    USAGE,
    any_of,
    matcher,
    of_leader,
    queues_of,
)
from ..._metrics.spending import names_of
from ..._model.fleet import Pool
from ..._model.portions import card_fraction
from ..._model.schedule_record import EVENTS, OVERDUE_INTERVALS

_MANUAL = "https://github.com/gpufleet/kueue/blob/main/docs/alerts.md#the-alerts"
_STORM = 20
_REPEATS = 5
_NEARLY_SPENT = 90
# For each period: how far back it can reach, and the minutes between two readings.
_SPANS = {"week": ("7d", 5), "month": ("31d", 20), "quarter": ("92d", 60), "year": ("366d", 240)}
# The first Monday of Unix time.
_MONDAY = 4 * 86_400
_OUT_OF_SERVICE = (
    'kube_node_spec_unschedulable == 1 or kube_node_status_condition{condition="Ready",status="true"} == 0'
)
_QUEUE = "{{ $labels.cluster_queue }}"


def rule_groups(
    pools: Mapping[str, Pool], teams: Sequence[Team], has_nodes: bool = True, schedule: Schedule | None = None
) -> list[Obj]:
    pools = {name: pool for name, pool in pools.items() if pool.uses_kueue and pool.units and not pool.is_cpu_only}
    fixed = [pool for pool in pools.values() if not pool.autoscale_limits]
    # kube-state-metrics does not export the devices of claims.
    exported = [pool for pool in fixed if has_nodes and not pool.has_claimed_devices]
    rules = [*_of_kueue(), *_starving(pools), *_free_while_waiting(fixed), *_above_hardware(exported)]
    rules += [_overdue(schedule)] if schedule else []
    budgets = [rule for team in teams if team.budget for rule in _nearly_spent(team, team.budget, pools)]
    # These queries read a whole period. An interval of 5 minutes or more would let their series go stale.
    slow = [{"name": "gpufleet-budgets", "interval": "4m", "rules": budgets}] if budgets else []
    return [{"name": "gpufleet", "rules": rules}, *slow]


def _alert(name: str, expr: str, lasting: str, summary: str, severity: str = "warning", **labels: str) -> Obj:
    return {
        "alert": f"Gpufleet{name}",
        "expr": expr,
        "for": lasting,
        "labels": {"severity": severity, **labels},
        "annotations": {"summary": summary, "runbook_url": _MANUAL},
    }


def _metric(name: str, *matchers: str, **labels: str) -> str:
    return of_leader(name, labels, *matchers)


def _total(by: str, name: str, *matchers: str, **labels: str) -> str:
    return f"sum by ({by}) (max by ({QUOTA_LABELS}) ({_metric(name, *matchers, **labels)}))"


_WAITING = f"sum by (cluster_queue) (max by (cluster_queue, status) ({_metric(PENDING)})) > 0"


def _of_kueue() -> Iterator[Obj]:
    status, evicted = _metric(STATUS), _metric(EVICTED)
    summary = "Kueue reports no queues: it is down, or Prometheus cannot scrape it. No job starts while it is down."
    yield _alert("KueueDown", f"absent({status})", "5m", summary, "critical")
    inactive = f"max by (cluster_queue) ({_metric(STATUS, status='pending')}) == 1"
    summary = f"The ClusterQueue {_QUEUE} is inactive, and admits no job. If site.yml was killed, run it again."
    yield _alert("QueueInactive", inactive, "15m", summary)
    # `increase` misses the first evictions of a new series. Before Prometheus has 15 minutes, all series look new.
    gained = f"({evicted} unless last_over_time({evicted}[1h] offset 15m)) or increase({evicted}[15m])"
    storm = f"sum({gained}) >= {_STORM} and on () {status} offset 15m"
    yield _alert("EvictionStorm", storm, "1m", 'Kueue has evicted {{ $value | printf "%.0f" }} jobs in 15 minutes.')
    # Each counter is compared with itself, or with 0 if it is new. Kueue's metrics name no single job.
    every, first = (
        f"sum by (cluster_queue) ((({each} unless last_over_time({each}[1h] offset 6h)) and on () {status} offset 6h) "
        f"or increase({each}[6h]))"
        for each in (evicted, _metric(FIRST_EVICTED))
    )
    summary = f"Kueue evicts the same jobs of {_QUEUE} again and again. The playbook report names them."
    yield _alert("EvictedRepeatedly", f"{every} - {first} >= {_REPEATS} and {every} > 3 * {first}", "1m", summary)
    # Kueue's counters begin anew when it restarts. Within 11 hours, it reads every Workload again by itself.
    timed_out = _metric(EVICTED, reason="PodsReadyTimeout")
    expr = f"sum({timed_out} and on (job, instance) (time() - process_start_time_seconds < {11 * 3600})) > 0"
    summary = "Jobs have failed to start since Kueue restarted. It may be giving out occupied nodes: run site.yml."
    yield _alert("TimeoutsAfterRestart", expr, "1m", summary)


def _overdue(schedule: Schedule) -> Obj:
    # A scrape may rename the label `namespace`, so the name alone selects.
    ours = f"{{{matcher('cronjob', '=', SCHEDULE_NAME)}}}"
    since = f"max(kube_cronjob_status_last_successful_time{ours}) or max(kube_cronjob_created{ours})"
    is_gone = f"absent(kube_cronjob_created{ours}) and on () count(kube_node_info)"
    expr = f"time() - ({since}) > {OVERDUE_INTERVALS * schedule.every} or ({is_gone})"
    return _alert("ScheduleOverdue", expr, "1m", f"No scheduled run has succeeded for three intervals. See: {EVENTS}")


def _starving(pools: Mapping[str, Pool]) -> Iterator[Obj]:
    if not pools:
        return
    units = matcher("resource", "=~", any_of(unit for pool in pools.values() for unit in pool.units))
    used, owed = (_total("cluster_queue", metric, units) for metric in (RESERVATION, QUOTA))
    now, earlier = (f"sum by (cluster_queue) ({_metric(ADMITTED)}{offset})" for offset in ("", " offset 10m"))
    expr = f"({_WAITING}) and ({used} < {owed} or {used} == 0) unless ({now} unless {now} == {earlier})"
    summary = f"Jobs wait in {_QUEUE}, which has started none for two hours and holds less than its quota, or nothing."
    yield _alert("QueueStarving", expr, "2h", summary)


def _free_while_waiting(pools: Sequence[Pool]) -> Iterator[Obj]:
    for pool, unit in ((each, r) for each in pools for r in each.units if each.capacity.get(r)):
        here = {"flavor": pool.name, "resource": unit}
        node = max(node.capacity.get(unit, 0) for node in pool.typical_nodes)
        users = f"({_total('cluster_queue', QUOTA, **here)} + {_total('cluster_queue', RESERVATION, **here)}) > 0"
        free = f"{pool.capacity[unit]} - {_total('', RESERVATION, **here)}"
        summary = f"Jobs wait while {{{{ $value }}}} {unit} of the pool {pool.name} are free."
        expr = f"{free} >= {node} and on () (({_WAITING}) and ({users}))"
        yield _alert("WaitingWhileFree", expr, "30m", summary, pool=pool.name, resource=unit)


def _above_hardware(pools: Sequence[Pool]) -> Iterator[Obj]:
    """kube-state-metrics does not export a node's pool, so all pools of a resource are compared together."""
    counted: Counter[str] = Counter()
    for pool in pools:
        counted.update({unit: pool.counted.get(unit, 0) for unit in pool.units})
    for unit, at_last_run in sorted(counted.items()):
        flavors = matcher("flavor", "=~", any_of(pool.name for pool in pools))
        allocatable = f"kube_node_status_allocatable{{{matcher('resource', '=', re.sub(r'[^A-Za-z0-9_]', '_', unit))}}}"
        working = f"sum(max by (node) ({allocatable}) unless on (node) ({_OUT_OF_SERVICE}))"
        hardware = f"{working} or 0 * count(kube_node_status_allocatable) or vector({at_last_run})"
        expr = f"{_total('', QUOTA, flavors, resource=unit)} - ({hardware}) > 0"
        summary = f"The queues' quotas promise {{{{ $value }}}} {unit} more than the working nodes have."
        yield _alert("QuotaAboveHardware", expr, "30m", summary, resource=unit)


def _nearly_spent(team: Team, budget: Budget, pools: Mapping[str, Pool]) -> Iterator[Obj]:
    span, minutes = _SPANS[budget.per]
    # Each reading is labelled with its period, so that the rule needs no run when a new one begins.
    number = (
        f"floor((year() * 12 + month() - 1) / {MONTHS_IN[budget.per]})"
        if budget.per in MONTHS_IN
        else f"floor(vector((time() - {_MONDAY}) / {7 * 86_400}))"
    )
    period = f'count_values("period", {number})'
    for name, allowed in budget.gpu_hours.items():
        if name not in pools or not allowed:
            continue
        queues = queues_of(names_of(team))
        cards = " or ".join(
            f"{_total('resource', USAGE, queues, flavor=name, resource=unit)} * {float(card_fraction(unit)):g}"
            for unit in pools[name].units
        )
        readings = f"sum_over_time((sum({cards}) * on () group_right () {period})[{span}:{minutes}m])"
        percent = f"sum({readings} and on (period) {period}) * {minutes} / 60 / {float(allowed)} * 100"
        summary = f'{team.name} has spent {{{{ $value | printf "%.0f" }}}}% of this {budget.per}\'s budget in {name}.'
        yield _alert("BudgetNearlySpent", f"{percent} >= {_NEARLY_SPENT}", "0s", summary, team=team.name, pool=name)
