"""What each pool holds and each owner is owed, before a run and after it."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import NamedTuple

from .._engine.plan import Plan
from .._kube.kueue_api import nominal_quotas
from .._kube.names import DEPARTMENT_LABEL, POOL_LABEL, TEAM_LABEL
from .._kube.objects import Obj, Objects, Ref, dig, is_ours, labels_of
from .._model.pool_record import PoolRecord
from .._model.quota_tree import Key, QuotaNode, QuotaTree
from .._stages.kai.api import QUEUE_KIND, queue_amount


class Holder(NamedTuple):
    # department, team or queue
    kind: str
    name: str


def pool_changes(plan: Plan) -> list[Obj]:
    """Return each pool's devices at the last run and now. A pool without devices counts its millicores."""
    if not plan.fleet:
        return []
    before, pools = (PoolRecord.stored(plan.context.cluster.objects) or PoolRecord()).pools, plan.fleet.pools
    after = {name: {unit: pool.counted.get(unit, 0) for unit in pool.units} for name, pool in pools.items()}
    return [
        {"pool": name, "resource": unit, "before": had.get(unit, 0), "after": has.get(unit, 0)}
        for name in sorted({*before, *after})
        for had, has in [(before.get(name, {}), after.get(name, {}))]
        for unit in sorted({*had, *has})
    ]


def quota_changes(plan: Plan, pools: list[Obj]) -> dict[Holder, list[Obj]]:
    """Return each owner's quota before and after, in the resources of `pools`, which are pool_changes' rows."""
    if not plan.fleet:
        return {}
    units = {(row["pool"], row["resource"]) for row in pools}
    before, after = (_quotas(objects, plan, units) for objects in (plan.context.cluster.objects, plan.after))
    return {
        holder: [
            {"pool": key[0], "resource": key[1], "before": had[key], "after": has[key]}
            for had, has in [(before.get(holder, Counter()), after.get(holder, Counter()))]
            for key in sorted(had + has)
        ]
        for holder in sorted({*before, *after})
    }


def pool_moves(plan: Plan) -> list[Obj]:
    if not plan.fleet or "node_pools" not in plan.desired:
        return []
    was = {node.name: node.labels.get(POOL_LABEL) for node in plan.context.cluster.nodes}
    return [
        {"node": node.name, "before": was[node.name], "after": node.labels.get(POOL_LABEL)}
        for node in plan.fleet.nodes
        if was[node.name] != node.labels.get(POOL_LABEL)
    ]


def _quotas(objects: Objects, plan: Plan, units: set[Key]) -> dict[Holder, Counter[Key]]:
    cohorts, accelerators = list(filter(is_ours, objects.of("Cohort"))), plan.context.accelerators
    tree = QuotaTree(QuotaNode(Ref.of(obj).name, dig(obj, "spec", "parentName")) for obj in cohorts)
    departments = {Ref.of(obj).name for obj in cohorts if DEPARTMENT_LABEL in labels_of(obj)}
    further = {queue.key for team in plan.context.settings.teams for queue in team.all_queues[1:]}
    quotas: dict[Holder, Counter[Key]] = defaultdict(Counter)
    for obj in (*cohorts, *filter(is_ours, objects.of("ClusterQueue"))):
        name, team, is_cohort = Ref.of(obj).name, labels_of(obj).get(TEAM_LABEL), obj["kind"] == "Cohort"
        above = tree.lineage(name if is_cohort else dig(obj, "spec", "cohortName"))
        holders = [Holder("department", each) for each in above if each in departments]
        holders += [Holder("team", team)] if team else []
        holders += [Holder("queue", name)] if not is_cohort and (not team or name in further) else []
        owed = {(f, r): n for f, r, n in nominal_quotas(obj) if (f, r) in units or (not team and r in accelerators)}
        for holder in holders:
            quotas[holder].update(owed)
    # A KAI queue's quota includes its children's.
    for queue in filter(is_ours, objects.of(QUEUE_KIND.key)):
        labels = labels_of(queue)
        owed = {key: queue_amount(queue, key[1], "quota") or 0 for key in units if key[0] == labels.get(POOL_LABEL)}
        for kind, label in (("team", TEAM_LABEL), ("department", DEPARTMENT_LABEL)):
            if label in labels:
                quotas[Holder(kind, labels[label])].update(owed)
    return quotas
