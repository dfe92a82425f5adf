"""The balance sheet: hardware on one side, and quota and its use on the other."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import product

from ..._inventory.settings import Settings
from ..._inventory.wording import count, join_truncated
from ..._kube.kueue_api import is_held_for_restart
from ..._kube.names import POOL_LABEL
from ..._kube.objects import Obj, Ref, condition
from ..._kube.quantity import is_bytes
from ..._kube.selectors import has_labels
from ..._model.discovery.resources import Accelerators
from ..._model.overbooking import CAUSE, overbooked_nodes
from ..._model.quota_tree import Key
from ..._model.scheduling.queues import Queues, fit
from ..._model.scheduling.workload import Workload
from ..._stages.kai.api import queue_amount
from .departments import Departments
from .live import Live
from .stock import FIGURES, Stock, take_stock
from .wording import figure, measure, printable

# The pools that a line covers, and its resource.
Line = tuple[tuple[str, ...], str]
TEAM_FIGURES = ("promised", "in_use", "borrowed", "unused", "waiting")


def balance_sheet(live: Live, settings: Settings, of_workers: dict[str, Stock] | None = None) -> Obj:
    """A manager's pools are those of its workers."""
    pools, warnings = take_stock(live, settings) if of_workers is None else (of_workers, [])
    queues = Queues(live.cluster.objects, live.kueue, live.unfinished, maintenance=False)
    accelerators = Accelerators(settings.accelerators)
    accounts, jobs = _accounts(live, queues, accelerators)
    admitted = Counter({name: len(workloads) for name, workloads in queues.ledger.holders.items()})
    in_kai = _add_kai(live, pools, accounts, admitted, jobs, accelerators)
    departments = Departments(live, queues.ledger.tree, pools)
    kept = {
        name: {key: amount for key, amount in remainder.items() if amount > 0 and _is_listed(key[1], accelerators)}
        for name, remainder in departments.remainders.items()
    }
    keys = set[Key]().union(*accounts.values(), *kept.values())
    line_of, lines = _lines(keys, pools, queues, live.kai.pools, accelerators)

    totals: dict[Line, Counter[str]] = {line: Counter() for line in lines}
    by_team: dict[str, dict[Line, Counter[str]]] = {name: defaultdict(Counter) for name in accounts}
    for name, account in accounts.items():
        for key, figures in account.items():
            totals[line_of[key]].update(figures)
            by_team[name][line_of[key]].update(figures)
    by_department: dict[str, dict[Line, Counter[str]]] = {name: defaultdict(Counter) for name in kept}
    for name, figures_by_line in by_team.items():
        for above, (line, figures) in product(
            departments.lineage(departments.of_team.get(name)), figures_by_line.items()
        ):
            by_department[above][line].update(figures)
    for name, remainder in kept.items():
        for key, amount in remainder.items():
            totals[line_of[key]].update(promised=amount, unused=amount)
            for above in departments.lineage(name):
                by_department[above][line_of[key]].update(promised=amount)
    with_devices = {pool for names, resource in lines if resource in accelerators for pool in names}
    rows = {line: _pool_row(line, pools, totals[line], with_devices, accelerators) for line in sorted(lines)}
    teams = [
        {
            "name": name,
            "department": departments.of_team.get(name),
            "state": _state(queues.objects.get(Ref("ClusterQueue", "", name)), name in in_kai),
            "admitted_jobs": admitted[name],
            "waiting_jobs": jobs[name],
            "pools": _parts(by_team[name], rows),
        }
        for name in sorted(accounts)
    ]
    of_departments = [
        {"name": name, "department": departments.parents.get(name), "pools": _parts(_as_one(by_department[name]), rows)}
        for name in sorted(kept, key=lambda name: departments.lineage(name)[::-1])
    ]
    notes = [note for line, row in rows.items() if row["main"] for note in _notes(row, line, pools)]
    if jobs[None]:
        notes.append(f"Not counted as waiting, for want of a queue or a flavor: {count(jobs[None], 'job')}.")
    sheet = {
        "pools": list(rows.values()),
        "departments": of_departments,
        "teams": teams,
        "notes": [*live.remarks(), *_held_by_a_run(live), *notes, *_evicted_often(live), *_overbooked(live), *warnings],
    }
    return dict(printable({**live.heading(), **sheet}))


def _parts(by_line: dict[Line, Counter[str]], rows: dict[Line, Obj]) -> list[Obj]:
    return [
        {"pool": rows[line]["pool"], "resource": line[1], **{name: figures[name] for name in TEAM_FIGURES}}
        for line, figures in sorted(by_line.items())
        if rows[line]["main"]
    ]


