"""A plan's summary: as data for playbooks, and as a short table for people."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from .._engine.plan import Plan
from .._inventory.organisation import Organisation
from .._inventory.settings import Department, Owner, Team, TeamQueue
from .._inventory.wording import MOST_ROWS, table
from .._kube.kueue_api import nominal_quotas
from .._kube.objects import Obj, Ref
from .._kube.quantity import GI, Amounts, format_quantity, is_bytes
from .._model.capacity import healthy_resources, installed_resources
from .._model.division import Division
from .._model.fleet import Fleet, Pool
from .._model.quota_tree import Grant
from .overview import overview_lines

_MOST_CELL_ITEMS = 6
_POOL_COLUMNS = ("POOL", "NODES", "DEVICES", "CPU", "MEMORY", "UNOWED")
_CHANGE = "BEFORE -> AFTER"
_KINDS: dict[type, str] = {Department: "(a department)", TeamQueue: "(a queue)"}


def spelt(amounts: Amounts) -> dict[str, str]:
    return {resource: format_quantity(resource, amount) for resource, amount in sorted(amounts.items())}


def pool_data(fleet: Fleet) -> list[dict[str, Any]]:
    return [
        {
            "name": pool.name,
            "declared": pool.settings.selector is not None,
            "node_count": len(pool.nodes),
            "max_nodes": pool.autoscale_limits.max_nodes if pool.autoscale_limits else None,
            "scheduler": pool.settings.scheduler,
            "vendor": _uniform([hardware.vendor for hardware in pool.hardware]),
            "model": _uniform([hardware.model for hardware in pool.hardware]),
            "sharing": _uniform([hardware.sharing for hardware in pool.hardware]),
            "units": pool.units,
            "resources": {
                resource: amount for resource, amount in pool.counted.items() if resource in pool.accelerators
            },
            "capacity": spelt(pool.capacity),
        }
        for pool in fleet.pools.values()
    ]


def node_data(fleet: Fleet, capacity: str) -> list[dict[str, Any]]:
    rows = []
    for node in fleet.nodes:
        hardware, pool = fleet.hardware[node.name], fleet.assignment.pool_of[node.name]
        described = ("vendor", "model", "resources", "physical_gpus", "sharing", "dra_devices")
        counted = Counter(healthy_resources(node) if capacity == "healthy" else installed_resources(node))
        counted -= Counter(fleet.pools[pool].out_of_service.get(node.name) if pool else None)
        rows.append(
            {
                "name": node.name,
                "pool": pool,
                **{field: getattr(hardware, field) for field in described},
                "counts_toward_quota": bool(pool) and bool(fleet.accelerators.among(counted)),
                "warnings": list(hardware.warnings),
            }
        )
    return rows


def team_data(plan: Plan) -> list[dict[str, Any]]:
    if not plan.fleet or "queues" not in plan.desired:
        return []
    return [
        {
            **_owner_data(plan, team),
            "namespaces": team.namespaces,
            "queues": [
                {"name": queue.name, "quota": _owner_data(plan, queue)["quota"]} for queue in team.all_queues[1:]
            ],
        }
        for team in plan.context.settings.teams
    ]


def department_data(plan: Plan) -> list[dict[str, Any]]:
    return [_owner_data(plan, each) for each in plan.context.settings.departments] if "queues" in plan.desired else []


def _owner_data(plan: Plan, owner: Owner) -> dict[str, Any]:
    pools = plan.context.fleet.pools
    owed = {name: division.grants[owner.key].nominal for name, division in plan.divisions.items()}
    quota = {name: spelt(amounts) for name, amounts in owed.items() if _units(pools[name], amounts)}
    return {"name": owner.name, "department": owner.department, "quota": quota}


class Table(NamedTuple):
    header: tuple[str, ...]
    rows: list[tuple[str, ...]]


def summary_lines(plan: Plan, data: Obj) -> list[str]:
    """Return the summary for a terminal. `data` is the plan's overview."""
    lines: list[str] = []
    for header, rows in summary_tables(plan, data):
        # What changes must not be among the rows that are cut off.
        is_cut = len(rows) > MOST_ROWS and header[-1] == _CHANGE
        lines += table(header, sorted(rows, key=lambda row: not row[-1]) if is_cut else rows)
    lines += [*(line for desired in plan.desired.values() for line in desired.summary), *overview_lines(data)]
    # The release takes the place of the empty line that comes before every part.
    return [*([f"Kueue {plan.context.kueue.version}"] if plan.context.kueue.version else []), *lines[1:]]


