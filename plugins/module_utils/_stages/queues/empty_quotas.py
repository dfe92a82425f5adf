"""Refuses an edit that leaves a queue unable to admit any job, or a new team without the share that it asks for.

Hardware that has gone missing has the same effects. Those must not stop a run, so they draw only a warning.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache, partial

from ..._engine.context import Context
from ..._inventory.organisation import Organisation
from ..._inventory.settings import Team
from ..._inventory.wording import join_truncated
from ..._kube.objects import Ref
from ..._model.division import Division
from ..._model.fleet import Pool
from ..._model.quota_tree import Key, QuotaTree


def check_empty_quotas(context: Context, tree: QuotaTree, divisions: Mapping[str, Division]) -> None:
    pools = [context.target.kueue_pools[name] for name in divisions]
    if not pools or context.problems.errors or not all(pool.uses_kueue for pool in context.fleet.pools.values()):
        return
    is_whole = all(pool.units and pool.installed and not pool.when_repaired for pool in pools)
    # Other queues or a reserve may have left the teams nothing at all.
    keys, nodes = _units(pools), [*tree.queues.values(), *tree.cohorts.values()]
    is_whole = is_whole and any(node.nominal[key] for node in nodes for key in keys)
    # A reservation gives quota for a time, and a spent budget takes borrowing away for a time.
    spared = {each.team for each in context.settings.reservations} | context.target.restrictions.keys()
    teams = [team for team in context.settings.teams if team.name not in spared and not team.paused]
    _check_queues(context, teams, tree, pools, is_whole and context.is_edit)
    _check_shares(context, teams, {p.name: divisions[p.name] for p in pools if not p.is_cpu_only}, is_whole)


def _units(pools: list[Pool]) -> list[Key]:
    return [(pool.name, unit) for pool in pools for unit in pool.units]


def _can_admit(tree: QuotaTree, queue: str, pools: list[Pool]) -> bool:
    keys, node = _units(pools), tree.queues[queue]
    return any(node.nominal[key] for key in keys) or any(tree.most(node, key) for key in keys)


def _check_queues(context: Context, teams: list[Team], tree: QuotaTree, pools: list[Pool], refuses: bool) -> None:
    live = cache(partial(QuotaTree.from_objects, context.cluster.objects))
    for team in teams:
        closed = [queue for queue in team.all_queues if not _can_admit(tree, queue.key, pools)]
        # A team may give all its quota to its further queues.
        for queue in (each for each in closed if each.team or len(closed) == len(team.all_queues)):
            small = [f"{float(each.percent):g}% of {pool}" for pool, each in queue.quota.items() if each.percent]
            why = f"{join_truncated(small)} rounds down to nothing" if small else "it gets no quota"
            cause = f"the queue {queue.key} can admit no job, as {why}, and it cannot borrow. Give it a larger `quota`."
            if refuses and (queue.key not in live().queues or _can_admit(live(), queue.key, pools)):
                context.problems.error(queue.path, f"{cause} To hold a team's jobs, use `paused`.")
            else:
                context.problems.warn(f"{queue.path}: {cause}")


def _check_shares(context: Context, teams: list[Team], divisions: Mapping[str, Division], refuses: bool) -> None:
    organisation, pools = Organisation(context.settings), context.target.kueue_pools

    def has_devices(key: str) -> bool:
        return any(each.grants[key].nominal.get(unit) for name, each in divisions.items() for unit in pools[name].units)

    @cache
    def is_all_fixed(parent: str | None) -> bool:
        owners = organisation.children[parent]
        return not any(has_devices(each.key) for each in owners if each.weight) and any(
            has_devices(each.key) for each in owners
        )

    without = [team for team in teams if team.weight and divisions and not has_devices(team.key)]
    for team in without:
        names = filter(None, (team.name, team.renamed_from))
        is_new = all(Ref("ClusterQueue", "", n) not in context.cluster.objects for n in names)
        if refuses and team.share and is_new and is_all_fixed(organisation.parent[team.key]):
            cause = "gets no GPU, as fixed quotas leave none over. Lower one of those, or to only borrow, make this 0."
            context.problems.error(f"{team.path}.share", cause)
    if without:
        listed = join_truncated((team.name for team in without), 10)
        context.problems.warn(f"The share of {listed} comes to no whole GPU, so their jobs can only borrow.")