def _as_one(by_line: dict[Line, Counter[str]]) -> dict[Line, Counter[str]]:
    """Correct the sums of a department's teams: what they borrow from each other, it has not borrowed."""
    return {
        line: Counter({**sums, **_quota_figures(sums["promised"], sums["in_use"])}) for line, sums in by_line.items()
    }


def _is_listed(resource: str, accelerators: Accelerators) -> bool:
    return resource in ("cpu", "memory") or resource in accelerators


def _accounts(
    live: Live, queues: Queues, accelerators: Accelerators
) -> tuple[dict[str, dict[Key, Counter[str]]], Counter[str | None]]:
    """Return each queue's figures and its number of waiting jobs. The key None counts jobs that suit no pool."""
    ledger, known = queues.ledger, queues.objects.names("ClusterQueue")
    accounts: dict[str, dict[Key, Counter[str]]] = {name: defaultdict(Counter) for name in {*known, *ledger.used}}
    for name, account in accounts.items():
        nominal, used = ledger.nominal(name), ledger.used[name]
        for key in {*nominal, *used}:
            if (nominal[key] or used[key]) and _is_listed(key[1], accelerators):
                account[key].update(_quota_figures(nominal[key], used[key]))
    jobs: Counter[str | None] = Counter()
    for workload in live.unfinished:
        if workload.active and not workload.cluster_queue:
            name = queues.cluster_queue(workload) or ""
            wanted = _wanted(workload, name, queues) if name in known else []
            jobs.update([name] if wanted else [name, None])
            for key, amount in wanted:
                if _is_listed(key[1], accelerators):
                    accounts[name][key]["waiting"] += amount
    return accounts, jobs


def _quota_figures(promised: int, used: int) -> dict[str, int]:
    return {
        "promised": promised,
        "in_use": used,
        "borrowed": max(0, used - promised),
        "unused": max(0, promised - used),
    }


def _add_kai(
    live: Live,
    pools: dict[str, Stock],
    accounts: dict[str, dict[Key, Counter[str]]],
    admitted: Counter[str],
    waiting: Counter[str | None],
    accelerators: Accelerators,
) -> set[str]:
    """Add KAI's queues to their teams' accounts, with the pool in the place of a flavor. Return those teams."""
    kai = live.kai
    for team, name, queue in kai.by_team():
        pool, account = kai.pool_of(queue), accounts.setdefault(team, defaultdict(Counter))
        admitted[team] += len(kai.running[name])
        waiting[team] += len(kai.waiting[name])
        advertised = pools[pool].figures["installed"] if pool in pools else ()
        for resource in (r for r in {*advertised, *kai.used[name], *kai.wanted[name]} if _is_listed(r, accelerators)):
            figures = _quota_figures(queue_amount(queue, resource, "quota") or 0, kai.used[name][resource])
            if any(figures.values()) or kai.wanted[name][resource]:
                account[pool, resource].update({**figures, "waiting": kai.wanted[name][resource]})
    return {team for team, _, _ in kai.by_team()}


def _wanted(workload: Workload, queue: str, queues: Queues) -> list[tuple[Key, int]]:
    """Return the quota that a waiting workload asks for.

    If several pools suit it, it counts once: where its team's own quota holds it, else in the first that could.
    """
    asks, _ = queues.asks(workload, queue)
    most = queues.maxima(queue) or {}
    for room in (queues.ledger.nominal(queue), most):
        if not (found := fit(asks, room)).stuck:
            chosen = found.chosen
            break
    else:
        if not all(ask.flavors for ask in asks):
            return []
        chosen = [
            max(ask.flavors, key=lambda f: min(most.get((f, r), 0) / amount for r, amount in ask.amounts.items()))
            for ask in asks
        ]
    return [((flavor, r), n) for ask, flavor in zip(asks, chosen, strict=True) for r, n in ask.amounts.items()]