def summary_tables(plan: Plan, data: Obj) -> list[Table]:
    if not plan.fleet:
        return []
    pools, has_teams = plan.fleet.pools, bool(plan.context.settings.teams)
    rows = {name: _pool_row(pool, plan.divisions.get(name) if has_teams else None) for name, pool in pools.items()}
    if "queues" not in plan.desired:
        return [Table(_POOL_COLUMNS, list(rows.values()))]
    of_pools, of_teams, of_queues = (defaultdict[str, list[str]](list) for _ in range(3))
    # Before the first run, everything is new.
    if any(row["before"] for row in (*data["pools"], *data["quotas"])):
        for row in (row for row in data["pools"] if row["before"] != row["after"]):
            of_pools[row["pool"]].append(_change(row, pools, ""))
        further = {queue.key for team in plan.context.settings.teams for queue in team.all_queues[1:]}
        for row in (row for row in data["quotas"] if row["before"] != row["after"]):
            is_written = row["kind"] == "queue" and row["name"] not in further
            (of_queues if is_written else of_teams)[row["name"]].append(_change(row, pools, row["pool"]))
    tables = [
        _with_changes(_POOL_COLUMNS, rows, of_pools),
        _with_changes(("TEAM", "NAMESPACES", "QUOTA", "MAY BORROW"), _team_rows(plan), of_teams),
        _with_changes(("QUEUE", "LOCAL QUEUES", "QUOTA"), _written_queue_rows(plan), of_queues),
    ]
    return [each for each in tables if each.rows]


def _with_changes(header: tuple[str, ...], rows: dict[str, tuple[str, ...]], changes: dict[str, list[str]]) -> Table:
    if not changes:
        return Table(header, list(rows.values()))
    gone = {name: (f"{name} (removed)", *["-"] * (len(header) - 1)) for name in changes if name not in rows}
    return Table(
        (*header, _CHANGE),
        [(*row, _cell(changes[name]) if name in changes else "") for name, row in (rows | gone).items()],
    )


def _change(row: Obj, pools: dict[str, Pool], prefix: str) -> str:
    resource, pool = row["resource"], pools.get(row["pool"])
    unit = resource.rpartition("/")[2] if pool and pool.units != [resource] else ""
    return f"{prefix} {_rounded(resource, row['before'])} -> {_rounded(resource, row['after'])} {unit}".strip()


def _team_rows(plan: Plan) -> dict[str, tuple[str, ...]]:
    rows: dict[str, tuple[str, ...]] = {}
    pools, organisation = plan.context.fleet.pools, Organisation(plan.context.settings)
    for owner in organisation.owners:
        grants = {name: division.grants[owner.key] for name, division in plan.divisions.items()}
        owed = [
            f"{name} {_units(pools[name], g.nominal)}" for name, g in grants.items() if _units(pools[name], g.nominal)
        ]
        name = "  " * (len(organisation.lineage(owner.key)) - 1) + owner.name
        where = _cell(owner.namespaces) if isinstance(owner, Team) else _KINDS[type(owner)]
        rows[owner.key] = name, where, _cell(owed), _borrowing(pools, grants)
    return rows


def _written_queue_rows(plan: Plan) -> dict[str, tuple[str, ...]]:
    rows: dict[str, tuple[str, ...]] = {}
    for queue in plan.context.settings.cluster_queues:
        quotas = nominal_quotas(plan.after.get(Ref("ClusterQueue", "", queue.name)) or {})
        local_queues = [f"{namespace.name}/{namespace.local_queue or queue.name}" for namespace in queue.namespaces]
        owed = [f"{flavor} {format_quantity(r, n)} {r}" for flavor, r, n in quotas if n]
        rows[queue.name] = queue.name, _cell(local_queues), _cell(owed)
    return rows


def _pool_row(pool: Pool, division: Division | None) -> tuple[str, ...]:
    devices = [f"{pool.capacity.get(unit, 0)} {unit}" for unit in pool.units if unit != "cpu"]
    cpu, memory = (_rounded(resource, pool.capacity.get(resource, 0)) for resource in ("cpu", "memory"))
    unowed = _units(pool, division.spare) if division else ""
    name = pool.name if pool.uses_kueue else f"{pool.name} ({pool.settings.scheduler.upper()})"
    nodes = f"{len(pool.nodes)} of {pool.autoscale_limits.max_nodes}" if pool.autoscale_limits else str(len(pool.nodes))
    return name, nodes, _cell(devices), cpu, memory, unowed or "-"


def _borrowing(pools: dict[str, Pool], grants: dict[str, Grant]) -> str:
    caps = {
        name: _units(pools[name], grant.borrowing) or "0"
        for name, grant in grants.items()
        if any(unit in grant.borrowing for unit in pools[name].units)
    }
    if not caps:
        return "yes"
    if len(caps) == len(grants) and set(caps.values()) == {"0"}:
        return "no"
    return "yes; at most " + _cell([f"{name} {cap}" for name, cap in caps.items()])


def _units(pool: Pool, amounts: Amounts) -> str:
    several = len(pool.units) > 1
    return " + ".join(
        f"{amounts[unit]} {unit.rpartition('/')[2]}" if several else _rounded(unit, amounts[unit])
        for unit in pool.units
        if amounts.get(unit)
    )


def _rounded(resource: str, amount: int) -> str:
    if resource == "cpu":
        return f"{amount / 1000:.2f}".rstrip("0").rstrip(".")
    return f"{amount // GI}Gi" if is_bytes(resource) else str(amount)


def _cell(items: Sequence[str]) -> str:
    more = f", and {len(items) - _MOST_CELL_ITEMS} more" if len(items) > _MOST_CELL_ITEMS else ""
    return ", ".join(items[:_MOST_CELL_ITEMS]) + more or "-"


def _uniform(values: list[str | None]) -> str | None:
    return values[0] if len(set(values)) == 1 else None