def _lines(
    keys: Iterable[Key], pools: dict[str, Stock], queues: Queues, kai_pools: set[str], accelerators: Accelerators
) -> tuple[dict[Key, Line], set[Line]]:
    """Return the line of each flavor and resource, and all lines. Pools that one flavor spans share a line."""

    @cache
    def selected(flavor: str) -> list[str]:
        if Ref("ResourceFlavor", "", flavor) not in queues.objects:
            return [flavor] if flavor in kai_pools else []
        labels = queues.spec("ResourceFlavor", flavor).get("nodeLabels") or {}
        if POOL_LABEL in labels:
            return [labels[POOL_LABEL]]
        return [name for name, pool in pools.items() if any(has_labels(labels, node.labels) for node in pool.nodes)]

    joined: dict[tuple[str, str], tuple[str, ...]] = {
        (name, r): (name,)
        for name, pool in pools.items()
        for r in pool.figures["installed"]
        if _is_listed(r, accelerators)
    }
    homes = {}
    for flavor, resource in sorted(keys):
        having = [name for name in selected(flavor) if (name, resource) in joined]
        names = having or (selected(flavor) if len(selected(flavor)) == 1 else [f"flavor {flavor}"])
        together = tuple(sorted({pool for name in names for pool in joined.get((name, resource), (name,))}))
        joined.update({(name, resource): together for name in together})
        homes[flavor, resource] = names[0]
    line_of = {key: (joined[name, key[1]], key[1]) for key, name in homes.items()}
    return line_of, {(names, resource) for (_, resource), names in joined.items()}


def _pool_row(
    line: Line, pools: dict[str, Stock], quota: Counter[str], with_devices: set[str], accelerators: Accelerators
) -> Obj:
    names, resource = line
    stocks = [pools[name] for name in names if name in pools]
    has = {name: sum(stock.figures[name][resource] for stock in stocks) for name in FIGURES}
    has["draining"] = min(has["draining"], quota["in_use"])
    working = has["installed"] + has["launchable"] - has["unavailable"] - has["overhead"]
    return {
        "pool": " + ".join(names),
        "resource": resource,
        "unit": "millicores" if resource == "cpu" else "bytes" if is_bytes(resource) else "devices",
        "main": resource in accelerators or (resource == "cpu" and not with_devices.issuperset(names)),
        "nodes": sum(len(stock.nodes) for stock in stocks),
        **has,
        **{name: quota[name] for name in TEAM_FIGURES},
        "spare": working - quota["promised"],
        "free": working - (quota["in_use"] - has["draining"]) - has["unqueued"],
    }


def _state(queue: Obj | None, in_kai: bool) -> str:
    if not queue:
        return "active" if in_kai else "deleted"
    if queue["spec"].get("stopPolicy") in ("Hold", "HoldAndDrain"):
        return "held"
    return "active" if condition(queue, "Active").get("status") == "True" else "inactive"


def _held_by_a_run(live: Live) -> list[str]:
    held = filter(is_held_for_restart, live.cluster.objects.of("ClusterQueue"))
    queues = join_truncated(sorted(Ref.of(queue).name for queue in held))
    advice = "If none is under way, one was killed: run site.yml again."
    return [f"A run of site.yml holds {queues}, so no job starts there. {advice}"] if queues else []


def _evicted_often(live: Live) -> list[str]:
    often = sorted((w for w in live.unfinished if w.evictions >= 3), key=lambda w: (-w.evictions, w.job))
    jobs = join_truncated((f"{each.job} ({each.evictions} times)" for each in often), 10)
    return [f"Evicted again and again: {jobs}. The playbook explain says why."] if often else []


def _overbooked(live: Live) -> list[str]:
    hosts = join_truncated(overbooked_nodes(live.unfinished, live.cluster.nodes), 10)
    return [f"More jobs are pinned to {hosts} than fit: {CAUSE}. Run site.yml to correct that."] if hosts else []


def _notes(row: Obj, line: Line, pools: dict[str, Stock]) -> Iterable[str]:
    (names, resource), pool = line, row["pool"]
    if len(names) > 1:
        sizes = [(name, pools[name].figures["installed"][resource]) for name in names if name in pools]
        parts = ", ".join(f"{name} has {figure(resource, size)}" for name, size in sizes)
        yield f"One flavor spans several pools, so they share a line for {resource}: {parts}."
    if row["spare"] < 0:
        yield f"{pool}: quotas promise {measure(resource, -row['spare'])} more than it can give now."
    if row["free"] < 0:
        yield f"{pool}: jobs hold {measure(resource, -row['free'])} more than it can give, so some pods have no node."
    if row["draining"]:
        yield f"{pool}: {measure(resource, row['draining'])} count as both unavailable and in use, as jobs still run."
    if row["unqueued"] and resource != "cpu":
        held = sum((pools[name].outsiders[resource] for name in names if name in pools), Counter[str]())
        whose = join_truncated((f"{namespace} ({number})" for namespace, number in held.most_common()), 20)
        where = f", in {whose}" if whose else ""
        yield f"{pool}: pods outside any queue hold {measure(resource, row['unqueued'])}{where}. No quota counts them."
